// A titled box that redraws itself when what it shows has changed.

import { el, fill, key } from "./dom.js";
import { Plot } from "./plot.js";

/**
 * @typedef {object} Figure
 * @property {string} title
 * @property {(keyof Model)[]} needs what it is drawn from
 * @property {(panel: Panel, model: Model, hands: Hands) => void} draw
 */

export class Panel {
  /** @param {string} name @param {Figure} figure */
  constructor(name, figure) {
    this.figure = figure;
    this.heading = el("h2", "", figure.title);
    this.aside = el("div", "aside");
    this.body = el("div", "body");
    this.canvas = el("canvas");
    this.canvas.role = "img";
    this.canvas.ariaLabel = figure.title;
    this.element = el("section", "panel", el("header", "", this.heading, this.aside), this.body);
    this.element.dataset.panel = name;
  }

  /** @param {import("./dom.js").Child[]} children */
  show(...children) {
    fill(this.body, ...children);
  }

  /** Says why there is nothing to draw. @param {string} why */
  blank(why) {
    this.legend([]);
    this.show(el("p", "blank", why));
  }

  /** @param {[string, string][]} entries each a label and its colour */
  legend(entries, remark = "") {
    fill(this.aside, ...entries.map(([label, colour]) => key(label, colour)), ...(remark ? [el("span", "", remark)] : []));
  }

  useCanvas() {
    if (this.canvas.parentNode !== this.body) this.body.replaceChildren(this.canvas);
    return this.canvas;
  }

  /** Call it after `legend`, which may take a line from the plot. @param {import("./plot.js").Frame} frame */
  plot(frame) {
    return new Plot(this.useCanvas(), frame);
  }
}
