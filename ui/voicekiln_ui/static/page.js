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
};
