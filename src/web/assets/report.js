// The report: the dashboard's figures on the full analysis, in one column.

import { analysisFigures } from "./analysis.js";
import { effect } from "./answers.js";
import { METRICS, drawArrays, flagged } from "./arrays.js";
import { accuracy, arrows, conditions, contrasts, growth, leftRight, shift } from "./decoding.js";
import { byId, el } from "./dom.js";
import { drift, gazeByCondition } from "./eye.js";
import { describe } from "./format.js";
import { Panel } from "./panel.js";
import { adapter, population } from "./responses.js";
import { health, log } from "./rig.js";

/** @typedef {import("./panel.js").Figure} Figure */

/** @type {ReportData} */
const { topics, analysis, no_analysis, settings, version } = JSON.parse(byId("data").textContent);
/** @type {Model} */
const model = { ...topics, channel: null, metric: "rate" };
if (analysis) {
  model.decoder.summary = { ...analysis, frozen: true };
  model.shifts.report = { ...analysis, images: analysis.positions, drift: analysis.drift[analysis.inputs[analysis.inputs.length - 1]] ?? null };
  model.advice = { reliability: null, interval: null, text: "", warnings: analysis.warnings };
}

/** @type {Panel[]} */
const panels = [];

/** @param {string} title @param {Record<string, Figure>} plots @param {Record<string, Figure>} tables */
function section(title, plots, tables = {}) {
  const own = Object.entries({ ...plots, ...tables }).map(([name, figure]) => new Panel(name, figure));
  own.slice(Object.keys(plots).length).forEach(({ element }) => element.classList.add("wide"));
  panels.push(...own);
  byId("sections").append(el("h2", "chapter", title), el("div", "figures", ...own.map(({ element }) => element)));
}

/** @param {string} metric @returns {Figure} */
function arraysBy(metric) {
  return { title: METRICS[metric].label + (metric === "rate" ? " in the last minute" : ""), needs: [], draw: (panel) => drawArrays(panel, model, metric) };
}

byId("about").textContent = describe(model.session) + (model.session.mode === "finished" ? "" : " · not finished");
if (analysis) {
  const { skill, tests, geometry, tolerance, sitesAccuracy, sitesShift } = analysisFigures(analysis);
  const { tone, headline } = effect(model);
  byId("verdict").append(el("strong", `state ${tone}`, headline), el("p", "", analysis.conclusion));
  section("Shift", { arrows, leftRight, shift: { ...shift, title: "As shown during the session" }, sitesShift }, { contrasts, tests });
  section("Decoder", { accuracy, growth: { ...growth, title: "As it grew during the session" }, sitesAccuracy, weight: arraysBy("weight") }, { skill });
  section("Population", { population, adapter, drive: arraysBy("drive"), reliability: arraysBy("reliability") }, { geometry, tolerance });
} else {
  byId("verdict").append(el("strong", "state warning", "No analysis"), el("p", "", no_analysis ?? ""));
  section("Population", { population, adapter });
}
section("Data quality", { rate: arraysBy("rate"), noise: arraysBy("noise"), drift, gazeByCondition }, { conditions, flagged, health });
model.log = model.log.filter(({ kind }) => kind !== "info").reverse();
if (model.log.length) section("Notes, actions and alarms", {}, { log });
byId("settings").textContent = settings;
byId("version").textContent = `Written by spikeloop ${version}.`;

const draw = () => panels.forEach((panel) => panel.figure.draw(panel, model, { choose() {}, act() {} }));
draw();
addEventListener("resize", draw);
