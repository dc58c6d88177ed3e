// The address holds the open project and tab, so each browser tab has its own and a reload keeps them.
window.voicekiln = {
  address(project, tab) {
    const url = new URL(location.href);
    for (const [key, value] of Object.entries({ project, tab })) {
      if (value && value !== "/") url.searchParams.set(key, value);
      else url.searchParams.delete(key);
    }
    return url;
  },

  remember(project, tab) {
    history.replaceState(null, "", this.address(project, tab));
  },

  open(project) {
    if (project) location.assign(this.address(project, null));
  },

  waitingPlots: {},

  // Gradio loads plotly and draws the blank plot some time after the first figure may have arrived.
  plot(id, json, height) {
    clearTimeout(this.waitingPlots[id]);
    if (!json) return;
    const element = document.querySelector(`#${id} .js-plotly-plot`);
    if (!element?.offsetParent || !window.Plotly) {
      this.waitingPlots[id] = setTimeout(() => this.plot(id, json, height), 300);
      return;
    }
    const { data, layout } = JSON.parse(json);
    const ink = getComputedStyle(element).getPropertyValue("--body-text-color");
    const config = { responsive: true, displaylogo: false };
    window.Plotly.react(element, data, { ...layout, height, font: { color: ink } }, config);
  },
};
