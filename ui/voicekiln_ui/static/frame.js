// The header, the tabs' states, the title, notifications and dialogs. See header.py. Users' words are set only as text.
voicekiln.frame = {
  work: [],
  drops: [], // for drop_area.js
  news: "", // what ended while the user was elsewhere

  draw({ voices, tabs, work, ended, in_use }, { project, tab }) {
    this.work = work;
    this.set(document.body.dataset, { project, drawn: tab });
    this.drawVoices(voices, project);
    this.set(this.byId("vk-in-use"), { textContent: in_use ?? "", hidden: !in_use });
    for (const name of ["dataset", "tokenize", "train", "listen", "use"]) {
      this.set(this.byId(`tab-${name}-button`)?.dataset, { state: tabs[name] ?? "" });
    }
    // A step that another follows is no reason to call the user back.
    const over = ended.filter(ending => !work.some(({ job }) => job[0] === ending.project));
    if (over.length && !document.hasFocus()) this.announce(over[0]);
    this.drawWork();
  },

  byId: id => document.getElementById(id),

  // Even an unchanged value would make the browser lay the page out again.
  set(target, values) {
    for (const [key, value] of Object.entries(values)) if (target && target[key] !== value) target[key] = value;
  },

  drawVoices(voices, project) {
    const list = this.byId("vk-voices");
    const stamp = JSON.stringify([voices, project]);
    if (!list || list.dataset.stamp === stamp) return;
    list.dataset.stamp = stamp;
    const options = voices.map(name => new Option(name, name, false, name === project));
    if (!voices.includes(project)) options.unshift(new Option(project || "New voice", "", false, true));
    list.replaceChildren(...options);
    list.hidden = !voices.length;
  },

  drawWork() {
    const [first] = this.work;
    const text = !first ? "" : first.job[0] === voicekiln.project ? first.text : `${first.job[0]}: ${first.text}`;
    this.set(this.byId("vk-work"), { textContent: text, hidden: !first });
    this.set(this.byId("vk-notify"), { hidden: !first || window.Notification?.permission !== "default" });
    this.set(document, { title: [text || this.news, voicekiln.project, "Voicekiln"].filter(Boolean).join(" · ") });
    this.set(this.byId("vk-stop-and-quit"), { hidden: !first });
    const jobs = this.work.map(({ job, text }) => `${job[0]}: ${text}`).join("\n");
    const goesOn = `${jobs}\n\nThis goes on after you quit, as long as the computer stays on. Start Voicekiln again to see it.`;
    this.set(this.byId("vk-quit-text"), { textContent: first ? goesOn : "Nothing is running, and your voices are saved." });
  },

  announce({ project, text }) {
    this.news = project === voicekiln.project ? text : `${project}: ${text}`;
    if (window.Notification?.permission !== "granted") return;
    try {
      // The tag, so that several open pages give one notification.
      new Notification(text, { body: project, icon: "favicon.ico", tag: project }).onclick = () => window.focus();
    } catch {
      // Phones allow it only to a service worker. The title still tells.
    }
  },

  goToWork() {
    const [{ job, tab }] = this.work;
    if (job[0] !== voicekiln.project) voicekiln.load({ project: job[0], tab });
    else if (tab) voicekiln.show(tab);
  },

  // Not a <dialog>: its content is Gradio's, and Gradio's messages must show above it.
  openDialog(name) {
    this.closeDialog();
    this.byId("vk-menu").hidePopover();
    const dialog = (this.dialog = this.byId(`vk-dialog-${name}`));
    Object.assign(dialog, { role: "dialog", ariaModal: "true", ariaLabel: dialog.querySelector("h2").textContent });
    dialog.dataset.open = "";
    for (const id of ["vk-header", "vk-tabs"]) this.byId(id).inert = true;
    const first = [...dialog.querySelectorAll("input, button:not([aria-label=Close])")].find(each => each.offsetParent);
    first?.focus();
    first?.select?.();
    dialog.querySelector(".vk-on-open")?.click();
  },

  closeDialog() {
    if (!this.dialog) return;
    delete this.dialog.dataset.open;
    this.dialog = null;
    for (const id of ["vk-header", "vk-tabs"]) this.byId(id).inert = false;
    this.byId("vk-menu-button").focus();
  },

  // A drop that no field caught goes to one in view that takes such files, or else to the Dataset tab.
  takeDrop({ files, items }) {
    const place = this.dialog ?? (voicekiln.tab === "dataset" ? null : this.byId(`tab-${voicekiln.tab}`));
    const takes = ({ accept }, { name, type }) =>
      accept
        ? accept.split(/[, ]+/).some(kind => name.toLowerCase().endsWith(kind) || type.startsWith(kind.replace("*", "")))
        : type ? !/^audio|^video|\/(x-)?zip/.test(type) : name.includes("."); // all but recordings and folders
    const field = [...(place?.querySelectorAll("input[type=file]") ?? [])].find(
      input => input.parentElement.offsetParent && files.length === 1 && takes(input, files[0]),
    );
    if (field) {
      field.files = files;
      return field.dispatchEvent(new Event("change", { bubbles: true }));
    }
    // Both lists are empty once the event has been handled.
    this.drops.push({ files: [...files], entries: [...items].map(item => item.webkitGetAsEntry()).filter(Boolean) });
    this.closeDialog();
    if (voicekiln.tab !== "dataset") voicekiln.show("dataset");
    scrollTo(0, 0);
    dispatchEvent(new Event("vk-drop"));
  },

  async quit(stop) {
    voicekiln.started = false;
    await fetch(`voicekiln/quit?stop=${stop}`, { method: "POST" }).catch(() => {}); // it may have ended already
    const work = !this.work.length ? "" : stop ? "Its work is being saved and stopped. " : "Its work goes on. ";
    const farewell = Object.assign(document.createElement("p"), { id: "vk-closed", role: "status" });
    farewell.textContent = `Voicekiln has quit. ${work}You can close this window.`;
    document.querySelector("gradio-app").style.display = "none";
    document.body.append(farewell);
    document.title = "Voicekiln";
    voicekiln.warn("");
    if (voicekiln.inOwnWindow()) window.close();
  },
};

addEventListener("click", ({ target }) => {
  const { frame } = voicekiln;
  const opener = target.closest?.("#vk-menu [data-dialog]");
  if (opener) frame.openDialog(opener.dataset.dialog);
  else if (target.closest?.(".vk-close")) frame.closeDialog();
  else if (target.id === "vk-new") voicekiln.load({ new: "1" });
  else if (target.id === "vk-work") frame.goToWork();
  else if (target.id === "vk-in-use") voicekiln.show("listen");
  else if (target.id === "vk-notify") Notification.requestPermission().then(() => frame.drawWork());
});
addEventListener("pointerdown", ({ target }) => target === voicekiln.frame.dialog && setTimeout(() => voicekiln.frame.closeDialog()));
addEventListener("keydown", ({ key }) => key === "Escape" && voicekiln.frame.closeDialog());
addEventListener("change", ({ target }) => target.id === "vk-voices" && voicekiln.open(target.value));
addEventListener("focus", () => {
  voicekiln.frame.news = "";
  if (voicekiln.started) voicekiln.frame.drawWork();
});

for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, event => {
    const isOurs = event.dataTransfer?.types.includes("Files") && !event.defaultPrevented;
    document.body.classList.toggle("vk-dragging", Boolean(isOurs) && kind === "dragover");
    if (!isOurs) return;
    event.preventDefault(); // or the browser would leave the page for the file
    if (kind === "drop") voicekiln.frame.takeDrop(event.dataTransfer);
  });
}

// A double click is one press. Its second half would act again, or on whatever the first has brought under the pointer.
addEventListener(
  "click",
  event => {
    const control = event.target.closest?.("button, a, [type=checkbox], label:has([type=checkbox])");
    if (event.detail < 2 || !control || control.matches(".vk-repeats")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  true,
);
