// Runs once for each group of the draft's controls, as its `js_on_load`, where Gradio provides `element` and `server`.
const RECIPE = "the-recipe";
const RETRY_MS = 2000;
const form = element.querySelector(".vk-draft");

// One queue for the whole page, so that edits are saved in the order in which they were made.
const draft = (window.vkDraft ??= {
  unsaved: [],
  saving: Promise.resolve(),

  saved() {
    this.saving = this.saving.catch(() => {}).then(() => this.send());
    return this.saving;
  },

  async send() {
    const edits = [...this.unsaved];
    if (!edits.length) return;
    const answer = await server.answer({ project: voicekiln.project, edits }).catch(() => null);
    document.body.classList.toggle("vk-draft-unsaved", !answer?.saved);
    if (!answer?.saved) throw new Error("The settings were not saved.");
    this.unsaved.splice(0, edits.length);
    voicekiln.poll();
  },

  keepSaving() {
    clearTimeout(this.retry);
    this.saved().catch(() => (this.retry = setTimeout(() => this.keepSaving(), RETRY_MS)));
  },
});

const named = name => [...form.elements].filter(control => control.name === name);
const isOneOfMany = control => control.type === "checkbox" && "many" in control.dataset;

function valueOf(control) {
  if (isOneOfMany(control)) return named(control.name).flatMap(box => (box.checked ? [box.value] : []));
  return control.type === "checkbox" ? control.checked : control.value;
}

function show(control, value) {
  if (control.type === "radio") control.checked = control.value === value;
  else if (control.type === "checkbox") control.checked = isOneOfMany(control) ? value.includes(control.value) : value;
  else if (control.value !== value) control.value = value;
  if (control.selectedIndex === -1) control.selectedIndex = control.length - 1; // "Another", in a list of suggestions
}

// Until another recipe's controls arrive, nothing can be typed into those of the last one.
function enableFor(recipe) {
  for (const set of document.querySelectorAll(".vk-draft fieldset[data-recipe]")) set.disabled = set.dataset.recipe !== recipe;
}

function edit(control) {
  const recipe = control.closest("[data-recipe]")?.dataset.recipe ?? "";
  const value = valueOf(control);
  draft.unsaved.push({ recipe, name: control.name, value });
  if (control.name === RECIPE) enableFor(value);
  if (control.type !== "button") for (const other of named(control.name)) if (other !== control) show(other, value);
  draft.keepSaving();
}

function fill() {
  const values = JSON.parse(element.querySelector(".vk-draft-values").textContent);
  const isUnsaved = name => draft.unsaved.some(edit => edit.name === name);
  if (!values[RECIPE] || isUnsaved(RECIPE)) return;
  enableFor(values[RECIPE]);
  for (const control of form.elements) {
    if (!control.name || control.type === "button" || isUnsaved(control.name)) continue;
    const holder = control.closest("[data-default]");
    holder?.classList.toggle("changed", control.name in values);
    if (control.type === "text" && control === document.activeElement && document.hasFocus()) continue;
    show(control, values[control.name] ?? JSON.parse(holder.dataset.default));
  }
  // What is chosen is never folded away.
  form.querySelector("details:has([type=radio]:checked)")?.setAttribute("open", "");
}

form.addEventListener("input", event => edit(event.target));
form.addEventListener("click", event => {
  const button = event.target.closest("button[name]");
  if (button) edit(button);
});
form.addEventListener("submit", event => event.preventDefault());
new MutationObserver(fill).observe(element, { childList: true, subtree: true });
