// Runs once as the list's `js_on_load`, where Gradio provides `element` and `trigger`.
// Users' words only ever go through `textContent` and `value`, so they cannot become markup.
const root = element.querySelector(".vk-sentences");
const list = Object.assign(document.createElement("div"), { role: "list" });
const pager = Object.assign(document.createElement("nav"), { ariaLabel: "Pages of sentences" });
const player = new Audio();
let shown = { page: 1, pages: 1 };
let playing = null; // a row
let onward = false; // whether the rows after it follow
let timer = null;
let awaited = null; // plays once it is drawn: { page }, or { id, audio } with the audio that a new take replaces

const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
const turnTo = (page) => trigger("input", { action: "page", value: page });

function play(row, goOn = true) {
  clearTimeout(timer);
  player.pause();
  [playing, onward] = [row?.sentence.audio ? row : null, goOn];
  for (const each of list.children) {
    each.classList.toggle("playing", each === playing);
    each.querySelector("button").textContent = each === playing ? "❚❚" : "▶";
  }
  if (!playing) return;
  player.src = row.sentence.audio;
  player.play().catch(() => {}); // refused if another row starts first
}

player.onended = () => {
  if (!onward) return play(null);
  let next = playing.nextElementSibling;
  while (next && !next.sentence.audio) next = next.nextElementSibling;
  if (next) return (timer = setTimeout(() => play(next), playing.sentence.pause_s * 1000));
  play(null);
  if (shown.page < shown.pages) turnTo((awaited = { page: shown.page + 1 }).page);
};

function newRow() {
  const row = Object.assign(document.createElement("div"), { role: "listitem" });
  const again = () => {
    play(null);
    awaited = { id: row.sentence.id, audio: row.sentence.audio };
    trigger("input", { action: "take", id: row.sentence.id, value: box.value });
  };
  add(row, "h4");
  add(row, "button", { ariaLabel: "Play from here", onclick: () => play(playing === row ? null : row) });
  const box = add(row, "textarea", { rows: 1, ariaLabel: "Sentence" });
  const retake = add(row, "button", { onclick: again });
  add(row, "p");
  box.oninput = () => (retake.textContent = box.value === row.sentence.text ? "Take again" : "Correct");
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    again();
  };
  return row;
}

function fill(row, sentence) {
  const [heading, button, box, , doubt] = row.children;
  if (row.sentence?.text !== sentence.text) box.value = sentence.text; // otherwise the user may be typing
  row.sentence = sentence;
  heading.textContent = sentence.chapter ?? "";
  doubt.textContent = sentence.doubt ?? "";
  Object.assign(button, { disabled: !sentence.audio, textContent: row === playing ? "❚❚" : "▶" });
  box.oninput();
}

function draw() {
  if (!window.vkSentences) {
    play(null);
    return root.replaceChildren();
  }
  if (!root.contains(list)) root.append(list, pager);
  shown = JSON.parse(window.vkSentences);
  const rows = new Map([...list.children].map((row) => [row.sentence.id, row]));
  for (const [id, row] of rows) if (!shown.rows.some((sentence) => sentence.id === id)) row.remove();
  shown.rows.forEach((sentence, place) => {
    const row = rows.get(sentence.id) ?? newRow();
    fill(row, sentence);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
  });
  if (playing && !playing.isConnected) play(null);

  const retaken = [...list.children].find(({ sentence }) => sentence.id === awaited?.id);
  const turned = awaited?.page === shown.page;
  if (turned || (retaken?.sentence.audio && retaken.sentence.audio !== awaited.audio)) {
    awaited = null;
    play(turned ? list.firstElementChild : retaken, turned);
  }

  pager.replaceChildren();
  if (!shown.rows.length) add(pager, "span", { textContent: "No sentence to show" });
  if (shown.pages < 2) return;
  add(pager, "button", { textContent: "Previous", disabled: shown.page < 2, onclick: () => turnTo(shown.page - 1) });
  const number = add(pager, "input", { type: "number", min: 1, max: shown.pages, value: shown.page, ariaLabel: "Page" });
  number.onchange = () => turnTo(Math.round(Number(number.value)));
  add(pager, "span", { textContent: `of ${shown.pages}` });
  add(pager, "button", { textContent: "Next", disabled: shown.page >= shown.pages, onclick: () => turnTo(shown.page + 1) });
}

addEventListener("vk-sentences", draw);
draw();
