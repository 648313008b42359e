"use strict";
const element = (id) => document.getElementById(id);
const { stamp, studies } = JSON.parse(element("data").textContent);
const KEYS = { 1: "left", 2: "tie", 3: "right" };
const STORE = `ratings-${stamp.page}`;
const PAUSE_MS = 350; // the choice stays in view this long

let choices = studies.map(() => null);
let position = 0;
let advancing = null;

const fits = (list) =>
  Array.isArray(list) && list.length === studies.length &&
  list.every((choice) => choice === null || Object.values(KEYS).includes(choice));
const unrated = () => choices.filter((choice) => choice === null).length;

function notify(text) {
  element("notice").textContent = text;
  element("notice").hidden = !text;
}

function remember() {
  try {
    localStorage.setItem(STORE, JSON.stringify({ choices, position }));
    return true;
  } catch {
    notify("This browser does not keep your progress. Save your ratings before you close the page.");
    return false;
  }
}

function recall() {
  try {
    const kept = JSON.parse(localStorage.getItem(STORE));
    return fits(kept.choices) && kept.position in studies ? kept : null;
  } catch {
    return null;
  }
}

function picture(source) {
  const frame = document.createElement("div");
  const image = Object.assign(new Image(), { src: source, alt: "Chest X-ray" });
  const follow = (event) => (image.style.transformOrigin = `${event.offsetX}px ${event.offsetY}px`);
  frame.onpointermove = follow;
  frame.onclick = (event) => {
    follow(event);
    frame.classList.toggle("magnified");
  };
  frame.append(image);
  return frame;
}

function showChoices() {
  for (const button of document.querySelectorAll("[data-choice]")) {
    button.setAttribute("aria-pressed", button.dataset.choice === choices[position]);
  }
  [...element("progress").children].forEach((cell, at) => {
    cell.classList.toggle("rated", choices[at] !== null);
    cell.setAttribute("aria-current", at === position);
  });
  element("tally").textContent = `${studies.length - unrated()} of ${studies.length} rated`;
  element("save").classList.toggle("primary", !unrated());
}

function go(to) {
  clearTimeout(advancing);
  advancing = null;
  position = Math.max(0, Math.min(studies.length - 1, to));
  const study = studies[position];
  element("images").replaceChildren(...study.images.map(picture));
  for (const side of ["left", "right"]) {
    Object.assign(element(`${side}-report`), { textContent: study[side], scrollTop: 0 });
  }
  element("question").textContent =
    study.left === study.right ? "These two reports are the same." : "Which report describes the images better?";
  element("position").textContent = `Study ${position + 1} of ${studies.length}`;
  element("back").disabled = position === 0;
  element("forward").disabled = position === studies.length - 1;
  showChoices();
  remember();
}

function choose(choice) {
  if (advancing !== null) return;
  const wasUnrated = choices[position] === null;
  choices[position] = choice;
  notify("");
  showChoices();
  remember();
  advancing = setTimeout(() => {
    const atEnd = position === studies.length - 1;
    const finished = !unrated() && (wasUnrated || atEnd);
    // From the last study, the way leads back to the first one that was skipped.
    go(finished ? position : atEnd ? choices.indexOf(null) : position + 1);
    if (finished) element("finished").showModal();
  }, PAUSE_MS);
}

function save() {
  const content = JSON.stringify({ ...stamp, saved: new Date().toISOString(), choices }, null, 1);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content, "\n"], { type: "application/json" }));
  link.download = `${STORE}.json`;
  link.click();
  element("finished").close();
  const next = unrated() ? `Still unrated: ${unrated()}. Save again when you have finished.` : "Please send it back.";
  notify(`Look for ${link.download} among your downloads. ${next}`);
}

async function load(file) {
  const saved = await file.text().then(JSON.parse).catch(() => null);
  element("welcome").close();
  if (saved?.page !== stamp.page || !fits(saved.choices)) {
    notify(`${file.name} does not hold ratings of this page. Nothing was changed.`);
    return;
  }
  choices = choices.map((choice, at) => choice ?? saved.choices[at]);
  notify(`Loaded ${file.name}. Choices already made in this browser were kept.`);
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
});
for (const button of document.querySelectorAll("[data-choice]")) {
  // The second half of a double click must not rate the next study.
  button.onclick = (event) => event.detail < 2 && choose(button.dataset.choice);
}
for (const slider of [element("brightness"), element("contrast")]) {
  slider.oninput = adjust;
  // Gives the arrow keys back to the studies.
  slider.onpointerup = () => setTimeout(() => slider.blur());
}
element("reset").onclick = () => {
  element("brightness").value = element("contrast").value = 100;
  adjust();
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
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key in KEYS && !event.repeat) choose(KEYS[event.key]);
  else if (step && event.target.type !== "range") go(position + step);
};
// The same page in another tab must not undo this one's work.
window.onstorage = (event) => {
  if (event.key !== STORE) return;
  choices = recall()?.choices ?? choices;
  showChoices();
};
window.onbeforeunload = (event) => {
  if (unrated() < studies.length && !remember()) event.preventDefault();
};

({ choices, position } = recall() ?? { choices, position });
go(position);
if (unrated() === studies.length) element("welcome").showModal();
