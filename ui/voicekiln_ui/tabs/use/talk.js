// Runs once as Talk's `js_on_load`, where Gradio provides `element`.
const MOST_HISTORY = 30;
const field = element.querySelector("#talk-text");
const notice = element.querySelector("[role=alert]");
const past = element.querySelector(".talk-history");
const player = element.appendChild(new Audio()); // one for all, since a phone lets only a touched one play
const phraseSounds = new Map(); // promises, by `data-sound`
let speech = new AbortController();
let fetching = Promise.resolve(); // the voice works ahead of the player
let playing = Promise.resolve();
let sayLast = () => said()[0] && sayText(said()[0]);

const historyKey = () => `voicekiln-said:${voicekiln.project}`;
const said = () => JSON.parse(sessionStorage.getItem(historyKey()) ?? "[]");
const report = error => error.name === "AbortError" || (notice.textContent = error.message);

async function ask(wanted, signal) {
  const body = JSON.stringify({ project: voicekiln.project, ...wanted });
  const response = await fetch("voicekiln/talk", { method: "POST", body, signal }).catch(error => {
    throw signal?.aborted ? error : new Error("Voicekiln is not answering. Start it again, and press Repeat.");
  });
  if (!response.ok) throw new Error(await response.text());
  const warning = decodeURIComponent(response.headers.get("x-warning") ?? "");
  return { wav: await response.blob(), warning, more: response.headers.get("x-more") };
}

function enqueue(sound, signal) {
  playing = playing.then(() => play(sound, signal)).catch(report);
}

async function play(sound, signal) {
  const stopped = new Promise(resolve => signal.addEventListener("abort", resolve, { once: true }));
  if (signal.aborted) return;
  const { wav, warning } = await Promise.race([sound, stopped]);
  if (signal.aborted) return;
  if (warning) notice.textContent = warning;
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(wav);
  await player.play();
  await new Promise(resolve => (player.onpause = player.onerror = resolve));
}

// Each waits for what was asked for before it.
function inTurn(work) {
  const { signal } = speech;
  notice.textContent = "";
  fetching = fetching.then(() => work(signal)).catch(report);
}

function sayText(text) {
  sayLast = () => sayText(text);
  inTurn(async signal => {
    for (let part = 0, more = true; more; part++) {
      const sound = await ask({ text, part }, signal);
      enqueue(sound, signal);
      more = sound.more;
    }
  });
}

function soundOf({ phrase, sound }) {
  if (!phraseSounds.has(sound)) phraseSounds.set(sound, ask({ phrase: Number(phrase) }));
  return phraseSounds.get(sound);
}

function sayPhrase(phrase) {
  sayLast = () => sayPhrase(phrase);
  const again = () => phraseSounds.delete(phrase.sound) && soundOf(phrase);
  inTurn(signal => enqueue(soundOf(phrase).catch(again), signal));
}

function stop() {
  speech.abort();
  speech = new AbortController();
  player.pause();
}

function remember(texts) {
  sessionStorage.setItem(historyKey(), JSON.stringify([...new Set(texts)].slice(0, MOST_HISTORY)));
  const button = (name, value, textContent, ariaLabel) =>
    Object.assign(document.createElement("button"), { type: "button", name, value, textContent, ariaLabel });
  const rows = said().map(text => {
    const row = document.createElement("li");
    row.append(button("again", text, text, null), button("save", text, "Save", `Save as a phrase: ${text}`));
    return row;
  });
  past.querySelector("ul").replaceChildren(...rows);
  past.hidden = !rows.length;
}

const actions = {
  repeat: () => sayLast(),
  stop,
  again: sayText,
  save: text => ask({ text, save: true }).then(() => voicekiln.poll(), report),
  forget: () => (remember([]), (sayLast = () => {}), field.focus()),
};
element.addEventListener("click", event => {
  const button = event.target.closest("button");
  if (button?.dataset.phrase) sayPhrase({ ...button.dataset });
  else actions[button?.name]?.(button.value);
});
element.addEventListener("submit", event => {
  event.preventDefault();
  const text = field.value.trim();
  field.value = "";
  field.focus();
  if (text) sayText(text), remember([text, ...said()]);
});
element.addEventListener("keydown", event => {
  if (event.key === "Escape") stop();
  if (event.key === "ArrowUp" && event.target === field && !field.value) field.value = said()[0] ?? "";
});
// The voice is loaded while the first words are typed.
field.addEventListener("input", event => field.value === event.data && ask({}).catch(() => {}));

// One phrase at a time, and only while nothing else is being made, so that typed speech is not held up.
(async function fetchPhrases() {
  while (!voicekiln.project || !element.offsetParent) await new Promise(resolve => setTimeout(resolve, 200));
  if (past.hidden) remember(said());
  for (const { dataset } of element.querySelectorAll("[data-phrase]")) {
    if (!phraseSounds.has(dataset.sound)) await fetching.then(() => soundOf(dataset)).catch(() => {});
  }
  setTimeout(fetchPhrases, 500);
})();
