// Spikes around the image and the adapter.

import { fixed, sum } from "./format.js";
import { colourOf, theme } from "./theme.js";

/** @typedef {import("./panel.js").Figure} Figure */

const FROM_IMAGE = "Time from image onset (ms)";
const NONE_YET = "No valid presentation yet.";

/** @param {import("./panel.js").Panel} panel @param {Curves} psth @param {string} xLabel @param {Point} [counted] */
function drawRates(panel, { span_ms, bin_ms, curves }, xLabel, counted) {
  panel.legend(curves.map(({ condition, n, tau_ms }) => [`${condition} ${tau_ms ? `τ ${fixed(tau_ms / 1e3, 1, " s")}` : n}`, colourOf(condition)]));
  const top = Math.max(1, ...curves.flatMap(({ rates_hz }) => rates_hz));
  const plot = panel.plot({ x: span_ms, y: [0, top * 1.08], xLabel, yLabel: "Rate (spikes/s)" });
  if (counted) plot.shade(counted, "counted");
  plot.upright(0, { colour: theme.muted, dashed: true });
  for (const { condition, rates_hz } of curves) {
    plot.line(rates_hz.map((hz, bin) => [span_ms[0] + (bin + 0.5) * bin_ms, hz]), { colour: colourOf(condition), width: 2 });
  }
}

/** @type {Figure} */
export const population = {
  title: "Population response",
  needs: ["population"],
  draw(panel, { population: { image }, session }) {
    if (!image.curves.length) return panel.blank(NONE_YET);
    drawRates(panel, image, FROM_IMAGE, session.window_ms);
  },
};

/** @type {Figure} */
export const adapter = {
  title: "During the adapter",
  needs: ["population"],
  draw(panel, { population: { adapter } }) {
    if (!adapter.curves.length) return panel.blank("No adapter yet.");
    drawRates(panel, adapter, "Time from adapter onset (ms)");
  },
};

/** @type {Figure} */
export const psth = {
  title: "PSTH",
  needs: ["raster", "channel"],
  draw(panel, { raster, channel, session }) {
    if (raster?.channel !== channel || !raster.psth.curves.length) return panel.blank(NONE_YET);
    panel.heading.textContent = `PSTH of ${channel}`;
    drawRates(panel, raster.psth, FROM_IMAGE, session.window_ms);
  },
};

/** @type {Figure} */
export const raster = {
  title: "Raster",
  needs: ["raster", "channel"],
  draw(panel, { raster, channel, session }) {
    if (raster?.channel !== channel || !raster.psth.curves.length) return panel.blank(NONE_YET);
    panel.heading.textContent = `Raster of ${channel}`;
    panel.legend(raster.groups.map(({ condition }) => [condition, colourOf(condition)]));
    const rows = sum(raster.groups.map(({ rows_ms }) => rows_ms.length + 1));
    const plot = panel.plot({ x: raster.psth.span_ms, y: [rows, 0], bareY: true, xLabel: FROM_IMAGE, yLabel: "Latest presentations" });
    plot.shade(session.window_ms, "");
    plot.upright(0, { colour: theme.muted, dashed: true });
    let first = 0.5;
    for (const { condition, rows_ms } of raster.groups) {
      /** @type {(Point | null)[]} */
      const strokes = [];
      rows_ms.forEach((row, index) => row.forEach((ms) => strokes.push([ms, first + index], [ms, first + index + 1], null)));
      plot.line(strokes, { colour: colourOf(condition), width: 1.5 });
      first += rows_ms.length + 1;
    }
  },
};
