const element = (id) => document.getElementById(id);
const { stamp, rater, studies } = JSON.parse(element("data").textContent);
const KEYS = { 1: "left", 2: "tie", 3: "right" };
const STORE = `ratings-${stamp.page}`;
const ZOOM_KEYS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
const PAUSE_MS = 350; // the choice stays in view this long, and another corrects it
const LOOK_MS = 700; // a study that came up by itself takes no choice for this long
const BURST_MS = 250; // presses closer than this are one held or doubled key
const zoom = zoomable(element("frame"), element("images"));
const blank = () => studies.map(() => null);

let choices = blank();
let times = blank(); // when each choice was made; files and browsers of earlier pages do not say
let filed = blank(); // the choices in the file that was last loaded, or that the rater says was saved
let position = 0;
let advancing = null;
let wasUnrated = false; // the study in view, before the choice that is advancing
let looking = null;
let scolding = null;
let lastPress = -Infinity;

const fits = (list) =>
  Array.isArray(list) && list.length === studies.length &&
  list.every((choice) => choice === null || Object.values(KEYS).includes(choice));
const timesOf = (kept) => studies.map((_, at) => (Date.parse(kept.times?.[at]) ? kept.times[at] : null));
const unrated = () => choices.filter((choice) => choice === null).length;
const unsaved = () => choices.filter((choice, at) => choice !== null && choice !== filed[at]).length;
const numbers = (places) => `${places.length > 1 ? "studies" : "study"} ${places.map((at) => at + 1).join(", ")}`;

function notify(text, ...buttons) {
  element("notice").replaceChildren(text, ...buttons);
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

function showQuestion() {
  const { left, right } = studies[position];
  element("question").textContent =
    left === right ? "These two reports are the same." : "Which report describes the images better?";
}

// Takes no choice for this long.
function hold(milliseconds) {
  clearTimeout(looking);
  looking = milliseconds ? setTimeout(() => hold(0), milliseconds) : null;
  showChoices();
}

// The second half of a double tap on a dialog's button lands on whatever lay below it.
function shut(dialog) {
  if (dialog.open) hold(PAUSE_MS + LOOK_MS);
  dialog.close();
}

function go(to, byItself = false) {
  clearTimeout(advancing);
  advancing = null;
  position = Math.max(0, Math.min(studies.length - 1, to));
  const study = studies[position];
  element("images").replaceChildren(...study.images.map((src) => Object.assign(new Image(), { src, alt: "Chest X-ray" })));
  zoom.reset();
  for (const side of ["left", "right"]) {
    Object.assign(element(`${side}-report`), { textContent: study[side], scrollTop: 0 });
  }
  showQuestion();
  element("position").textContent = `Study ${position + 1} of ${studies.length}`;
  element("jump").selectedIndex = position;
  element("back").disabled = position === 0;
  element("forward").disabled = position === studies.length - 1;
  hold(byItself ? LOOK_MS : 0);
  remember();
}

// Not every keyboard or remote desktop marks a held key's repeats, so time decides.
function deliberate(choice) {
  const [now, before] = [performance.now(), lastPress];
  lastPress = now;
  if (advancing !== null) return choice !== choices[position];
  if (looking === null && now - before >= BURST_MS) return true;
  element("question").textContent = "Too quick to count. Look, then choose.";
  clearTimeout(scolding);
  scolding = setTimeout(showQuestion, 2 * LOOK_MS);
  return false;
}

function choose(choice) {
  if (!deliberate(choice)) return;
  if (advancing === null) wasUnrated = choices[position] === null;
  choices[position] = choice;
  // A correction is later than what it corrects, even if that came from a computer whose clock is ahead.
  times[position] = new Date(Math.max(Date.now(), (Date.parse(times[position]) || 0) + 1)).toISOString();
  notify("");
  showQuestion();
  showChoices();
  remember();
  clearTimeout(advancing);
  advancing = setTimeout(() => {
    const atEnd = position === studies.length - 1;
    const finished = !unrated() && (wasUnrated || atEnd);
    // From the last study, the way leads back to the first one that was skipped.
    go(finished ? position : atEnd ? choices.indexOf(null) : position + 1, true);
    if (finished) element("finished").showModal();
  }, PAUSE_MS);
}

// A page is never told whether a download was blocked, cancelled or failed, so only the rater can say that it is saved.
function save() {
  const content = JSON.stringify({ ...stamp, saved: new Date().toISOString(), choices, times }, null, 1);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content, "\n"], { type: "application/json" }));
  link.download = `${STORE}.json`;
  link.click();
  shut(element("finished"));
  const inFile = [...choices];
  const next = unrated() ? `Still unrated: ${unrated()}. Save again when you have finished.` : "Please send it back.";
  const onclick = () => {
    filed = inFile;
    notify(`${link.download} is saved. ${next}`);
    showChoices();
    remember();
  };
  const found = Object.assign(document.createElement("button"), { id: "found", textContent: "It is there", onclick });
  notify(`Look for ${link.download} among your downloads. If it is missing, save again. ${next} `, found);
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
  const refuse = (why) => (element("refusal").textContent = `${file.name} ${why}. Nothing was changed.`);
  if (saved?.page !== stamp.page || !fits(saved.choices)) {
    const owner = /^(\w+)-/.exec(saved?.page)?.[1] ?? rater;
    const what = owner === rater ? "does not hold ratings of this page" : `is ${owner}'s, and this page is ${rater}'s`;
    return refuse(what);
  }
  const savedTimes = timesOf(saved);
  const differing = [...choices.keys()].filter((at) => choices[at] && saved.choices[at] && choices[at] !== saved.choices[at]);
  const laterHere = differing.filter((at) => Date.parse(times[at]) > Date.parse(savedTimes[at] ?? saved.saved));
  const laterThere = differing.filter((at) => Date.parse(savedTimes[at]) > Date.parse(times[at]));
  const unknown = differing.filter((at) => !laterHere.includes(at) && !laterThere.includes(at));
  if (unknown.length) {
    const winners = { file: laterThere, browser: laterHere }[await askWhichStands(file, unknown)];
    if (!winners) return refuse("was not loaded");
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
  shut(element("welcome"));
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
element("closer").onclick = () => zoom.by(ZOOM_KEYS["+"]);
element("further").onclick = () => zoom.by(ZOOM_KEYS["-"]);
element("jump").onchange = ({ target }) => {
  go(target.selectedIndex);
  target.blur();
};
element("back").onclick = () => go(position - 1);
element("forward").onclick = () => go(position + 1);
element("help").onclick = () => {
  element("refusal").textContent = "";
  element("welcome").showModal();
};
element("start").onclick = element("welcome").oncancel = () => shut(element("welcome"));
element("look-again").onclick = element("finished").oncancel = () => shut(element("finished"));
element("save").onclick = element("save-finished").onclick = save;
element("load").onclick = () => element("file").click();
element("file").onchange = ({ target }) => load(target.files[0]).then(() => (target.value = ""));

document.onkeydown = (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault(); // it would press a button again and again
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const step = event.target.type !== "range" && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  // A French or Czech number row gives its digits only with Shift.
  const choice = KEYS[event.key] ?? (!event.shiftKey && KEYS[event.code.replace("Digit", "")]);
  if (step || choice || ZOOM_KEYS[event.key]) event.preventDefault();
  if (choice) {
    if (!event.repeat) choose(choice);
  } else if (step) go(position + step);
  else if (ZOOM_KEYS[event.key]) zoom.by(ZOOM_KEYS[event.key]);
};
// A button that kept the focus after a click or tap would be pressed again by the Space that is meant to scroll.
document.addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur(), true);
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
