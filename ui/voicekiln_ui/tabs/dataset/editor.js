// Runs once as the table's `js_on_load`, where Gradio provides `element` and `trigger`.
// Users' words only ever go through `textContent` and `value`, so they cannot become markup.
const root = element.querySelector(".vk-clips");
const player = new Audio();
let playing = null; // the id of the clip in the player

const make = (tag, properties = {}, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
const ask = (action, clip, value = null) => trigger("input", { action, clip, value });
const button = (text, ariaLabel, onclick, more = {}) =>
  make("button", { type: "button", textContent: text, ariaLabel, title: ariaLabel, onclick, ...more });
const pausedAt = (id) => (playing === id && !player.ended ? player.currentTime : 0);

const list = make("div", { role: "list" });
const pager = make("nav", { ariaLabel: "Pages of clips" });
root.replaceChildren(list, pager);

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
    const at = pausedAt(row.clip.id);
    row.querySelector(".vk-play").textContent = playing === row.clip.id && !player.paused ? "❚❚" : "▶";
    row.querySelector("[type=range]").value = at;
    row.querySelector(".vk-split").textContent = at && player.paused ? `Split at ${at.toFixed(1)} s` : "Split";
  }
}
for (const event of ["play", "pause", "ended", "timeupdate"]) player.addEventListener(event, showPlayer);

function textBox(clip) {
  const box = make("textarea", { value: clip.text ?? "", rows: 1, ariaLabel: `Text of ${clip.name}`, placeholder: "No text yet" });
  box.saved = box.value;
  const save = () => {
    box.saved = box.value;
    ask("text", clip.id, box.value);
  };
  box.onchange = () => box.value !== box.saved && save();
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    save();
  };
  return box;
}

function notes(clip) {
  const lines = clip.flags.map((flag) => make("p", { className: "vk-flag", textContent: flag }));
  if (clip.spoken !== null) lines.unshift(make("p", { textContent: `Read as: ${clip.spoken || "(no words)"}` }));
  if (!clip.url) lines.push(make("p", { className: "vk-flag", textContent: "Its audio file is missing. Add the recording again." }));
  if (!clip.included) lines.push(make("p", { textContent: clip.reason ? `Excluded: ${clip.reason}.` : "Excluded." }));
  return lines;
}

function fill(row, clip) {
  const by = { whisper: "by Whisper", script: "from the script", user: "edited" }[clip.text_by];
  const about = [clip.name, `${clip.seconds.toFixed(1)} s`, clip.speaker, by].filter(Boolean).join(" · ");
  row.className = clip.included ? "vk-clip" : "vk-clip excluded";
  row.querySelector("small").textContent = about;
  row.querySelector("[type=checkbox]").checked = clip.included;
  row.querySelector("[type=range]").max = clip.seconds;
  row.querySelector(".vk-notes").replaceChildren(...notes(clip));
  const box = row.querySelector("textarea");
  const typing = box.value !== box.saved;
  if (!typing && (!row.clip || row.clip.text !== clip.text || document.activeElement !== box)) box.saved = box.value = clip.text ?? "";
  row.clip = clip;
}

function newRow(clip) {
  const row = make("div", { role: "listitem" });
  const seek = make("input", { type: "range", step: 0.01, value: 0, ariaLabel: `Position in ${clip.name}` });
  seek.oninput = () => play(row.clip, Number(seek.value));
  const use = make("input", { type: "checkbox", ariaLabel: `Use ${clip.name}` });
  use.onchange = () => ask("use", clip.id, use.checked);
  const split = () => ask("split", clip.id, player.paused ? pausedAt(clip.id) : 0);
  row.append(
    button("▶", `Play ${clip.name}`, () => row.clip.url && play(row.clip), { className: "vk-play" }),
    make("div", { className: "vk-about" }, make("small"), seek),
    make("div", { className: "vk-words" }, textBox(clip), make("div", { className: "vk-notes" })),
    make(
      "div",
      { className: "vk-actions" },
      button("Split", `Split ${clip.name} where it is paused, or at its longest pause`, split, { className: "vk-split" }),
      button("Merge ↓", `Merge ${clip.name} with the clip after it`, () => ask("merge", clip.id)),
      make("label", {}, use, "Use"),
    ),
  );
  return row;
}

function draw() {
  if (!window.vkClips) return;
  const page = JSON.parse(window.vkClips);
  const wanted = new Set(page.clips.map((clip) => clip.id));
  const rows = new Map();
  for (const row of [...list.children]) wanted.has(row.clip.id) ? rows.set(row.clip.id, row) : row.remove();
  if (!wanted.has(playing)) player.pause();
  page.clips.forEach((clip, place) => {
    const row = rows.get(clip.id) ?? newRow(clip);
    fill(row, clip);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
  });
  const go = (text, label, number) =>
    button(text, label, () => ask("page", null, number), { disabled: number === page.number || number < 1 || number > page.pages });
  const total = `${page.total.toLocaleString("en")} clip${page.total === 1 ? "" : "s"}`;
  pager.replaceChildren(
    go("«", "First page", 1),
    go("Previous", "Previous page", page.number - 1),
    make("span", { textContent: page.total ? `Page ${page.number} of ${page.pages}, ${total}` : "No clip matches" }),
    go("Next", "Next page", page.number + 1),
    go("»", "Last page", page.pages),
  );
  showPlayer();
}

addEventListener("vk-clips", draw);
draw();
