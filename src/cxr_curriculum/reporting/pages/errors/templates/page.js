"use strict";
const PAGE = 20;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const lowered = data.texts.map((text) => text.toLowerCase());
const form = document.forms[0];
const field = form.elements;
const ALL_FINDINGS = 2 ** data.findings.length - 1;
let set, matches, first;

// Strings become text nodes, so nothing that a report says is read as HTML.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Findings are bits.
const FINDINGS = {
  found: (system, at) => set.findings[at] & system.findings[at],
  missed: (system, at) => set.findings[at] & ~system.findings[at],
  invented: (system, at) => ~set.findings[at] & system.findings[at],
  wrong: (system, at) => set.findings[at] ^ system.findings[at],
};
const named = (bits) => data.findings.filter((_, bit) => (bits >> bit) & 1);
const count = (has) => set.ids.reduce((sum, _, at) => sum + Boolean(has(at)), 0);

function shownSystems() {
  if (!field.system.value) return set.systems;
  return [...new Set([field.system.value, field.other.value])].filter(Boolean).map((at) => set.systems[at]);
}

function matching(systems) {
  const bits = field.finding.value ? 1 << field.finding.value : ALL_FINDINGS;
  const kind = field.kind.value;
  const search = field.search.value.trim().toLowerCase();
  const shortest = Number(field.shortest.value || 0);
  const longest = Number(field.longest.value || Infinity);
  const withText = [set, ...shownSystems()];
  const has = (errors, at) => systems.some((system) => FINDINGS[errors](system, at) & bits);
  return [...set.ids.keys()].filter(
    (at) =>
      set.lengths[at] >= shortest &&
      set.lengths[at] <= longest &&
      (!field.finding.value || set.findings[at] & bits || has("invented", at)) &&
      (!kind || (kind === "right" ? !has("wrong", at) : has(kind, at))) &&
      (set.ids[at].toLowerCase().includes(search) || withText.some((each) => lowered[each.texts[at]].includes(search))),
  );
}

// Higher is better, whatever the metric. NaN is not scored.
function merit(system, at) {
  const metric = field.metric.value;
  if (!metric) return -named(FINDINGS.wrong(system, at)).length;
  return (system.scores[metric]?.[at] ?? NaN) * (set.metrics[metric].falls ? -1 : 1);
}

function ordered(studies, systems) {
  const order = field.order.value;
  if (!order) return studies;
  const mean = (at) => {
    const known = systems.map((system) => merit(system, at)).filter(Number.isFinite);
    return known.reduce((sum, value) => sum + value, 0) / known.length;
  };
  const key = (at) => mean(at) - (isByGap() ? merit(set.systems[field.other.value], at) : 0);
  const sign = order === "worst" || order === "behind" ? 1 : -1;
  const keyed = studies.map((at) => [sign * key(at), at]);
  const scored = keyed.filter(([value]) => !Number.isNaN(value)).sort((one, other) => one[0] - other[0]);
  return [...scored, ...keyed.filter(([value]) => Number.isNaN(value))].map(([, at]) => at);
}

const isByGap = () => ["behind", "ahead"].includes(field.order.value);
const chips = (bits, kind) =>
  named(bits).map((name) => make("span", { className: `finding ${kind}` }, kind ? `${kind}: ${name}` : name));

function report(heading, aside, marks, text) {
  const parts = [make("h4", {}, heading), make("p", { className: "aside" }, aside), ...marks];
  return make("div", { className: "report" }, ...parts, make("p", { className: "text" }, data.texts[text] || "(empty)"));
}

function systemReport(system, at) {
  const scored = Object.entries(system.scores).filter(([, values]) => values[at] !== null);
  const scores = scored.map(([name, values]) => `${set.metrics[name].title} ${values[at].toFixed(3)}`);
  const marks = ["missed", "invented", "found"].flatMap((kind) => chips(FINDINGS[kind](system, at), kind));
  return report(system.name, scores.join(", "), marks, system.texts[at]);
}

function study(at) {
  const images = set.images[at].map((row, view) =>
    make("img", { alt: `View ${view + 1}`, src: `data:image/jpeg;base64,${byId(`image${row}`).textContent}` }),
  );
  const reference = report("Reference", `${set.lengths[at]} words`, chips(set.findings[at], ""), set.texts[at]);
  return make(
    "article",
    { className: "study" },
    make("h3", {}, "Study ", make("span", {}, set.ids[at])),
    make("div", { className: "images" }, ...images),
    make("div", { className: "reports" }, reference, ...shownSystems().map((system) => systemReport(system, at))),
  );
}

function showFrom(start) {
  first = start;
  const shown = matches.slice(first, first + PAGE);
  const range = matches.length > PAGE ? ` Showing ${first + 1} to ${first + shown.length}.` : "";
  byId("status").textContent = `${matches.length} of ${set.ids.length} studies match.${range}`;
  byId("studies").replaceChildren(...shown.map(study));
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matches.length;
}

function update() {
  if (isByGap()) {
    // A gap is between two systems.
    field.system.value ||= 0;
    if (["", field.system.value].includes(field.other.value)) field.other.value = field.system.value === "0" ? 1 : 0;
  }
  field.other.disabled = !field.system.value;
  const systems = field.system.value ? [set.systems[field.system.value]] : set.systems;
  matches = ordered(matching(systems), systems);
  showFrom(0);
}

function choose(values) {
  const chosenSet = field.set.value;
  form.reset();
  for (const [name, value] of Object.entries({ set: chosenSet, ...values })) field[name].value = value;
  update();
}

function leadingTo(number, title, values) {
  const onclick = () => {
    choose(values);
    byId("list").scrollIntoView();
  };
  return make("button", { title, onclick, disabled: !number }, String(number));
}

function cell(label, ...children) {
  const element = make("td", { className: "number" }, ...children);
  element.dataset.label = label;
  return element;
}

function findingsTable(systems) {
  const rows = data.findings.map((name, finding) => {
    const cells = systems.map((system) => {
      const [missed, invented] = ["missed", "invented"].map((kind) => {
        const number = count((at) => (FINDINGS[kind](system, at) >> finding) & 1);
        return leadingTo(number, `${system.name}: ${name} ${kind}`, { system: set.systems.indexOf(system), finding, kind });
      });
      return cell(system.name, missed, "/", invented);
    });
    const support = String(count((at) => (set.findings[at] >> finding) & 1));
    return make("tr", {}, make("th", { scope: "row" }, name), cell("In references", support), ...cells);
  });
  const headings = ["In references", ...systems.map((system) => system.name)];
  const header = [make("th", {}, "Finding"), ...headings.map((text) => make("th", { className: "number" }, text))];
  return make("table", {}, make("thead", {}, make("tr", {}, ...header)), make("tbody", {}, ...rows));
}

function offer(select, entries) {
  select.replaceChildren(...entries.map(([value, text]) => new Option(text, value)));
}

const numbered = (names, none) => [...(none ? [["", none]] : []), ...names.entries()];

function openSet() {
  set = data.sets[field.set.value];
  const names = set.systems.map((system) => system.name);
  offer(field.system, numbered(names, "Any system"));
  offer(field.other, numbered(names, "None"));
  const metrics = Object.entries(set.metrics).map(([name, metric]) => [name, metric.title]);
  offer(field.metric, [...metrics, ["", "Findings wrong"]]);
  for (const option of [...field.order.options].slice(-2)) option.disabled = names.length < 2;
  // Further systems get further tables, so that none is cut off.
  const across = Math.ceil(names.length / Math.ceil(names.length / 7));
  const starts = [...names.keys()].filter((at) => at % across === 0);
  byId("counts").replaceChildren(...starts.map((at) => findingsTable(set.systems.slice(at, at + across))));
  choose({});
}

function turn(pages) {
  showFrom(first + pages * PAGE);
  byId("status").scrollIntoView();
}

offer(field.set, numbered(data.sets.map((each) => each.name)));
offer(field.finding, numbered(data.findings, "Any finding"));
field.set.parentElement.hidden = data.sets.length === 1;
byId("findings").open = !matchMedia("(max-width: 44rem)").matches;
form.oninput = (event) => (event.target === field.set ? openSet() : update());
form.onsubmit = (event) => event.preventDefault();
byId("clear").onclick = () => choose({});
byId("previous").onclick = () => turn(-1);
byId("next").onclick = () => turn(1);
openSet();
