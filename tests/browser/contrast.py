"""WCAG's contrast ratio, computed for all the text that a page shows."""

LEAST_RATIO = 4.5

# Colours are mixed on a canvas, which understands every notation that CSS has.
MEASURE = """least => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (colour, alpha = 1) => {
    Object.assign(canvas, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
  };
  const luminance = () => {
    const linear = [...canvas.getImageData(0, 0, 1, 1).data].map(byte => byte / 255)
      .map(value => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2];
  };
  const ratio = (element, pseudo) => {
    const layers = [getComputedStyle(element, pseudo)];
    for (let at = pseudo ? element : element.parentElement; at; at = at.parentElement) {
      layers.unshift(getComputedStyle(at));
    }
    let opacity = 1;
    paint("white");
    for (const style of layers) paint(style.backgroundColor, (opacity *= style.opacity));
    const behind = luminance();
    paint(layers.at(-1)[element instanceof SVGElement ? "fill" : "color"], opacity);
    const pair = [behind + 0.05, luminance() + 0.05];
    return Math.max(...pair) / Math.min(...pair);
  };
  const faint = [];
  let measured = 0;
  for (const element of document.body.querySelectorAll("*")) {
    const box = element.getBoundingClientRect();
    const seen = element.checkVisibility({ opacityProperty: true, visibilityProperty: true }) && box.width > 1;
    if (!seen || element.closest(":disabled, .disabled, [inert], [aria-hidden=true], option")) continue;
    const typed = element.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])");
    const own = [...element.childNodes].filter(node => node.nodeType === Node.TEXT_NODE).map(node => node.data);
    const texts = [[null, typed ? element.value : own.join("")], ["::placeholder", element.placeholder]];
    for (const pseudo of ["::before", "::after"]) {
      texts.push([pseudo, getComputedStyle(element, pseudo).content.replace(/^none$|["\\/]/g, "")]);
    }
    for (const [pseudo, text] of texts.filter(([, text]) => text?.trim())) {
      const found = ratio(element, pseudo);
      measured++;
      if (found < least) faint.push(`${found.toFixed(2)} ${element.localName}.${element.classList}: ${text.trim()}`);
    }
  }
  return measured ? faint : ["There is no text to measure"];
}"""


def faint_text(page):
    """What is too faint, in dark or in light. Disabled controls are exempt, as in WCAG."""
    page.add_style_tag(content="* { transition: none !important; }")
    faint = []
    for scheme in ("dark", "light"):
        page.evaluate("dark => document.body.classList.toggle('dark', dark)", scheme == "dark")
        faint += [f"{scheme} {line}" for line in page.evaluate(MEASURE, LEAST_RATIO)]
    return faint
