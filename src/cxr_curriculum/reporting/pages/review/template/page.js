const element = (id) => document.getElementById(id);
const { stamp, rater, studies } = JSON.parse(element("data").textContent);
const KEYS = { 1: "left", 2: "tie", 3: "right" };
const STORE = `ratings-${stamp.page}`;
const PAUSE_MS = 350; // the choice stays in view this long
const LOOK_MS = 700; // a study that came up by itself takes no choice for this long
const BURST_MS = 250; // presses closer than this are one held or doubled key
const zoom = zoomable(element("frame"), element("images"));
const blank = () => studies.map(() => null);

let choices = blank();
let times = blank(); // when each choice was made; files and browsers of earlier pages do not say
let filed = blank(); // the choices in the file last saved or loaded
let position = 0;
let advancing = null;
let looking = null;
let lastPress = -Infinity;

const fits = (list) =>
  Array.isArray(list) && list.length === studies.length &&
  list.every((choice) => choice === null || Object.values(KEYS).includes(choice));
const timesOf = (kept) => studies.map((_, at) => (Date.parse(kept.times?.[at]) ? kept.times[at] : null));
const unrated = () => choices.filter((choice) => choice === null).length;
const unsaved = () => choices.filter((choice, at) => choice !== null && choice !== filed[at]).length;
const numbers = (places) => `${places.length > 1 ? "studies" : "study"} ${places.map((at) => at + 1).join(", ")}`;

function notify(text) {
  element("notice").textContent = text;
  element("notice").hidden = !text;
}

function remember() {
  try {
    localStorage.setItem(STORE, JSON.stringify({ choices, times, filed, position }));
  } catch {
    notify("This browser does not keep your progress. Save your ratings before you close the page.");
  }
}

// Takes up what this browser kept, and gives the position at which that stopped.
function recall() {
  try {
    const kept = JSON.parse(localStorage.getItem(STORE));
    if (!fits(kept.choices)) return 0;
    [choices, times, filed] = [kept.choices, timesOf(kept), fits(kept.filed) ? kept.filed : blank()];
    return kept.position in studies ? kept.position : 0;
  } catch {
    return 0;
  }
}

function showChoices() {
  for (const button of document.querySelectorAll("[data-choice]")) {
    button.setAttribute("aria-pressed", button.dataset.choice === choices[position]);
    button.setAttribute("aria-disabled", looking !== null);
  }
  [...element("progress").children].forEach((cell, at) => {
    cell.classList.toggle("rated", choices[at] !== null);
    cell.setAttribute("aria-current", at === position);
    element("jump").options[at].text = `Study ${at + 1}${choices[at] === null ? "" : " (rated)"}`;
  });
  element("tally").textContent = `${studies.length - unrated()} of ${studies.length} rated`;
  element("unsaved").textContent = unsaved() ? `${unsaved()} not saved to a file` : "";
  element("save").classList.toggle("primary", !unrated() && unsaved() > 0);
}

function openChoices() {
  looking = null;
  showChoices();
}

function go(to, byItself = false) {
  clearTimeout(advancing);
  clearTimeout(looking);
  advancing = null;
  looking = byItself ? setTimeout(openChoices, LOOK_MS) : null;
  position = Math.max(0, Math.min(studies.length - 1, to));
  const study = studies[position];
  element("images").replaceChildren(...study.images.map((src) => Object.assign(new Image(), { src, alt: "Chest X-ray" })));
  zoom.reset();
  for (const side of ["left", "right"]) {
    Object.assign(element(`${side}-report`), { textContent: study[side], scrollTop: 0 });
  }
  element("question").textContent =
    study.left === study.right ? "These two reports are the same." : "Which report describes the images better?";
  element("position").textContent = `Study ${position + 1} of ${studies.length}`;
  element("jump").selectedIndex = position;
  element("back").disabled = position === 0;
  element("forward").disabled = position === studies.length - 1;
  showChoices();
  remember();
}

// Not every keyboard or remote desktop marks a held key's repeats, so time decides.
function deliberate() {
  const [now, before] = [performance.now(), lastPress];
  lastPress = now;
  if (advancing !== null) return false;
  if (looking === null && now - before >= BURST_MS) return true;
  element("question").textContent = "Too quick to count. Look, then choose.";
  return false;
}

function choose(choice) {
  if (!deliberate()) return;
  const wasUnrated = choices[position] === null;
  choices[position] = choice;
  // A correction is later than what it corrects, even if that came from a computer whose clock is ahead.
  times[position] = new Date(Math.max(Date.now(), (Date.parse(times[position]) || 0) + 1)).toISOString();
  notify("");
  showChoices();
  remember();
  advancing = setTimeout(() => {
    const atEnd = position === studies.length - 1;
    const finished = !unrated() && (wasUnrated || atEnd);
    // From the last study, the way leads back to the first one that was skipped.
    go(finished ? position : atEnd ? choices.indexOf(null) : position + 1, true);
    if (finished) element("finished").showModal();
  }, PAUSE_MS);
}

function save() {
  const content = JSON.stringify({ ...stamp, saved: new Date().toISOString(), choices, times }, null, 1);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content, "\n"], { type: "application/json" }));
  link.download = `${STORE}.json`;
  link.click();
  element("finished").close();
  const next = unrated() ? `Still unrated: ${unrated()}. Save again when you have finished.` : "Please send it back.";
  notify(`Look for ${link.download} among your downloads. ${next}`);
  filed = [...choices];
  showChoices();
  remember();
}

function askWhichStands(file, places) {
  element("disputed").textContent = `${file.name} and this browser have different choices for ${numbers(places)}.`;
  element("dispute").returnValue = "";
  element("dispute").showModal();
  return new Promise((answer) => (element("dispute").onclose = ({ target }) => answer(target.returnValue)));
}

// Where the file and the browser differ, the later choice stands. Where that is unknown, the rater decides.
async function load(file) {
  const saved = await file.text().then(JSON.parse).catch(() => null);
  element("welcome").close();
  if (saved?.page !== stamp.page || !fits(saved.choices)) {
    const owner = /^(\w+)-/.exec(saved?.page)?.[1] ?? rater;
    const what = owner === rater ? "does not hold ratings of this page" : `is ${owner}'s, and this page is ${rater}'s`;
    notify(`${file.name} ${what}. Nothing was changed.`);
    return;
  }
  const savedTimes = timesOf(saved);
  const differing = [...choices.keys()].filter((at) => choices[at] && saved.choices[at] && choices[at] !== saved.choices[at]);
  const laterHere = differing.filter((at) => Date.parse(times[at]) > Date.parse(savedTimes[at] ?? saved.saved));
  const laterThere = differing.filter((at) => Date.parse(savedTimes[at]) > Date.parse(times[at]));
  const unknown = differing.filter((at) => !laterHere.includes(at) && !laterThere.includes(at));
  if (unknown.length) {
    const winners = { file: laterThere, browser: laterHere }[await askWhichStands(file, unknown)];
    if (!winners) return notify(`${file.name} was not loaded. Nothing was changed.`);
    winners.push(...unknown);
  }
  saved.choices.forEach((choice, at) => {
    const knownLater = choice === choices[at] && Date.parse(times[at]) >= (Date.parse(savedTimes[at]) || 0);
    if (choice && !laterHere.includes(at) && !knownLater) [choices[at], times[at]] = [choice, savedTimes[at]];
  });
  filed = filed.map((choice, at) => (choices[at] === saved.choices[at] ? choices[at] : choice));
  const taken = laterThere.length ? ` Its choice now stands for ${numbers(laterThere)}.` : "";
  const kept = laterHere.length ? ` This browser's choice stands for ${numbers(laterHere)}.` : "";
  notify(`Loaded ${file.name}.${taken}${kept}`);
  go(choices.indexOf(null));
}

function adjust() {
  const [brightness, contrast] = [element("brightness").value, element("contrast").value];
  element("images").style.filter = `brightness(${brightness}%) contrast(${contrast}%)`;
}

studies.forEach((_, at) => {
  const cell = Object.assign(document.createElement("button"), { title: `Study ${at + 1}`, tabIndex: -1 });
  cell.onclick = () => go(at);
  element("progress").append(cell);
  element("jump").append(new Option());
});
for (const button of document.querySelectorAll("[data-choice]")) {
  // The second half of a double click must not rate the next study.
  button.onclick = (event) => event.detail < 2 && choose(button.dataset.choice);
}
for (const button of element("dispute").querySelectorAll("button")) {
  button.onclick = () => element("dispute").close(button.value);
}
for (const slider of [element("brightness"), element("contrast")]) {
  slider.oninput = adjust;
  // Gives the arrow keys back to the studies.
  slider.onpointerup = () => setTimeout(() => slider.blur());
}
element("reset").onclick = () => {
  element("brightness").value = element("contrast").value = 100;
  adjust();
  zoom.reset();
};
element("closer").onclick = () => zoom.by(1.5);
element("further").onclick = () => zoom.by(1 / 1.5);
element("jump").onchange = ({ target }) => {
  go(target.selectedIndex);
  target.blur();
};
element("back").onclick = () => go(position - 1);
element("forward").onclick = () => go(position + 1);
element("help").onclick = () => element("welcome").showModal();
element("start").onclick = () => element("welcome").close();
element("look-again").onclick = () => element("finished").close();
element("save").onclick = element("save-finished").onclick = save;
element("load").onclick = () => element("file").click();
element("file").onchange = ({ target }) => load(target.files[0]).then(() => (target.value = ""));

document.onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // it would press a button again and again
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const step = event.target.type !== "range" && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step || event.key in KEYS) event.preventDefault();
  if (event.key in KEYS && !event.repeat) choose(KEYS[event.key]);
  else if (step) go(position + step);
};
// The same page in another tab must not undo this one's work.
window.onstorage = (event) => {
  if (event.key !== STORE) return;
  recall();
  showChoices();
};
window.onbeforeunload = (event) => {
  if (unsaved()) event.preventDefault();
};

go(recall());
// Whoever opens the page is told whose it is, even if it is half rated.
const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload";
if (!reloaded || unrated() === studies.length) element("welcome").showModal();
