// Gradio never stops the stopwatch of its loading screen, which would keep the browser drawing 60 frames a second.
// The stopwatch keeps the function that it finds as it loads, so it gets a slow one. page.js puts the real one back.
const vkRequestFrame = window.requestAnimationFrame;
window.requestAnimationFrame = callback => setTimeout(callback, 1000);
