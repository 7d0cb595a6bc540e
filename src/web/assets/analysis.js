// The figures that only the full analysis has.

import { AXES, mainAxis } from "./decoding.js";
import { el, key, table } from "./dom.js";
import { contrastName, degrees, fixed, probability } from "./format.js";
import { extent } from "./plot.js";
import { colourOf, colourOfContrast, theme } from "./theme.js";

/** @typedef {import("./panel.js").Figure} Figure */
/** @typedef {{label: string, colour: string, rows: [number, Maybe, Maybe?][]}} Curve each row is an x, a mean and its spread */

/** @param {string} title @param {string} xLabel @param {string} yLabel @param {Curve[]} curves @returns {Figure} */
function curvesFigure(title, xLabel, yLabel, curves) {
  const defined = curves.map(({ rows }) => rows.flatMap(([x, mean, spread]) => (mean === null ? [] : [{ x, mean, spread: spread ?? 0 }])));
  const all = defined.flat();
  return {
    title,
    needs: [],
    draw(panel) {
      if (!all.length) return panel.blank("There are too few data for this.");
      panel.legend(curves.map(({ label, colour }) => [label, colour]));
      const y = extent([0, ...all.flatMap(({ mean, spread }) => [mean - spread, mean + spread])]);
      const plot = panel.plot({ x: extent(all.map(({ x }) => x), 0.04), y, xLabel, yLabel });
      plot.level(0, { colour: theme.muted });
      curves.forEach(({ colour }, index) => {
        plot.band(defined[index].map(({ x, mean, spread }) => [x, mean - spread, mean + spread]), { colour, alpha: 0.15 });
        plot.series(defined[index].map(({ x, mean }) => [x, mean]), colour);
      });
    },
  };
}

/** @param {string} title @param {string[]} head @param {import("./dom.js").Child[][]} rows @returns {Figure} */
function tableFigure(title, head, rows, remark = "") {
  const draw = (/** @type {import("./panel.js").Panel} */ panel) => {
    if (!rows.length) return panel.blank("There are too few data for this.");
    panel.show(table(head, rows), ...(remark ? [el("p", "remark", remark)] : []));
  };
  return { title, needs: [], draw };
}

/** @param {Analysis} analysis */
export function analysisFigures(analysis) {
  const { site_curve, shifts, prediction_reliability: { frozen, refit } } = analysis;
  const main = mainAxis(analysis);
  const shiftLabel = `Shift in decoded ${main} (°)`;
  /** @param {(axis: Axis) => Curve["rows"]} rows */
  const byAxis = (rows) => AXES.map((axis) => ({ label: axis, colour: theme[axis], rows: rows(axis) }));
  /** @param {(name: string) => Curve["rows"]} rows */
  const byContrast = (rows) => Object.keys(shifts).map((name) => ({ label: contrastName(name), colour: colourOfContrast(name), rows: rows(name) }));
  /** @param {string} name */
  const condition = (name) => key(name, colourOf(name));

  return {
    skill: tableFigure(
      `Decoder: ${analysis.sites_kept} of ${analysis.sites.length} sites, ${analysis.normalisation} normalisation`,
      ["Axis", "r", "Corrected r", "p", "Gain", "Refit reliability", ...Object.keys(frozen).map((name) => `Reliability, ${name}`)],
      AXES.map((axis) => {
        const { r, r_corrected, p } = analysis.accuracy[axis];
        return [axis, fixed(r), fixed(r_corrected), probability(p), fixed(analysis.gain[axis]), fixed(refit[axis]), ...Object.values(frozen).map((both) => fixed(both[axis]))];
      }),
      `Trained on ${analysis.trained_on.presentations} baseline presentations of ${analysis.trained_on.images} images, from ${analysis.trained_on.days.join(", ")}.`,
    ),
    tests: tableFigure(
      "Tests across images, as published",
      ["Contrast", "Axis", "Images", "Mean", "SD", "t", "p of t", "p of Shapiro–Wilk", "p of Wilcoxon"],
      Object.entries(shifts).flatMap(([name, contrast]) =>
        AXES.flatMap((axis) => {
          const { tests } = contrast[axis];
          if (!tests) return [];
          return [[contrastName(name), axis, `${contrast.images}`, degrees(tests.mean), fixed(tests.sd, 2, "°"), fixed(tests.t), ...[tests.t_p, tests.shapiro_p, tests.wilcoxon_p].map(probability)]];
        }),
      ),
      "These tests cannot see drift, which moves all images together, and hold for one look only. The conclusion rests on the intervals.",
    ),
    sitesAccuracy: curvesFigure("Accuracy by number of sites", "Sites", "Held-out r ± SD", byAxis((axis) => site_curve.map(({ sites, accuracy }) => [sites, accuracy[axis].mean, accuracy[axis].sd]))),
    sitesShift: curvesFigure("Shift by number of sites, ± SD", "Sites", shiftLabel, byContrast((name) => site_curve.map(({ sites, shifts }) => [sites, shifts[name]?.[main].mean ?? null, shifts[name]?.[main].sd]))),
    geometry: tableFigure(
      "Against the baseline",
      ["Adapter", "Median site stability", "CKA (ceiling)", "Debiased CKA (ceiling)", "Population τ", "Median site τ"],
      Object.entries(analysis.geometry).map(([name, geometry]) => [
        condition(name),
        fixed(geometry.median_site_stability),
        `${fixed(geometry.cka)} (${fixed(geometry.cka_ceiling)})`,
        `${fixed(geometry.cka_debiased)} (${fixed(geometry.cka_debiased_ceiling)})`,
        fixed(analysis.decay[name]?.population.tau_ms, 0, " ms"),
        fixed(analysis.decay[name]?.median_tau_ms, 0, " ms"),
      ]),
    ),
    tolerance: tableFigure(
      "Tolerance of the representation",
      ["States", "Raw", "Reliability", "Corrected"],
      Object.values(analysis.tolerance).flatMap(({ pairs }) =>
        Object.entries(pairs).map(([name, { raw, reliability, corrected }]) => [name.replace("-", " and "), fixed(raw), fixed(reliability), fixed(corrected)]),
      ),
    ),
  };
}
