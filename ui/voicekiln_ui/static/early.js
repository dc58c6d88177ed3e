// Gradio never stops the stopwatch of its loading screen, which keeps the browser drawing 60 frames a second for ever.
// Its stopwatches therefore tick once a second.
const vkRequestFrame = window.requestAnimationFrame.bind(window);
const VK_STOPWATCH = /^\(\)=>\{.{0,9}\(performance\.now\(\)-.{1,9}\)\/1e3\),/;
window.requestAnimationFrame = callback =>
  VK_STOPWATCH.test(callback) ? setTimeout(callback, 1000) : vkRequestFrame(callback);
