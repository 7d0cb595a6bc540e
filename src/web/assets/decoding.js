// The decoder, and how the adapters shift what it reads.

import { el, key, table } from "./dom.js";
import { contrastName, degrees, fixed, percent, range, words } from "./format.js";
import { extent } from "./plot.js";
import { colourOf, colourOfContrast, theme } from "./theme.js";

/** @typedef {import("./panel.js").Figure} Figure */

/** @type {Axis[]} */
export const AXES = ["x", "y"];
const NO_DECODER = "A decoder is trained once a baseline block has ended.";
const NO_SHIFT = "Shifts appear once an adapter block has ended.";

/** Conclusions are drawn on x, unless the images differ in y alone. @param {Skill} skill @returns {Axis} */
export function mainAxis({ gain }) {
  return gain.x === null && gain.y !== null ? "y" : "x";
}

/** @param {Positions[]} images */
function adaptersOf(images) {
  return [...new Set(images.flatMap(({ decoded_deg }) => Object.keys(decoded_deg)))].filter((name) => name !== "baseline").sort();
}

/** The images that were decoded in both conditions. @param {Positions[]} images @param {string} first @param {string} second */
function inBoth(images, first, second) {
  return images.map(({ decoded_deg }) => [decoded_deg[first], decoded_deg[second]]).filter(([a, b]) => a && b);
}

/** @type {Figure} */
export const accuracy = {
  title: "True against decoded",
  needs: ["decoder"],
  draw(panel, { decoder: { summary } }) {
    if (!summary?.images.length) return panel.blank(NO_DECODER);
    panel.legend(AXES.map((axis) => [`${axis}: r ${fixed(summary.accuracy[axis].r)}`, theme[axis]]));
    const span = extent(summary.images.flatMap(({ true_deg, decoded_deg }) => [...true_deg, ...decoded_deg]));
    const plot = panel.plot({ x: span, y: span, xLabel: "True position (°)", yLabel: "Decoded, held out (°)" });
    plot.unity();
    AXES.forEach((axis, index) => {
      const pen = { colour: theme[axis], alpha: 0.85 };
      plot.marks(summary.images.map(({ true_deg, decoded_deg }) => [true_deg[index], decoded_deg[index]]), pen, index ? "square" : "dot");
    });
  },
};

/** @type {Figure} */
export const growth = {
  title: "Accuracy and gain",
  needs: ["decoder"],
  draw(panel, { decoder: { growth } }) {
    if (!growth.length) return panel.blank(NO_DECODER);
    panel.legend([["x", theme.x], ["y", theme.y]], "r solid, gain dashed");
    /** @param {(skill: Skill) => Maybe} pick */
    const curve = (pick) => growth.flatMap((step) => (pick(step) === null ? [] : [/** @type {Point} */ ([step.repetitions, pick(step)])]));
    const curves = AXES.map((axis) => [curve((skill) => skill.accuracy[axis].r), curve((skill) => skill.gain[axis])]);
    const plot = panel.plot({
      x: [0, Math.max(5, ...growth.map(({ repetitions }) => repetitions * 1.05))],
      y: extent([0, 1, ...curves.flat(2).map(([, value]) => value)], 0.03),
      xLabel: "Baseline repetitions per image",
      yLabel: "Held-out r, and gain",
    });
    AXES.forEach((axis, index) => curves[index].forEach((points, dashed) => plot.series(points, theme[axis], Boolean(dashed))));
  },
};

/** @type {Figure} */
export const arrows = {
  title: "Each image's shift",
  needs: ["shifts", "decoder"],
  draw(panel, { shifts: { report }, decoder: { summary } }) {
    const images = report?.images.length ? report.images : (summary?.images.map((image) => ({ ...image, decoded_deg: { baseline: image.decoded_deg } })) ?? []);
    if (!images.length) return panel.blank(NO_DECODER);
    const adapters = adaptersOf(images);
    panel.legend(["baseline", ...adapters].map((name) => [name, colourOf(name)]));
    const [x, y] = [0, 1].map((axis) => extent(images.flatMap(({ decoded_deg }) => Object.values(decoded_deg).map((point) => point[axis])), 0.05));
    const plot = panel.plot({ x, y, xLabel: "Decoded x (°)", yLabel: "Decoded y (°)" });
    const alpha = images.length > 100 ? 0.4 : 0.9;
    for (const name of adapters) {
      inBoth(images, "baseline", name).forEach(([from, to]) => plot.arrow(from, to, { colour: colourOf(name), width: 1.2, alpha }));
    }
    plot.marks(inBoth(images, "baseline", "baseline").map(([point]) => point), { colour: colourOf("baseline") }, "dot", 0.19);
  },
};

/** @type {Figure} */
export const leftRight = {
  title: "Left against right",
  needs: ["shifts"],
  draw(panel, { shifts: { report } }) {
    if (!report?.images.length) return panel.blank(NO_SHIFT);
    const adapters = adaptersOf(report.images);
    const [first, second = "baseline"] = ["left", "right"].every((name) => adapters.includes(name)) ? ["left", "right"] : adapters;
    const axis = mainAxis(report);
    const index = AXES.indexOf(axis);
    const points = inBoth(report.images, second, first).map(([a, b]) => /** @type {Point} */ ([a[index], b[index]]));
    if (!points.length) return panel.blank(NO_SHIFT);
    panel.heading.textContent = `${first[0].toUpperCase()}${first.slice(1)} against ${second}`;
    panel.legend([], `${points.filter(([x, y]) => y > x).length} of ${points.length} above unity`);
    const span = extent(points.flat());
    const plot = panel.plot({ x: span, y: span, xLabel: `Decoded ${axis}, ${second} (°)`, yLabel: `Decoded ${axis}, ${first} (°)` });
    plot.unity();
    plot.marks(points, { colour: theme.text, alpha: 0.8 });
  },
};

/** @type {Figure} */
export const shift = {
  title: "Shift, block by block",
  needs: ["shifts"],
  draw(panel, { shifts: { report, history } }) {
    const main = report?.main_contrast;
    if (!report || !main) return panel.blank(NO_SHIFT);
    const axis = mainAxis(report);
    const names = [...Object.keys(report.shifts).filter((name) => name !== main), main];
    panel.legend(names.toReversed().map((name) => [contrastName(name), colourOfContrast(name)]));
    /** @param {string} name */
    const course = (name) => history.flatMap(({ block, shifts }) => (shifts[name] ? [{ block, ...shifts[name][axis] }] : []));
    const curves = names.map((name) => course(name).flatMap(({ block, mean, interval }) => (mean === null ? [] : [/** @type {Point} */ ([block, interval?.mean ?? mean])])));
    const bounds = course(main).flatMap(({ block, interval }) => (interval ? [/** @type {[number, number, number]} */ ([block, interval.low, interval.high])] : []));
    // The first intervals are very wide, and would flatten all the rest.
    const recent = bounds.slice(Math.floor(bounds.length / 2)).flatMap(([, low, high]) => [low, high]);
    const blocks = history.map(({ block }) => block);
    const plot = panel.plot({
      x: [blocks[0] - 0.5, Math.max(blocks[0] + 12, ...blocks) + 0.5],
      y: extent([-0.1, 0.1, ...recent, ...curves.flat().map(([, mean]) => mean)], 0.12),
      xLabel: bounds.length ? "Block (band: 95 % interval, valid at every look)" : "Block (an interval needs five pairs)",
      yLabel: `Shift in decoded ${axis} (°)`,
    });
    const colour = colourOfContrast(main);
    plot.band(bounds, { colour, alpha: 0.14 });
    bounds.slice(-1).forEach(([block, low, high]) => plot.line([[block, low], [block, high]], { colour, width: 2 }));
    plot.level(0, { colour: theme.muted, width: 1.5 });
    names.forEach((name, index) => plot.series(curves[index], colourOfContrast(name), name !== main));
  },
};

/** @type {Figure} */
export const contrasts = {
  title: "What may be concluded",
  needs: ["shifts", "advice", "decoder"],
  draw(panel, { shifts: { report }, advice, decoder: { summary } }) {
    if (!report) return panel.blank(NO_SHIFT);
    panel.legend([], summary ? `${summary.sites_kept} sites · gain x ${fixed(report.gain.x)}, y ${fixed(report.gain.y)}${summary.frozen ? "" : " · decoder not frozen"}` : "");
    const all = Object.entries(report.shifts);
    if (report.drift) all.push(["unadapted-stored", report.drift]);
    /** @param {string[][]} days */
    const sources = (days) => (days[0].length ? `, in ${[...new Set(days.map((side) => side.join(" + ")))].join(" against ")}` : "");
    const rows = all.map(([name, { x, y, pairs, label, days }]) => [
      el("b", "", contrastName(name)), degrees(x.mean), range(x.interval), degrees(y.mean), range(y.interval), `${pairs}`, Object.assign(el("span", "remark", label.replace(/ for drift.*/, "") + sources(days)), { title: label }),
    ]);
    panel.show(
      el("p", "conclusion", report.conclusion),
      table(["Contrast", "Δx", "95 % interval", "Δy", "95 % interval", "n", "Design"], rows),
      ...(advice?.warnings ?? []).map((warning) => el("p", "warning", warning)),
      el("p", "remark", "Shifts are in decoded degrees: a real displacement decodes as about the gain times itself. Intervals hold at every look, for this decoder, these images and this session. Drift can fake an uncontrolled contrast."),
    );
  },
};

/** @type {Figure} */
export const conditions = {
  title: "Rejections by condition",
  needs: ["status"],
  draw(panel, { status: { tally } }) {
    if (!tally.conditions.length) return panel.blank("No presentation yet.");
    const rows = tally.conditions.map(({ condition, announced, valid, rejected, threshold_uv }) => {
      const { artefact = 0, fixation = 0, ...rest } = rejected;
      const others = Object.entries(rest).filter(([, count]) => count).map(([kind, count]) => `${count} ${words(kind)}`);
      const [artefacts, breaks] = [artefact, fixation].map((count) => `${count} (${percent(count, announced)})`);
      return [key(condition, colourOf(condition)), `${announced}`, `${valid}`, breaks, artefacts, fixed(threshold_uv, 1, " µV"), el("span", "remark", others.join(", ") || "0")];
    });
    panel.show(table(["Condition", "Shown", "Valid", "Fixation", "Artefact", "Threshold", "Other"], rows));
  },
};

/** @type {Figure} */
export const latest = {
  title: "Latest presentations",
  needs: ["status"],
  draw(panel, { status: { tally } }) {
    if (!tally.recent.length) return panel.blank("No presentation yet.");
    const rows = tally.recent.map(({ id, stimulus, condition, rejection, true_deg, decoded_deg }) => [
      `${id + 1}`,
      stimulus,
      key(condition, colourOf(condition)),
      true_deg?.map(degrees).join(", ") ?? "–",
      rejection ? Object.assign(el("span", "warning", `rejected: ${words(rejection.kind)}`), { title: rejection.detail }) : (decoded_deg?.map(degrees).join(", ") ?? "–"),
    ]);
    panel.show(table(["No.", "Image", "Condition", "True x, y", "Decoded x, y"], rows));
  },
};
