// Runs once as the list's `js_on_load`, where Gradio provides `element` and `server`.
// Users' words only ever go through `textContent` and `value`, so they cannot become markup.
const root = element.querySelector(".vk-clips");
const signal = element.querySelector(".vk-live");
const player = new Audio();
let playing = null; // the id of the clip in the player
let shown = { number: 1 }; // the last answer
let pending = 0;
let inTurn = Promise.resolve();

const make = (tag, properties = {}, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
const button = (text, ariaLabel, onclick, more = {}) =>
  make("button", { type: "button", textContent: text, ariaLabel, title: ariaLabel ?? "", onclick, ...more });
const position = (id) => (playing === id && !player.ended ? player.currentTime : 0);

const repeats = { className: "vk-repeats", disabled: true }; // see frame.js
const search = make("input", { type: "search", ariaLabel: "Search", placeholder: "Search the clips" });
const view = make("select", { ariaLabel: "Show" }, new Option("All, in order", "all"));
const undo = button("Undo", null, () => undoLast(), repeats);
const redo = button("Redo", null, () => ask({ action: "redo" }), repeats);
const status = make("p", { className: "vk-text quiet vk-said", role: "status" });
const problem = make("p", { className: "vk-text error", role: "alert" });
const list = make("div", { role: "list" });
const pager = make("nav", { ariaLabel: "Pages of clips" });
const bulk = make(
  "div",
  { className: "vk-bulk" },
  button("Include all listed", null, () => ask({ action: "use-listed", value: true })),
  button("Exclude all listed", null, () => ask({ action: "use-listed", value: false })),
  button("Delete all listed", null, () => ask({ action: "delete-listed" })),
);
const toolbar = make("div", { className: "vk-toolbar" }, search, view, undo, redo);
root.replaceChildren(toolbar, status, list, pager, bulk);

// Undo takes the report of an import away, which would pull the buttons from under the pointer.
const above = () => document.getElementById("dataset-activity");
toolbar.onclick = ({ target }) => {
  const { height } = above().getBoundingClientRect();
  if (height && target.matches("button")) above().style.minHeight = `${height}px`;
};
toolbar.onpointerleave = ({ pointerType }) => pointerType === "mouse" && above().style.removeProperty("min-height");

// Commands go one at a time, so that Undo comes after the saving of the text that was left to press it.
function ask(command, row = null) {
  const listing = { project: voicekiln.project, view: view.value, search: search.value };
  pending++;
  return (inTurn = inTurn.then(async () => {
    const answer = await server.answer({ ...listing, page: shown.number, ...command }).catch(() => null);
    const error = answer ? answer.error : "Voicekiln is not answering, so this was not saved. Start it again.";
    pending--;
    if (command.action !== "list") {
      problem.remove();
      status.textContent = answer?.said ?? "";
      voicekiln.poll();
    }
    if (!error) shown = answer;
    if (error && (answer || command.action !== "list")) {
      problem.textContent = error;
      row?.isConnected ? row.append(problem) : status.after(problem);
      problem.scrollIntoView({ block: "nearest" });
    }
    command.then?.(!error, Boolean(answer));
    if (answer?.error && command.action !== "list") ask({ action: "list" }); // it may have been out of date
    if (!pending && shown.clips) draw();
  }));
}

function relist() {
  voicekiln.write(`#${root.dataset.listing}`, JSON.stringify([view.value, search.value]));
  ask({ action: "list", page: 1 });
}

function play(clip, from = null) {
  if (playing !== clip.id || !player.src.endsWith(clip.url)) player.src = clip.url;
  playing = clip.id;
  if (from !== null) player.currentTime = from;
  else if (player.paused) player.play().catch(() => {}); // refused if another clip starts first
  else player.pause();
  showPlayer();
}

function showPlayer() {
  for (const row of list.children) {
    const at = position(row.clip.id);
    row.querySelector(".vk-play").textContent = playing === row.clip.id && !player.paused ? "❚❚" : "▶";
    row.querySelector("[type=range]").value = at;
    row.querySelector(".vk-split").textContent = at ? `Split at ${at.toFixed(1)} s` : "Split";
  }
}
for (const event of ["play", "pause", "ended", "timeupdate"]) player.addEventListener(event, showPlayer);

// Each keystroke is kept in the browser until the server has the text, and is sent when the project is next opened.
const draftPrefix = () => `vk-draft/${voicekiln.project}/`;

function restoreDrafts() {
  for (const key of Object.keys(localStorage).filter((each) => each.startsWith(draftPrefix()))) {
    ask({ ...JSON.parse(localStorage[key]), action: "draft", then: (_, answered) => answered && localStorage.removeItem(key) });
  }
}

function textBox(row, { id, name }) {
  const box = make("textarea", { rows: 1, ariaLabel: `Text of ${name}`, placeholder: "No text yet", saved: "" });
  const save = () => {
    const value = (box.sent = box.value);
    const then = (stored) => {
      box.sent = null;
      if (stored) box.saved = value;
      if (stored && box.value === value) localStorage.removeItem(draftPrefix() + id);
    };
    ask({ action: "text", clip: id, value, then }, row);
  };
  box.oninput = () => {
    localStorage[draftPrefix() + id] = JSON.stringify({ clip: id, audio: row.clip.audio, was: box.saved, value: box.value });
    if (box.value === box.saved) localStorage.removeItem(draftPrefix() + id);
    showHistory();
  };
  box.onblur = () => box.value !== box.saved && box.value !== box.sent && save();
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    save();
  };
  return box;
}

function notes(row, clip) {
  const lines = Object.entries(clip.flags).map(([kind, sentence]) => {
    const same = () => ask({ action: "use", clip: clip.id, value: true }, row);
    return make("p", { className: "vk-flag" }, sentence, kind === "voice" ? button("It is the same voice", null, same) : "");
  });
  if (clip.spoken !== null) lines.unshift(make("p", {}, `Read as: ${clip.spoken || "(no words)"}`));
  if (!clip.url) lines.push(make("p", { className: "vk-flag" }, "Its audio file is missing. Add the recording again."));
  if (!clip.included) lines.push(make("p", {}, clip.reason ? `Excluded: ${clip.reason}.` : "Excluded."));
  return lines;
}

function fill(row, clip) {
  const by = { whisper: "transcribed", script: "from the script", user: "edited" }[clip.text_by];
  row.className = clip.included ? "vk-clip" : "vk-clip excluded";
  row.querySelector("small").textContent = [clip.name, `${clip.seconds.toFixed(1)} s`, clip.speaker, by].filter(Boolean).join(" · ");
  row.querySelector("[type=checkbox]").checked = clip.included;
  row.querySelector("[type=range]").max = clip.seconds;
  if (JSON.stringify(row.clip) !== JSON.stringify(clip)) row.querySelector(".vk-notes").replaceChildren(...notes(row, clip));
  const box = row.querySelector("textarea");
  if (box.value === box.saved && box.value !== (clip.text ?? "")) box.value = clip.text ?? "";
  box.saved = clip.text ?? "";
  row.clip = clip;
  row.inert = false;
}

function newRow(clip) {
  const row = make("div", { role: "listitem" });
  const command = (action, value) => ask({ action, clip: clip.id, value }, row);
  const seek = make("input", { type: "range", step: 0.01, value: 0, ariaLabel: `Position in ${clip.name}` });
  seek.oninput = () => play(row.clip, Number(seek.value));
  const use = make("input", { type: "checkbox", ariaLabel: `Use ${clip.name}` });
  use.onchange = () => command("use", use.checked);
  // Until the list is drawn again, the clips that this takes away cannot be acted on.
  const replace = (action, value, ...others) => {
    for (const each of [row, ...others]) if (each) each.inert = true;
    command(action, value);
  };
  const split = () => {
    replace("split", position(clip.id));
    player.pause();
  };
  row.append(
    button("▶", `Play ${clip.name}`, () => row.clip.url && play(row.clip), { className: "vk-play" }),
    textBox(row, clip),
    make("label", { className: "vk-use" }, use, "Use"),
    make(
      "div",
      { className: "vk-actions" },
      make("small"),
      seek,
      button("Split", `Split ${clip.name} where it has played to, or at its longest pause`, split, { className: "vk-split" }),
      button("Merge ↓", `Merge ${clip.name} with the clip after it`, () => replace("merge", null, row.nextSibling)),
      button("Delete", `Delete ${clip.name}`, () => replace("delete")),
    ),
    make("div", { className: "vk-notes" }),
  );
  return row;
}

const unsavedBox = () => [...list.querySelectorAll("textarea")].find((box) => box.value !== box.saved);

// Typing that could not be saved, or that changed nothing, is no step on the server, which would undo an earlier one.
function undoLast() {
  const box = unsavedBox();
  if (!box) return ask({ action: "undo" });
  const { id, text } = box.parentNode.clip;
  const then = () => {
    box.value = box.saved;
    localStorage.removeItem(draftPrefix() + id);
  };
  ask({ action: "undo-typing", clip: id, value: text, then });
}

function showHistory() {
  const box = unsavedBox();
  const steps = box ? [`the text of ${box.parentNode.clip.name}`, null] : [shown.undo, shown.redo];
  [undo, redo].forEach((each, index) => {
    each.textContent = each.title = [["Undo", "Redo"][index], steps[index]].filter(Boolean).join(" ");
    each.disabled = !steps[index];
  });
}

function draw() {
  const wanted = new Set(shown.clips.map((clip) => clip.id));
  const rows = new Map();
  for (const row of [...list.children]) {
    if (wanted.has(row.clip.id)) rows.set(row.clip.id, row);
    else {
      row.querySelector("textarea").blur(); // which saves it
      if (row.contains(problem)) status.after(problem);
      row.remove();
    }
  }
  if (!wanted.has(playing)) player.pause();
  shown.clips.forEach((clip, place) => {
    const row = rows.get(clip.id) ?? newRow(clip);
    fill(row, clip);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
  });
  if (Object.keys(shown.views).join() !== [...view.options].map((option) => option.value).join()) {
    const chosen = view.value;
    view.replaceChildren(...Object.entries(shown.views).map(([name, label]) => new Option(label, name, false, name === chosen)));
    if (view.value !== chosen) relist();
  }
  const { number, pages, total } = shown;
  const go = (text, label, page) =>
    button(text, label, () => ask({ action: "list", page }).then(() => root.scrollIntoView({ block: "nearest" })), {
      className: "vk-repeats",
      disabled: page === number || page < 1 || page > pages,
      hidden: pages === 1,
    });
  const amount = `${total.toLocaleString("en")} clip${total === 1 ? "" : "s"}`;
  const none = search.value || view.value !== "all" ? "No clip matches" : "No clips yet";
  pager.replaceChildren(
    go("«", "First page", 1),
    go("Previous", "Previous page", number - 1),
    make("span", {}, !total ? none : pages > 1 ? `Page ${number} of ${pages}, ${amount}` : amount),
    go("Next", "Next page", number + 1),
    go("»", "Last page", pages),
  );
  bulk.hidden = !total;
  showHistory();
  showPlayer();
}

search.oninput = view.onchange = relist;
new MutationObserver(() => {
  if (!shown.clips && !pending) restoreDrafts();
  ask({ action: "list" });
}).observe(signal, { childList: true });
