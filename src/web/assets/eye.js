// Gaze against the windows, aborts and drift.

import { el, key, table } from "./dom.js";
import { degrees, fixed, timeOfDay, words } from "./format.js";
import { extent } from "./plot.js";
import { colourOf, theme } from "./theme.js";

/** @typedef {import("./panel.js").Figure} Figure */

const LABELS = { xLabel: "Gaze x (°)", yLabel: "Gaze y (°)", equal: true };

/** @param {Point} centre @param {number} radius @param {string} shape @returns {Point[]} */
function outline([x, y], radius, shape) {
  const [corners, reach] = shape === "square" ? [4, radius * Math.SQRT2] : [48, radius];
  const angles = Array.from({ length: corners + 1 }, (_, index) => (2 * Math.PI * (index + 0.5)) / corners);
  return angles.map((angle) => [x + reach * Math.cos(angle), y + reach * Math.sin(angle)]);
}

/** @type {Figure} */
export const gaze = {
  title: "Eye",
  needs: ["session", "gaze", "aborts", "fixation"],
  draw(panel, { session, gaze, aborts, fixation, status }) {
    const isLive = session.mode === "live";
    if (session.gaze_source === "none" && !fixation.drift.length) return panel.blank("No gaze source is set up.");
    const { acquire_deg, hold_deg, shape } = session.fixation;
    const [x, y] = gaze.centre_deg;
    const trails = isLive && status.health?.gaze.state !== "silent" ? gaze.trails_deg : [];
    const isSeen = trails.some((trail) => trail.at(-1));
    const isArmed = isLive && gaze.armed;
    panel.legend([["aborts", theme.alarm]], !isLive ? "" : !isSeen ? "eye not seen" : isArmed ? "must fixate" : "free to look");
    const reach = hold_deg * 1.5;
    const plot = panel.plot({ x: [x - reach, x + reach], y: [y - reach, y + reach], ...LABELS });
    const hold = outline(gaze.centre_deg, hold_deg, shape);
    const colour = isArmed ? theme.good : theme.muted;
    plot.area(hold, { colour, alpha: isArmed ? 0.12 : 0.05 });
    plot.line(hold, { colour, width: 1.5 });
    plot.line(outline(gaze.centre_deg, acquire_deg, shape), { colour, dashed: true });

    // What lies beyond the plot is shown at its edge.
    /** @param {number} value @param {Point} range */
    const clamp = (value, [low, high]) => Math.min(Math.max(value, low + reach * 0.06), high - reach * 0.06);
    /** @param {Point | null | undefined} point @returns {Point[]} */
    const inside = (point) => (point ? [[clamp(point[0], plot.x), clamp(point[1], plot.y)]] : []);
    plot.marks(aborts.flatMap(({ at_deg }) => inside(at_deg)), { colour: theme.alarm, width: 1.5 }, "cross");
    if (!isLive) plot.marks(fixation.drift.map(([, x, y]) => [x, y]), { colour: theme.text, alpha: 0.6 }, "dot", 0.15);
    trails.forEach((trail, eye) => {
      plot.line(trail, { colour: theme.text, alpha: 0.4 });
      plot.marks(inside(trail.at(-1)), { colour: theme.text, width: 2 }, eye ? "ring" : "dot", 0.4);
    });
  },
};

/** @type {Figure} */
export const aborts = {
  title: "Recent aborts",
  needs: ["aborts", "status"],
  draw(panel, { aborts, status }) {
    if (!aborts.length) return panel.blank("No trial has been aborted.");
    panel.legend([], status.tally.aborts.map(([reason, count]) => `${count} ${words(reason)}`).join(" · "));
    const rows = aborts.toReversed().map(({ unix_s, trial, reason, at_deg }) => [timeOfDay(unix_s), `${trial}`, words(reason), at_deg?.map(degrees).join(", ") ?? "–"]);
    panel.show(table(["Time", "Trial", "Reason", "Eye at"], rows));
  },
};

/** @type {Figure} */
export const drift = {
  title: "Gaze drift",
  needs: ["fixation"],
  draw(panel, { fixation: { drift }, session }) {
    if (!drift.length) return panel.blank("No gaze during a valid presentation.");
    panel.legend([["x", theme.x], ["y", theme.y], ["warning level", theme.warning]]);
    const limits = [-session.drift_warning_deg, session.drift_warning_deg];
    const plot = panel.plot({
      x: extent([0, 10, ...drift.map(([number]) => number)], 0.02),
      y: extent([...limits, ...drift.flatMap(([, x, y]) => [x, y])]),
      xLabel: "Presentation",
      yLabel: "Mean gaze (°)",
    });
    limits.forEach((limit) => plot.level(limit, { colour: theme.warning, dashed: true }));
    plot.series(drift.map(([number, x]) => [number, x]), theme.x);
    plot.series(drift.map(([number, , y]) => [number, y]), theme.y);
  },
};

/** @type {Figure} */
export const gazeByCondition = {
  title: "Gaze by condition",
  needs: ["fixation"],
  draw(panel, { fixation: { summary } }) {
    if (!summary.conditions.length) return panel.blank("No gaze during a valid presentation.");
    const rows = summary.conditions.map(({ condition, trials, mean_deg, standard_error_deg }) => [
      key(condition, colourOf(condition)),
      `${trials}`,
      ...[0, 1].map((axis) => `${degrees(mean_deg[axis])} ± ${fixed(standard_error_deg?.[axis])}`),
    ]);
    const verdict = summary.warning ? el("p", "warning", summary.warning) : el("p", "remark", "No difference in gaze has been found that could pass for a shift.");
    panel.show(table(["Condition", "Trials", "x ± SE", "y ± SE"], rows), ...(rows.length > 1 ? [verdict] : []));
  },
};

/** @type {Figure} */
export const calibration = {
  title: "Calibration",
  needs: ["fixation"],
  draw(panel, { fixation: { targets } }) {
    if (!targets.length) return panel.blank("spikeloop has fitted no calibration.");
    const worst = Math.max(...targets.map(({ used, error_deg }) => (used ? error_deg : 0)));
    panel.legend([["target", theme.muted], ["gaze", theme.x]], `worst ${fixed(worst, 2, "°")}`);
    const [x, y] = [0, 1].map((axis) => extent(targets.flatMap(({ target_deg, gaze_deg }) => [target_deg[axis], gaze_deg[axis]]), 0.15));
    const plot = panel.plot({ x, y, ...LABELS });
    plot.marks(targets.map(({ target_deg }) => target_deg), { colour: theme.muted }, "ring", 0.55);
    for (const { target_deg, gaze_deg, used } of targets) {
      plot.line([target_deg, gaze_deg], { colour: theme.muted });
      plot.marks([gaze_deg], { colour: used ? theme.x : theme.alarm }, used ? "dot" : "cross");
    }
  },
};
