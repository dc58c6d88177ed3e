// The address holds the open project and tab, so each browser tab has its own and a reload keeps them.
window.voicekiln = {
  firstTab: new URLSearchParams(location.search).get("tab") ?? "",
  project: "",
  tab: "",

  touchedAt: Date.now(),
  drawnAt: {},

  idle() {
    return Date.now() - this.touchedAt > 15000;
  },

  address(project, tab) {
    const url = new URL(location.href);
    for (const [key, value] of Object.entries({ project, tab })) {
      if (value && value !== "/") url.searchParams.set(key, value);
      else url.searchParams.delete(key);
    }
    return url;
  },

  remember(project, tab) {
    if (!project) return;
    Object.assign(this, { project, tab });
    history.replaceState(null, "", this.address(project, tab));
    this.poll();
  },

  open(project) {
    if (project) location.assign(this.address(project, null));
  },

  // See polling.py. Each element keeps the stamp of what it shows, so one that Gradio has rebuilt is filled again.
  async poll() {
    this.wanted = true;
    if (this.polling || !this.project || document.hidden) return;
    this.polling = true;
    while (this.wanted) {
      this.wanted = false;
      try {
        await this.ask();
      } catch {
        this.warn("Voicekiln is not answering. A run goes on without it; start it again and this page carries on.");
      }
    }
    this.polling = false;
  },

  async ask() {
    const byId = (selector, read) => Object.fromEntries([...document.querySelectorAll(selector)].map(e => [e.id, read(e)]));
    const question = {
      project: this.project,
      tab: this.tab,
      fields: byId(".vk-choice", element => element.querySelector("input")?.value ?? ""),
      stamps: byId(".vk-signal, .vk-live, .vk-plot", element => element.dataset.stamp ?? ""),
    };
    for (const id in this.drawnAt) if (this.idle() && Date.now() - this.drawnAt[id] < 30000) delete question.stamps[id];
    const options = { method: "POST", body: JSON.stringify(question), signal: AbortSignal.timeout(60000) };
    const response = await fetch("voicekiln/poll", options);
    if (response.status === 401) return this.warn("Voicekiln has restarted. Reload the page to log in again.");
    for (const [id, change] of Object.entries(await response.json())) this.apply(document.getElementById(id), change);
    this.warn("");
  },

  apply(element, { stamp, content, error }) {
    if (!element) return;
    element.dataset.stamp = stamp;
    if (element.matches(".vk-live")) element.innerHTML = error ?? content;
    else if (element.matches(".vk-plot")) this.plot(element.id, content);
    else {
      const input = element.querySelector("input");
      input.value = stamp;
      input.dispatchEvent(new Event("input", { bubbles: true }));
    }
  },

  warn(text) {
    let banner = document.getElementById("vk-banner");
    if (!text) return banner?.remove();
    banner ??= document.body.appendChild(Object.assign(document.createElement("p"), { id: "vk-banner", role: "alert" }));
    banner.textContent = text;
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
(function keepPolling() {
  voicekiln.poll();
  setTimeout(keepPolling, voicekiln.idle() ? 6000 : 2000);
})();
