// The chosen channel's voltage.

import { chosenIndex } from "./arrays.js";
import { fixed } from "./format.js";
import { extent } from "./plot.js";
import { theme } from "./theme.js";

/** @typedef {import("./panel.js").Figure} Figure */

/** @param {Model} model */
function whyBlank(model) {
  return model.session.mode === "live" ? "Waiting for voltage." : "Voltage is shown live; a session does not keep it.";
}

/** Whether a part of the model is about the chosen channel, now. @param {Model} model @param {{channel: string}} part */
function isCurrent(model, part) {
  return model.session.mode === "live" && part.channel === model.channel;
}

/** It follows the threshold, not the trace, so that the picture stands still. @param {Model} model @returns {Point} */
function voltageRange(model) {
  const { sites } = model;
  const index = chosenIndex(model);
  const reach = 10 * Math.ceil(Math.max(-4 * (sites.thresholds_uv[index] ?? 0), 12 * (sites.noise_uv[index] ?? 0), 20) / 10);
  return [-reach, 0.7 * reach];
}

/** @param {import("./plot.js").Plot} plot @param {Model} model */
function drawThreshold(plot, model) {
  const uv = model.sites.thresholds_uv[chosenIndex(model)];
  if (uv) plot.level(uv, { colour: theme.warning, dashed: true });
}

/** @type {Figure} */
export const trace = {
  title: "Trace",
  needs: ["session", "sites", "trace", "channel"],
  draw(panel, model) {
    const { trace, session } = model;
    panel.heading.textContent = `Trace of ${model.channel ?? "a channel"}`;
    if (!trace?.extremes_uv.length || !isCurrent(model, trace)) return panel.blank(whyBlank(model));
    const { band_hz, common_reference } = session.detector;
    const threshold = fixed(model.sites.thresholds_uv[chosenIndex(model)], 1, " µV");
    panel.legend([[`threshold ${threshold}`, theme.warning]], `${band_hz.join("–")} Hz${common_reference ? ", before the common reference" : ""}`);
    const plot = panel.plot({ x: [trace.start_ms, 0], y: voltageRange(model), xLabel: "Time (ms)", yLabel: "Voltage (µV)" });
    const context = plot.begin({ colour: theme.x });
    const columns = trace.extremes_uv.length / 2;
    const width = plot.width / columns;
    for (let column = 0; column < columns; column++) {
      const [low, high] = [0, 1].map((side) => plot.at([0, trace.extremes_uv[2 * column + side]])[1]);
      context.fillRect(plot.left + column * width, high - 0.5, Math.max(width, 1), low - high + 1);
    }
    drawThreshold(plot, model);
    plot.marks(trace.spikes_ms.map((ms) => [ms, plot.y[1] * 0.88]), { colour: theme.warning }, "dot", 0.17);
  },
};

/** @type {Figure} */
export const waveforms = {
  title: "Recent spikes",
  needs: ["session", "shapes", "channel"],
  draw(panel, model) {
    const { shapes } = model;
    if (!shapes || !isCurrent(model, shapes)) return panel.blank(whyBlank(model));
    const { waveform_ms: [from, to], waveforms_uv: all } = shapes;
    if (!all.length) return panel.blank("Waiting for spikes.");
    panel.legend([[`mean of ${all.length}`, theme.text]]);
    const plot = panel.plot({ x: [from, to], y: voltageRange(model), xLabel: "Time from crossing (ms)", yLabel: "Voltage (µV)" });
    /** @param {number[]} uv @returns {Point[]} */
    const points = (uv) => uv.map((value, index) => [from + ((to - from) * index) / (uv.length - 1), value]);
    all.forEach((uv) => plot.line(points(uv), { colour: theme.x, alpha: 0.35 }));
    plot.line(points(all[0].map((_, index) => all.reduce((mean, uv) => mean + uv[index] / all.length, 0))), { colour: theme.text, width: 2 });
    drawThreshold(plot, model);
  },
};

/** @type {Figure} */
export const spectrum = {
  title: "Raw spectrum",
  needs: ["session", "shapes", "channel"],
  draw(panel, model) {
    const { shapes } = model;
    if (!shapes?.spectrum_db.length || !isCurrent(model, shapes)) return panel.blank(whyBlank(model));
    const points = shapes.spectrum_db;
    const [low, high] = extent(points.map(([, db]) => db));
    const plot = panel.plot({
      x: extent(points.map(([hz]) => hz), 0),
      y: [10 * Math.floor(low / 10), 10 * Math.ceil(high / 10)],
      logX: true,
      xLabel: "Frequency (Hz)",
      yLabel: "dB re 1 µV²/Hz",
    });
    plot.shade(model.session.detector.band_hz, "spike band");
    plot.line(points, { colour: theme.x, width: 1.5 });
  },
};
