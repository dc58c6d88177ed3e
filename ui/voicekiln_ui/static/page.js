window.requestAnimationFrame = vkRequestFrame; // see early.js

// The address holds the open project and tab, so each browser tab has its own and a reload keeps them.
window.voicekiln = {
  project: "",
  tab: "",

  touchedAt: Date.now(),
  drawnAt: {},

  idle() {
    return Date.now() - this.touchedAt > 15000;
  },

  address(parts) {
    const url = new URL(location.href);
    for (const key of ["project", "tab", "new"]) {
      if (parts[key] && parts[key] !== "/") url.searchParams.set(key, parts[key]);
      else url.searchParams.delete(key);
    }
    return url;
  },

  start(project, tab) {
    this.started = true;
    this.remember(project, tab);
  },

  remember(project, tab) {
    if (!this.started || !tab) return;
    Object.assign(this, { project, tab });
    if (project) history.replaceState(null, "", this.address({ project, tab }));
    this.poll();
  },

  open(project) {
    if (project) this.load({ project });
  },

  inOwnWindow: () => matchMedia("(display-mode: standalone)").matches,

  // A script may close only a window that has no history, and Quit should close ours.
  load(parts) {
    location[this.inOwnWindow() ? "replace" : "assign"](this.address(parts));
  },

  show(tab) {
    const button = document.getElementById(`tab-${tab}-button`);
    button.click();
    button.focus(); // the button that led here is now hidden
  },

  // See poll.py. Each element keeps the stamp of what it shows, so one that Gradio has rebuilt is filled again.
  async poll() {
    this.wanted = true;
    if (this.polling || !this.started) return;
    this.polling = true;
    while (this.wanted && this.started) {
      this.wanted = false;
      try {
        await this.ask();
      } catch {
        if (this.started) this.warn("Voicekiln is not answering. A run goes on without it; start it again and this page carries on.");
      }
    }
    this.polling = false;
  },

  async ask() {
    const polled = ".vk-signal, .vk-live, .vk-plot";
    const byId = (selector, read) => Object.fromEntries([...document.querySelectorAll(selector)].map(e => [e.id, read(e)]));
    const question = {
      project: this.project,
      tab: this.tab,
      fields: byId(".vk-choice", element => element.querySelector("input")?.value ?? ""),
      stamps: document.hidden ? {} : byId(polled, element => element.dataset.stamp ?? ""),
      jobs: this.frame.work.map(work => work.job),
    };
    for (const id in this.drawnAt) if (this.idle() && Date.now() - this.drawnAt[id] < 30000) delete question.stamps[id];
    const options = { method: "POST", body: JSON.stringify(question), signal: AbortSignal.timeout(60000) };
    const response = await fetch("voicekiln/poll", options);
    if (response.status === 401) return this.warn("Voicekiln has restarted. Reload the page to log in again.");
    const { changes, frame } = await response.json();
    for (const [id, change] of Object.entries(changes)) this.apply(document.getElementById(id), change);
    this.frame.draw(frame, question);
    // Not at once, since the page that renamed or deleted it is about to leave.
    const isGone = question.project && !frame.voices.includes(question.project) && !Object.keys(frame.tabs).length;
    this.goneAt = isGone ? (this.goneAt ?? Date.now()) : null;
    const isStale = isGone && Date.now() - this.goneAt > 3000;
    this.warn(isStale ? `"${question.project}" has been renamed or deleted. Choose a voice from the list.` : "");
    // Gradio builds a tab's content only once it is opened, which may have been since the question.
    const unasked = element => !(element.id in question.stamps) && !element.dataset.stamp;
    if (!document.hidden && [...document.querySelectorAll(polled)].some(unasked)) this.wanted = true;
  },

  apply(element, { stamp, content, error }) {
    if (!element) return;
    element.dataset.stamp = stamp;
    if (element.matches(".vk-live")) this.fill(element, error ?? content);
    else if (element.matches(".vk-plot")) this.plot(element.id, content);
    else this.write(`#${element.id}`, stamp);
  },

  // To a hidden field, so that Gradio notices.
  write(selector, value) {
    const input = document.querySelector(`${selector} input`);
    input.value = value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  },

  // What the user has unfolded stays so, and keeps the keyboard's focus.
  fill(element, html) {
    const folds = () => [...element.querySelectorAll("details > summary")];
    const before = new Map(folds().map(fold => [fold.textContent, [fold.parentNode.open, fold === document.activeElement]]));
    element.innerHTML = html;
    for (const fold of folds()) {
      const [open, focused] = before.get(fold.textContent) ?? [];
      if (open) fold.parentNode.open = true;
      if (focused) fold.focus({ preventScroll: true });
    }
  },

  warn(text) {
    let banner = document.getElementById("vk-banner");
    if (!text) return banner?.remove();
    banner ??= document.body.appendChild(Object.assign(document.createElement("p"), { id: "vk-banner", role: "alert" }));
    banner.textContent = text;
  },

  // For what a click has brought into view. A plot that was hidden has missed the window's changes of size.
  catchUp() {
    this.poll();
    for (const plot of document.querySelectorAll(".vk-plot .js-plotly-plot")) {
      const drawnWidth = plot.querySelector(".main-svg")?.clientWidth;
      if (plot.offsetParent && Math.abs(drawnWidth - plot.clientWidth) > 1) window.Plotly.Plots.resize(plot);
    }
  },

  waitingPlots: {},

  // Gradio loads plotly and draws the blank plot some time after the first figure may have arrived.
  plot(id, json) {
    clearTimeout(this.waitingPlots[id]);
    if (!json) return;
    const element = document.querySelector(`#${id} .js-plotly-plot`);
    if (!element?.offsetParent || !element.layout || !window.Plotly) {
      this.waitingPlots[id] = setTimeout(() => this.plot(id, json), 300);
      return;
    }
    this.drawnAt[id] = Date.now();
    const { data, layout } = JSON.parse(json);
    const config = { responsive: true, displaylogo: false };
    window.Plotly.react(element, data, { ...layout, autosize: true }, config);
  },
};

// Drawing takes cores from a run on the same computer, so a page that nobody is touching keeps up more slowly.
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => (voicekiln.touchedAt = Date.now()), true);
addEventListener("click", () => setTimeout(() => voicekiln.catchUp(), 300), true);
document.addEventListener("visibilitychange", () => document.hidden || voicekiln.poll());
(function keepPolling() {
  // A hidden page asks only how its work is going, for the title and the notification.
  if (!document.hidden || voicekiln.frame?.work.length) voicekiln.poll();
  setTimeout(keepPolling, document.hidden ? 15000 : voicekiln.idle() ? 6000 : 2000);
})();
