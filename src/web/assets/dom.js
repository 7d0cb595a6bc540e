// Building elements. Text only ever becomes text nodes, so nothing that a user typed is parsed.

/** @typedef {Node | string} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {Child[]} children
 */
export function el(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} label @param {() => void} pressed */
export function button(label, pressed) {
  const element = el("button", "", label);
  element.type = "button";
  element.addEventListener("click", pressed);
  return element;
}

/**
 * Leaves an element alone unless it would change, so that a click or a selection in it survives.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const next = el("div", "", ...children).childNodes;
  const own = element.childNodes;
  if (own.length !== next.length || [...next].some((node, index) => !node.isEqualNode(own[index]))) {
    element.replaceChildren(...next);
  }
}

/** @param {string[]} head @param {Child[][]} rows @param {string} [className] */
export function table(head, rows, className = "") {
  const header = el("thead", "", el("tr", "", ...head.map((title) => el("th", "", title))));
  const body = rows.map((row) => el("tr", "", ...row.map((cell) => el("td", "", cell))));
  return el("table", className, ...(head.length ? [header] : []), el("tbody", "", ...body));
}

/** A name beside its colour. @param {string} label @param {string} colour */
export function key(label, colour) {
  const swatch = el("i");
  swatch.style.background = colour;
  return el("span", "key", swatch, label);
}
