// Runs once as editor.html's `js_on_load`, where Gradio provides `element` and `server`.
// Users' words go through `textContent` and `value`, or come escaped from editor.py, so they cannot become markup.
const root = element.querySelector(".vk-clips");
const [toolbar, status, list, pager, bulk, template] = root.children;
const [search, view, undo, redo] = toolbar.children;
const problem = Object.assign(document.createElement("p"), { className: "vk-text error", role: "alert" });
const player = new Audio();
let playing = null; // the id of the clip in the player
let shown = { number: 1 }; // the last answer
let pending = 0;
let inTurn = Promise.resolve();

const position = (id) => (playing === id && !player.ended ? player.currentTime : 0);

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

function keepText(row, id) {
  const box = Object.assign(row.querySelector("textarea"), { saved: "" });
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
}

function fill(row, clip) {
  row.classList.toggle("excluded", !clip.included);
  row.querySelector("small").textContent = clip.caption;
  row.querySelector("[type=checkbox]").checked = clip.included;
  row.querySelector("[type=range]").max = clip.seconds;
  if (row.clip?.notes !== clip.notes) row.querySelector(".vk-notes").innerHTML = clip.notes;
  const box = row.querySelector("textarea");
  if (box.value === box.saved && box.value !== (clip.text ?? "")) box.value = clip.text ?? "";
  box.saved = clip.text ?? "";
  row.clip = clip;
  row.inert = false;
}

function newRow({ id, name }) {
  const row = document.importNode(template.content.firstElementChild, true);
  for (const each of row.querySelectorAll("[aria-label]")) each.ariaLabel = each.ariaLabel.replace("NAME", () => name);
  for (const each of row.querySelectorAll("button")) each.title = each.ariaLabel;
  row.querySelector("[type=range]").oninput = ({ target }) => play(row.clip, target.valueAsNumber);
  row.querySelector("[type=checkbox]").onchange = ({ target }) => ask({ action: "use", clip: id, value: target.checked }, row);
  keepText(row, id);
  return row;
}

root.onclick = ({ target }) => {
  const { action } = target.dataset;
  const row = target.closest(".vk-clip");
  if (!action) return;
  if (action === "undo") return undoLast();
  if (action === "play") return row.clip.url && play(row.clip);
  // Until the list is drawn again, the clips that this takes away cannot be acted on.
  if (target.closest(".vk-actions")) row.inert = true;
  if (action === "merge" && row.nextSibling) row.nextSibling.inert = true;
  if (action === "split") player.pause();
  ask({ action, clip: row?.clip.id, value: action === "split" ? position(row.clip.id) : target.value }, row);
};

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
  pager.hidden = false;
  pager.querySelector("span").textContent = shown.place;
  [1, number - 1, number + 1, pages].forEach((page, place) =>
    Object.assign(pager.querySelectorAll("button")[place], {
      onclick: () => ask({ action: "list", page }).then(() => root.scrollIntoView({ block: "nearest" })),
      disabled: page === number || page < 1 || page > pages,
      hidden: pages === 1,
    }),
  );
  bulk.hidden = !total;
  showHistory();
  showPlayer();
}

search.oninput = view.onchange = relist;
new MutationObserver(() => {
  if (!shown.clips && !pending) restoreDrafts();
  ask({ action: "list" });
}).observe(element.querySelector(".vk-live"), { childList: true });
