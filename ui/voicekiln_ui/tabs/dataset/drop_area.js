// Runs once as the drop area's `js_on_load`, where Gradio provides `element`, `upload` and `server`.
// Drops wait in line, and one that fails keeps its files. The page is left only when all have been handed over.
const area = element.querySelector(".vk-drop");
const state = area.querySelector(".vk-drop-state");
const chooser = area.querySelector("input");
const AT_ONCE = 4;
const waiting = [];
let failed = [];
let refusals = []; // sending these again would change nothing
let held = { files: [] }; // transcripts that came before any recording, and what the server said of them
let sending = false;
let created = "";

const make = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
const valueOf = (id) => document.querySelector(`#${id} input`)?.value ?? "";

async function filesIn(entry) {
  if (entry.isFile) return [{ name: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const reader = entry.createReader();
  const found = [];
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    for (const child of batch) if (!child.name.startsWith(".")) found.push(...(await filesIn(child)));
  }
  return found;
}

async function send(drop) {
  const files = (drop.files ??= await drop.list());
  const most = Number(area.dataset.mostBytes);
  if (!files.length) throw new Error("That folder is empty.");
  if (files.reduce((sum, { file }) => sum + file.size, 0) > most) {
    throw new Error(`A drop can hold ${most / 1e9} GB. Drop it in parts, or give its path under Import options.`);
  }
  const left = files.filter((each) => !each.path);
  const bar = make("progress", { max: files.length, value: files.length - left.length });
  state.replaceChildren(make("label", { className: "vk-bar" }, `Copying ${files.length} file${files.length > 1 ? "s" : ""}`, bar));
  const copy = async () => {
    for (let each; (each = left.pop()); bar.value++) each.path = (await upload(each.file)).path;
  };
  const copied = await Promise.allSettled(Array.from({ length: AT_ONCE }, copy));
  while (!voicekiln.started) await new Promise((wake) => setTimeout(wake, 100)); // it does not know its project yet
  const all = [...held.files.filter(({ name }) => !files.some((each) => each.name === name)), ...files];
  const message = {
    project: created || voicekiln.project,
    files: all.map(({ name, path }) => ({ name, path })),
    language: valueOf("dataset-language"),
    chosen: valueOf("dataset-language-chosen"),
    options: window.vkImportOptions ?? [],
  };
  const answer = copied.every((each) => each.status === "fulfilled") && (await server.answer(message).catch(() => null));
  if (!answer) throw new Error("The files could not be copied. Check that Voicekiln is running and that they can be opened.");
  if (answer.error) return refusals.push(answer.error);
  held = answer.waits ? { files: all, note: answer.waits } : { files: [] };
  if (answer.waits) return;
  if (answer.is_project) {
    voicekiln.frame.openDialog("unpack");
    return voicekiln.write("#dropped-zip", JSON.stringify({ path: files[0].path, at: Date.now() }));
  }
  created = answer.project;
  if (!voicekiln.project) voicekiln.write("#dataset-created", created);
  voicekiln.poll();
}

async function work() {
  if (sending) return;
  sending = true;
  refusals = [];
  while (waiting.length) {
    const drop = waiting.shift();
    await send(drop).catch((error) => failed.push(Object.assign(drop, { problem: error.message })));
  }
  sending = false;
  const problems = [...refusals, ...failed.map((drop) => drop.problem)];
  state.replaceChildren(...problems.map((problem) => make("p", { className: "vk-text error" }, problem)));
  if (held.note) state.append(make("p", { className: "vk-text warning" }, held.note));
  const settle = (again) => () => {
    if (again) waiting.push(...failed);
    failed = [];
    work();
  };
  if (failed.length) {
    state.append(make("button", { onclick: settle(true) }, "Try again"), make("button", { onclick: settle(false) }, "Cancel"));
  } else if (created && voicekiln.project && created !== voicekiln.project) {
    area.inert = true;
    state.append(`Opening ${created}…`);
    voicekiln.open(created);
  }
}

function take(list) {
  waiting.push({ list });
  work();
}

const plain = (files) => [...files].map((file) => ({ name: file.name, file }));
area.querySelector(".vk-choose").onclick = () => chooser.click();
chooser.onchange = () => {
  const files = plain(chooser.files);
  chooser.value = "";
  if (files.length) take(() => files);
};

// frame.js takes drops anywhere in the window, and may have one from before this tab was first opened.
function takeDrops() {
  for (const { entries, files } of voicekiln.frame.drops.splice(0)) {
    take(async () => (entries.some((entry) => entry.isDirectory) ? (await Promise.all(entries.map(filesIn))).flat() : plain(files)));
  }
}
addEventListener("vk-drop", takeDrops);
takeDrops();
addEventListener("beforeunload", (event) => (sending || failed.length) && event.preventDefault());
