// Axes and marks on a canvas.

import { fixed } from "./format.js";
import { theme } from "./theme.js";

/** @typedef {{colour: string, width?: number, alpha?: number, dashed?: boolean}} Pen */
/** @typedef {{x: Point, y: Point, xLabel: string, yLabel: string, equal?: boolean, logX?: boolean, bareY?: boolean}} Frame */

/** Clears a canvas and fits it to its box. Drawing is then in CSS pixels. @param {HTMLCanvasElement} canvas */
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const scale = Math.max(devicePixelRatio, Number(document.body.dataset.sharpness ?? 1));
  const [columns, rows] = [Math.round(width * scale), Math.round(height * scale)];
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(scale, scale);
  const em = parseFloat(getComputedStyle(canvas).fontSize);
  Object.assign(context, { font: `${em}px ${theme.font}`, lineJoin: "round", textBaseline: "middle" });
  return { context, width, height, em };
}

/** A range that holds the values, with some room. @param {number[]} values @returns {Point} */
export function extent(values, room = 0.08) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  if (!(low < high)) return values.length ? [low - 1, low + 1] : [0, 1];
  return [low - (high - low) * room, high + (high - low) * room];
}

/** The first of 1, 2, 5, 10… that is at least `value`. @param {number} value */
export function roundUp(value) {
  const decade = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 5].find((step) => step * decade >= value) ?? 10) * decade;
}

/** @param {Point} range @param {number} most @returns {[number, string][]} */
function ticks([low, high], most) {
  const step = roundUp((high - low) / Math.max(most, 4));
  const first = Math.ceil(low / step);
  const decimals = Math.min(Math.max(0, -Math.floor(Math.log10(step))), 6);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
  return values.map((value) => [value, fixed(value, decimals)]);
}

/** @param {Point} range @returns {[number, string][]} */
function decades([low, high]) {
  const values = [1, 10, 100, 1e3, 1e4].filter((value) => value >= low && value <= high);
  return values.map((value) => [value, value < 1e3 ? `${value}` : `${value / 1e3}k`]);
}

/** @param {Point} range @param {number} length @returns {Point} */
function widen([low, high], length) {
  return [(low + high - length) / 2, (low + high + length) / 2];
}

export class Plot {
  /** Draws the axes, and clips what follows to them. @param {HTMLCanvasElement} canvas @param {Frame} frame */
  constructor(canvas, frame) {
    const { context, width, height, em } = surface(canvas);
    this.context = context;
    this.em = em;
    this.left = em * (frame.bareY ? 2 : 4.3);
    this.top = em * 0.6;
    this.width = Math.max(width - this.left - em * 1.3, 1);
    this.height = Math.max(height - this.top - em * 3, 1);
    this.warp = frame.logX ? Math.log : (/** @type {number} */ value) => value;
    this.x = frame.x;
    this.y = frame.y;
    if (frame.equal) {
      const perPixel = Math.max((this.x[1] - this.x[0]) / this.width, (this.y[1] - this.y[0]) / this.height);
      this.x = widen(this.x, perPixel * this.width);
      this.y = widen(this.y, perPixel * this.height);
    }
    this.axes(frame);
    context.beginPath();
    context.rect(this.left, this.top, this.width, this.height);
    context.clip();
  }

  /** @param {Frame} frame */
  axes(frame) {
    const { context, em, left, top, width, height } = this;
    const across = frame.logX ? decades(this.x) : ticks(this.x, width / (em * 3.4));
    const up = frame.bareY ? [] : ticks(this.y, height / (em * (frame.equal ? 3.4 : 2.4)));
    across.forEach(([value]) => this.upright(value, { colour: theme.grid }));
    up.forEach(([value]) => this.level(value, { colour: theme.grid }));
    this.begin({ colour: theme.grid }).strokeRect(left, top, width, height);
    Object.assign(context, { fillStyle: theme.muted, textAlign: "center" });
    across.forEach(([value, label]) => context.fillText(label, this.at([value, 0])[0], top + height + em * 0.95));
    context.fillText(frame.xLabel, left + width / 2, top + height + em * 2.3, width + 2 * em);
    context.textAlign = "right";
    up.forEach(([value, label]) => context.fillText(label, left - em * 0.45, this.at([1, value])[1]));
    context.save();
    context.rotate(-Math.PI / 2);
    context.textAlign = "center";
    context.fillText(frame.yLabel, -top - height / 2, em * 0.7, height + em);
    context.restore();
  }

  /** In pixels. @param {Point} point @returns {Point} */
  at([x, y]) {
    const across = (this.warp(x) - this.warp(this.x[0])) / (this.warp(this.x[1]) - this.warp(this.x[0]));
    return [this.left + across * this.width, this.top + ((this.y[1] - y) / (this.y[1] - this.y[0])) * this.height];
  }

  /** @param {Pen} pen */
  begin({ colour, width = 1, alpha = 1, dashed = false }) {
    const { context } = this;
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: width, globalAlpha: alpha });
    context.setLineDash(dashed ? [4, 4] : []);
    context.beginPath();
    return context;
  }

  /** A `null` lifts the pen. @param {(Point | null)[]} points @param {Pen} pen */
  line(points, pen) {
    const context = this.begin(pen);
    points.forEach((point, index) => point && context[points[index - 1] ? "lineTo" : "moveTo"](...this.at(point)));
    context.stroke();
  }

  /** @param {Point[]} outline @param {Pen} pen */
  area(outline, pen) {
    const context = this.begin(pen);
    outline.forEach((point) => context.lineTo(...this.at(point)));
    context.fill();
  }

  /** @param {[number, number, number][]} rows each an x, a low and a high @param {Pen} pen */
  band(rows, pen) {
    /** @param {number} side @returns {Point[]} */
    const edge = (side) => rows.map((row) => [row[0], row[side]]);
    this.area([...edge(1), ...edge(2).reverse()], pen);
  }

  /** Marks a stretch of x. @param {Point} span @param {string} label */
  shade([from, to], label) {
    this.band([[from, ...this.y], [to, ...this.y]], { colour: theme.text, alpha: 0.08 });
    const [x] = this.at([(from + to) / 2, 0]);
    Object.assign(this.begin({ colour: theme.muted }), { textAlign: "center" }).fillText(label, x, this.top + this.height - this.em * 0.8);
  }

  /** @param {number} y @param {Pen} pen */
  level(y, pen) {
    this.line([[this.x[0], y], [this.x[1], y]], pen);
  }

  /** @param {number} x @param {Pen} pen */
  upright(x, pen) {
    this.line([[x, this.y[0]], [x, this.y[1]]], pen);
  }

  unity() {
    this.line(this.x.map((x) => [x, x]), { colour: theme.muted, dashed: true });
  }

  /** @param {Point[]} points @param {Pen} pen @param {"dot" | "ring" | "square" | "cross"} shape */
  marks(points, pen, shape = "dot", size = 0.26) {
    const context = this.begin(pen);
    const radius = size * this.em;
    for (const [x, y] of points.map((point) => this.at(point))) {
      if (shape === "square") {
        context.rect(x - radius * 0.9, y - radius * 0.9, 1.8 * radius, 1.8 * radius);
      } else if (shape === "cross") {
        for (const slope of [1, -1]) {
          context.moveTo(x - radius, y - slope * radius);
          context.lineTo(x + radius, y + slope * radius);
        }
      } else {
        context.moveTo(x + radius, y);
        context.arc(x, y, radius, 0, 2 * Math.PI);
      }
    }
    context[shape === "dot" || shape === "square" ? "fill" : "stroke"]();
  }

  /** @param {Point[]} points @param {string} colour */
  series(points, colour, dashed = false) {
    this.line(points, { colour, width: dashed ? 1.2 : 2, dashed });
    if (points.length < 40) this.marks(points, { colour }, dashed ? "ring" : "dot", 0.22);
  }

  /** @param {Point} from @param {Point} to @param {Pen} pen */
  arrow(from, to, pen) {
    this.line([from, to], pen);
    const [[x0, y0], [x, y]] = [this.at(from), this.at(to)];
    const angle = Math.atan2(y - y0, x - x0);
    const size = Math.min(this.em * 0.45, Math.hypot(x - x0, y - y0));
    const context = this.begin(pen);
    context.moveTo(x, y);
    for (const turn of [0.45, -0.45]) context.lineTo(x - size * Math.cos(angle + turn), y - size * Math.sin(angle + turn));
    context.fill();
  }
}
