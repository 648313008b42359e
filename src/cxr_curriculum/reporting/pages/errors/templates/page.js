// Draws the address's view, and turns what the reader does into another address.
const PAGE = 20;
const byId = (id) => document.getElementById(id);
const form = document.forms[0];
let set, view;
let typingIn = null; // a word is one step of the history, and not one a letter

function showForm() {
  const said = [];
  for (const [name, offered] of Object.entries(offers(set))) {
    const select = form.elements[name];
    if (select.dataset.set !== set.name) select.replaceChildren(...offered.map(([value, text]) => new Option(text, value)));
    select.dataset.set = set.name;
  }
  for (const field of form.querySelectorAll("[name]")) {
    if (field !== typingIn) field.value = view[field.name];
    const chosen = field.selectedOptions?.[0].text ?? field.value;
    if (field.selectedIndex > 0 || (field.tagName === "INPUT" && chosen)) said.push(`${field.previousSibling.data.trim()}: ${chosen}.`);
  }
  form.elements.set.parentElement.hidden = data.sets.length === 1;
  form.elements.other.disabled = !systemOf(set, view.system);
  byId("filters").textContent = view.study ? "" : said.join(" "); // for print, which has no form
}

function showSystems() {
  const counted = [...new Set([...judged(set, { system: view.system === "all" ? "all" : "" }), ...shownSystems(set, view)])];
  byId("meanings").replaceChildren(...set.systems.flatMap((each) => [make("dt", {}, each.name), make("dd", {}, each.meaning)]));
  byId("counts").replaceChildren(...countsTables(set, view, counted));
}

function showImages() {
  for (const image of byId("studies").querySelectorAll("img")) {
    const picture = document.readyState !== "loading" && byId(`image${image.dataset.row}`);
    if (picture) image.src = `data:image/jpeg;base64,${picture.textContent}`;
  }
}

function showStudies() {
  const matches = view.study ? [set.ids.indexOf(view.study)] : matching(set, view);
  const pages = Math.max(1, Math.ceil(matches.length / PAGE));
  const page = Math.max(1, Math.min(pages, Number(view.page)));
  const shown = matches.slice((page - 1) * PAGE, page * PAGE);
  const range = pages > 1 ? ` Showing ${(page - 1) * PAGE + 1} to ${(page - 1) * PAGE + shown.length}.` : "";
  byId("status").textContent = view.study ? "One study." : `${matches.length} of ${set.ids.length} studies match.${range}`;
  Object.assign(byId("all"), { hidden: !view.study, href: addressOf({ ...view, study: "" }) });
  byId("studies").replaceChildren(...shown.map((at) => study(set, view, at)));
  showImages();
  for (const [id, to] of [["previous", page - 1], ["next", page + 1]]) {
    Object.assign(byId(id), { disabled: to < 1 || to > pages, onclick: () => go({ ...view, page: to }, "status") });
  }
}

function showChosen() {
  const [studies, systems] = [view.chosen, shownSystems(set, view).map((system) => system.id)];
  byId("basket").hidden = byId("figure").hidden = !studies.length;
  byId("basket").firstChild.textContent = `${studies.length} chosen`;
  // JSON's strings are YAML's too, so an id stays text whatever it holds.
  const list = (values) => `[${values.map((value) => JSON.stringify(value)).join(", ")}]`;
  byId("config").textContent = `example_figures:\n  chosen:\n    studies: ${list(studies)}\n    systems: ${list(systems)}`;
  const fits = studies.length <= data.most.studies && systems.length <= data.most.systems;
  byId("too-many").textContent = fits ? "" : `A figure holds ${data.most.studies} studies and ${data.most.systems} systems at most. Shorten the lists.`;
}

function show() {
  let lacking;
  ({ set, view, lacking } = readAddress());
  byId("enlarged").close();
  byId("notice").hidden = !lacking.length;
  byId("notice").textContent = `The address names what this page lacks, which is left out: ${lacking.join(", ")}.`;
  showForm();
  showSystems();
  showStudies();
  showChosen();
}

function go(next, scrollTo, replace = false) {
  const address = addressOf(next);
  if (address !== addressOf(view)) history[replace ? "replaceState" : "pushState"](null, "", address);
  show();
  if (scrollTo) byId(scrollTo).scrollIntoView();
}

form.oninput = ({ target }) => {
  const goesOn = typingIn === target;
  typingIn = target.tagName === "INPUT" ? target : null;
  const next = { ...view, [target.name]: target.value, page: "", study: "" };
  if (isByGap(next.order) && target.name !== "order" && !(systemOf(set, next.system) && next.other)) next.order = "";
  go(target.name === "set" ? { set: target.value } : next, null, goesOn);
};
form.addEventListener("focusout", () => (typingIn = null));
form.onsubmit = (event) => event.preventDefault();
byId("clear").onclick = () => go({ set: view.set, chosen: view.chosen });
byId("unchoose").onclick = () => go({ ...view, chosen: [] });
byId("to-figure").onclick = () => byId("figure").scrollIntoView();
byId("studies").onchange = ({ target: { value, checked } }) => {
  go({ ...view, chosen: checked ? [...view.chosen, value] : view.chosen.filter((id) => id !== value) });
  [...byId("studies").querySelectorAll("input")].find((tick) => tick.value === value).focus({ preventScroll: true });
};
byId("enlarged").onclick = () => byId("enlarged").close();
document.onclick = (event) => {
  const [link, image] = [event.target.closest("a"), event.target.closest(".images button")?.firstChild];
  if (image) {
    byId("enlarged").querySelector("b").textContent = image.alt;
    byId("enlarged").querySelector("img").src = image.src;
    byId("enlarged").showModal();
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    history.pushState(null, "", link.getAttribute("href"));
    show();
    byId("list").scrollIntoView();
  }
};
window.onpopstate = () => {
  typingIn = null;
  show();
};
document.addEventListener("DOMContentLoaded", showImages);

for (const section of document.querySelectorAll("details")) section.open = !matchMedia("(max-width: 44rem)").matches;
show();
if (location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate") byId("list").scrollIntoView();
