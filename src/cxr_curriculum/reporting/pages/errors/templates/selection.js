// Which studies a view shows, and in what order. A study is its place `at` in the test set, and findings are bits.
const plain = (text) => text.trim().replace(/\s+/g, " ").toLowerCase();
const plainTexts = data.texts.map((pieces) => plain(pieces.map(([text]) => text).join("")));
const plainErrors = data.errors.map((error) => plain(error.words));
const errorsOf = (system, at) => system.errors[at].map((number) => data.errors[number]);
const systemOf = (set, id) => set.systems.find((system) => system.id === id);

// The systems whose errors the filters look at.
function judged(set, view) {
  if (systemOf(set, view.system)) return [systemOf(set, view.system)];
  return view.system === "all" || !modelsOf(set).length ? set.systems : modelsOf(set);
}

const shownSystems = (set, view) => [...new Set([...judged(set, view), systemOf(set, view.other)])].filter(Boolean);

function matching(set, view) {
  const [systems, shown, search] = [judged(set, view), shownSystems(set, view), plain(view.search)];
  const finding = view.finding ? 1 << data.findings.indexOf(view.finding) : 0;
  const isSought = (error) =>
    view.kind === "comparison"
      ? error.kind === view.kind
      : (!finding || error.subject === finding) && (error.kind === view.kind || !(view.kind in data.kinds));
  const errs = (at) => systems.some((system) => errorsOf(system, at).some(isSought));
  const says = (at) =>
    plain(`Study ${set.ids[at]}`).includes(search) ||
    [set, ...shown].some((each) => plainTexts[each.texts[at]].includes(search)) ||
    shown.some((system) => system.errors[at].some((number) => plainErrors[number].includes(search)));
  const found = [...set.ids.keys()].filter(
    (at) =>
      set.lengths[at] >= Number(view.shortest) &&
      set.lengths[at] <= Number(view.longest || Infinity) &&
      (!finding || [set, ...systems].some((each) => each.findings[at] & finding)) &&
      (!view.kind || errs(at) !== (view.kind === "right")) &&
      (!search || says(at)),
  );
  // "Study 12" finds 120 too, but after it.
  const isNamed = (at) => search && [set.ids[at], `Study ${set.ids[at]}`].some((name) => plain(name) === search);
  return [...found.filter(isNamed), ...ordered(set, view, found.filter((at) => !isNamed(at)))];
}

function ordered(set, view, studies) {
  if (!view.order) return studies;
  // Higher is better, whatever the metric. NaN is not scored.
  const merit = (system, at) =>
    view.metric === "errors"
      ? -system.errors[at].length
      : (system.scores[view.metric]?.[at] ?? NaN) * (set.metrics[view.metric].falls ? -1 : 1);
  const [systems, other] = [judged(set, view), isByGap(view.order) && systemOf(set, view.other)];
  const key = (at) => {
    const known = systems.map((system) => merit(system, at)).filter(Number.isFinite);
    return known.reduce((sum, value) => sum + value, 0) / known.length - (other ? merit(other, at) : 0);
  };
  const sign = ["worst", "behind"].includes(view.order) ? 1 : -1;
  const keyed = studies.map((at) => [sign * key(at), at]);
  const scored = keyed.filter(([value]) => !Number.isNaN(value)).sort((one, next) => one[0] - next[0]);
  return [...scored, ...keyed.filter(([value]) => Number.isNaN(value))].map(([, at]) => at);
}

// How often a system makes each error, by "<kind> <subject>".
function errorCounts(system) {
  const counts = {};
  for (const { kind, subject } of system.errors.flat().map((number) => data.errors[number])) {
    counts[`${kind} ${subject}`] = (counts[`${kind} ${subject}`] ?? 0) + 1;
  }
  return counts;
}
