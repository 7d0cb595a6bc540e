// Colours for the canvases, from the style sheet. They stay apart under colour blindness.

const style = getComputedStyle(document.documentElement);
/** @param {string} name */
const read = (name) => style.getPropertyValue(`--${name}`).trim();

export const theme = {
  font: read("font"),
  panel: read("panel"),
  text: read("text"),
  muted: read("muted"),
  grid: read("grid"),
  good: read("good"),
  warning: read("warning"),
  alarm: read("alarm"),
  x: read("teal"),
  y: read("purple"),
};

const spare = ["teal", "purple", "yellow", "rust"].map(read);
const conditions = new Map([
  ["baseline", read("grey")],
  ["left", read("blue")],
  ["right", read("orange")],
]);

/** @param {string} condition */
export function colourOf(condition) {
  const colour = conditions.get(condition) ?? spare[(conditions.size - 3) % spare.length];
  conditions.set(condition, colour);
  return colour;
}

/** An adapter against the baseline has the adapter's colour. @param {string} name */
export function colourOfContrast(name) {
  return name.endsWith("-baseline") ? colourOf(name.slice(0, -"-baseline".length)) : theme.text;
}

/** From dark blue to yellow, rising steadily in lightness. */
const HEAT = [[30, 34, 84], [46, 90, 146], [36, 146, 146], [110, 198, 106], [250, 232, 66]];

/** @param {number} share from 0 to 1 */
export function heat(share) {
  const at = Math.min(Math.max(share, 0), 0.9999) * (HEAT.length - 1);
  const [low, high] = HEAT.slice(Math.floor(at));
  return `rgb(${low.map((part, index) => Math.round(part + (high[index] - part) * (at % 1))).join()})`;
}
