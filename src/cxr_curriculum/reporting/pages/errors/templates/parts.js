// The elements of a study and of the table of counts. Strings become text nodes, so no report is read as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const named = (bits) => data.findings.filter((_, bit) => (bits >> bit) & 1);
const chip = (words, kind = "") => make("span", { className: `finding ${kind}` }, words);

// The sentences that hold these errors are marked.
function report(heading, aside, chips, text, errors) {
  const pieces = data.texts[text].map(([words, subjects]) => {
    const kind = Object.keys(data.kinds).find((each) => errors.some((error) => error.kind === each && error.subject & subjects));
    return kind ? make("mark", { className: kind, title: data.kinds[kind] }, words) : words;
  });
  const body = make("p", { className: "text" }, ...(pieces.length ? pieces : ["(empty)"]));
  return make("div", { className: "report" }, make("h4", {}, heading), make("p", { className: "aside" }, aside), body, ...chips);
}

function systemReport(set, system, at) {
  const errors = errorsOf(system, at);
  const scored = Object.entries(system.scores).filter(([, values]) => values[at] !== null);
  const scores = scored.map(([name, values]) => `${set.metrics[name].title} ${values[at].toFixed(3)}`);
  const right = errors.reduce((bits, error) => bits & ~error.subject, system.findings[at]);
  const chips = [...errors.map((error) => chip(error.words, error.kind)), ...named(right).map((name) => chip(`Found: ${name}`))];
  return report(system.name, scores.join(", "), chips, system.texts[at], errors.filter((error) => error.kind !== "missed"));
}

function study(set, view, at) {
  const [id, systems] = [set.ids[at], shownSystems(set, view)];
  const images = set.images[at].map((row, place) => {
    const image = make("img", { alt: `Study ${id}, view ${place + 1}` });
    image.dataset.row = row;
    return make("button", { title: "Enlarge" }, image);
  });
  const missed = systems.flatMap((system) => errorsOf(system, at)).filter((error) => error.kind === "missed");
  const findings = named(set.findings[at]).map((name) => chip(name));
  const reference = report("Reference", `${set.lengths[at]} words`, findings, set.texts[at], missed);
  const heading = make("a", { href: addressOf({ ...view, study: id }) }, "Study ", make("span", {}, id));
  const tick = make("input", { type: "checkbox", value: id, checked: view.chosen.includes(id), autocomplete: "off" });
  return make(
    "article",
    { className: "study" },
    make("div", {}, make("h3", {}, heading), make("label", {}, tick, "Choose for a figure")),
    make("div", { className: "images" }, ...images),
    make("div", { className: "reports" }, reference, ...systems.map((system) => systemReport(set, system, at))),
  );
}

function cell(label, ...children) {
  const element = make("td", {}, make("span", {}, ...(children.length ? children : ["–"])));
  element.dataset.label = label;
  return element;
}

function countsTable(set, view, systems) {
  const counts = systems.map(errorCounts);
  const row = (heading, finding, subject, kinds) => {
    const support = set.findings.filter((bits) => bits & subject).length;
    const cells = systems.map((system, place) => {
      const links = kinds.flatMap((kind) => {
        const number = counts[place][`${kind} ${subject}`];
        const href = addressOf({ set: view.set, system: system.id, finding, kind, chosen: view.chosen });
        const words = `${number} ${finding ? data.kinds[kind].toLowerCase() : number > 1 ? "reports" : "report"}`;
        return number ? [make("a", { href, title: `${system.name}: ${heading}, ${words}` }, words)] : [];
      });
      return cell(system.name, ...links);
    });
    if (!support && cells.every((each) => !each.querySelector("a"))) return [];
    const references = finding ? cell("In references", String(support)) : cell("In references");
    return [make("tr", {}, make("th", { scope: "row" }, heading), references, ...cells)];
  };
  const rows = data.findings.flatMap((name, bit) => row(name, name, 1 << bit, ["missed", "invented", "side", "severity"]));
  rows.push(...row(data.kinds.comparison, "", 1 << data.findings.length, ["comparison"]));
  const header = ["Finding", "In references", ...systems.map((system) => system.name)].map((text) => make("th", {}, text));
  return make("table", {}, make("thead", {}, make("tr", {}, ...header)), make("tbody", {}, ...rows));
}

// Further systems get further tables, so that none is cut off.
function countsTables(set, view, systems) {
  const across = Math.ceil(systems.length / Math.ceil(systems.length / 4));
  const starts = [...systems.keys()].filter((at) => at % across === 0);
  return starts.map((at) => countsTable(set, view, systems.slice(at, at + across)));
}
