// The address holds the whole view, after its "#". Everything on the page is drawn from it, and from nothing else.
const data = JSON.parse(document.getElementById("data").textContent);
const ORDERS = [
  ["", "As in the test set"],
  ["worst", "Worst first"],
  ["best", "Best first"],
  ["behind", "Gap: furthest behind"],
  ["ahead", "Gap: furthest ahead"],
];
const isByGap = (order) => ["behind", "ahead"].includes(order);
const modelsOf = (set) => set.systems.filter((system) => system.isModel);

// What each list of the form offers, as [value, text]. The first is the default, which the address leaves out.
function offers(set) {
  const systems = set.systems.map((system) => [system.id, system.name]);
  const groups = [["", modelsOf(set).length ? "Trained models" : "The controls"], ["all", "All systems"]];
  const scores = Object.entries(set.metrics).map(([name, metric]) => [name, metric.title]);
  return {
    set: data.sets.map((each) => [each.name, `${each.name} (${(modelsOf(each)[0] ?? each.systems[0]).name})`]),
    system: [...groups, ...systems],
    other: [["", "None"], ...systems],
    finding: [["", "Any finding"], ...data.findings.map((name) => [name, name])],
    kind: [["", "All studies"], ["wrong", "Any error"], ...Object.entries(data.kinds), ["right", "No error"]],
    metric: [...scores, ["errors", "Number of errors"]],
    order: ORDERS.filter(([order]) => systems.length > 1 || !isByGap(order)),
  };
}

// The view that the address asks for, and what it names that this page lacks.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const set =
    data.sets.find((each) => each.name === given.get("set")) ??
    data.sets.find((each) => each.systems.some((system) => system.id === given.get("system"))) ??
    data.sets.find((each) => modelsOf(each).length) ??
    data.sets[0];
  const [view, lacking] = [{}, []];
  const known = (name, value, exists) => {
    if (!exists) lacking.push(`${name} “${value}”`);
    return exists;
  };
  for (const [name, offered] of Object.entries(offers(set))) {
    const value = given.get(name);
    view[name] = value && known(name, value, offered.some(([each]) => each === value)) ? value : offered[0][0];
  }
  view.set = set.name;
  for (const name of ["shortest", "longest", "page"]) view[name] = /^\d+$/.test(given.get(name)) ? given.get(name) : "";
  view.search = given.get("search") ?? "";
  const studies = (name) => [...new Set(given.getAll(name))].filter((id) => known("study", id, set.ids.includes(id)));
  [view.study = ""] = studies("study");
  view.chosen = studies("chosen");
  const isOne = (id) => set.systems.some((system) => system.id === id);
  if (isByGap(view.order)) {
    // A gap is between two systems.
    const ids = [...modelsOf(set), ...set.systems].map((system) => system.id);
    if (!isOne(view.system)) view.system = ids[0];
    if (!view.other || view.other === view.system) view.other = ids.find((id) => id !== view.system);
  }
  if (!isOne(view.system)) view.other = "";
  return { set, view, lacking };
}

function addressOf(view) {
  const set = data.sets.find((each) => each.name === view.set);
  const usual = { set: data.sets.length > 1 ? "" : view.set, metric: offers(set).metric[0][0], page: "1" };
  const pairs = Object.entries(view).flatMap(([name, value]) => [value].flat().map((each) => [name, String(each)]));
  return `#${new URLSearchParams(pairs.filter(([name, value]) => value && value !== usual[name]))}`;
}
