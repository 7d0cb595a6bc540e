// The four questions of a recording day, each answered in a few words.

import { channelsOf } from "./arrays.js";
import { mainAxis } from "./decoding.js";
import { el, fill } from "./dom.js";
import { contrastName, degrees, duration, fixed, percent, plural, range, sum } from "./format.js";

/** @typedef {{tone: Tone, headline: string, detail: string, extra?: Node}} Answer */

/** Without a valid presentation for so long, the animal is not working. */
const IDLE_S = 30;
/** The share of recent trials in which a working animal holds fixation. */
const WORKING_SHARE = 0.6;
/** The confidence sequence is infinitely wide with fewer. */
const LEAST_PAIRS = 5;

/** @param {Model} model @returns {Answer} */
function rig(model) {
  const { session, status, alarms, sites } = model;
  const count = channelsOf(model).length;
  const detail = `${plural(count, "channel")}, ${sites.faults.filter(Boolean).length} flagged, ${sites.excluded.length} excluded.`;
  const levels = /** @type {const} */ (["alarm", "warning"]).map((level) => ({ level, standing: alarms.filter((alarm) => alarm.level === level) }));
  const worst = levels.find(({ standing }) => standing.length);
  if (worst) return { tone: worst.level, headline: plural(worst.standing.length, worst.level), detail: worst.standing[0].message };
  if (session.mode !== "live") {
    const headline = { finished: "Finished", stopped: "Stopped", unfinished: "Not finished" }[session.mode];
    const provisional = session.mode === "finished" ? "" : " Results are provisional.";
    return { tone: "idle", headline, detail: `${detail} ${plural(status.alarms_raised, "alarm")} raised.${provisional}` };
  }
  if (!status.health) return { tone: "idle", headline: "Starting", detail: "" };
  const { amplifier, task, gaze } = status.health;
  for (const [name, { state, silent_s }] of Object.entries({ voltage: amplifier, task, gaze })) {
    if (state === "silent") return { tone: "warning", headline: `No ${name} for ${duration(silent_s ?? 0)}`, detail };
    if (state === "waiting") return { tone: "idle", headline: `Waiting for ${name}`, detail: count ? detail : "Start the recording in RHX." };
  }
  if (task.state === "live" && !status.clock?.locked) return { tone: "idle", headline: "Locking sync", detail };
  return { tone: "good", headline: "All working", detail };
}

/** @param {Model} model @returns {Answer} */
function animal({ session, status: { tally, health } }) {
  const [valid, announced] = [sum(tally.conditions.map((row) => row.valid)), sum(tally.conditions.map((row) => row.announced))];
  if (!tally.held.length) return { tone: "idle", headline: "No trial yet", detail: "" };
  const held = tally.held.filter(Boolean).length;
  const extra = el("div", "trials", ...tally.held.map((isHeld) => el("i", isHeld ? "held" : "broken")));
  extra.title = `Fixation was held in ${held} of the last ${tally.held.length} trials`;
  const detail = `${valid} of ${announced} presentations valid.`;
  const share = percent(held, tally.held.length);
  if (session.mode !== "live") return { tone: "idle", headline: `${percent(valid, announced)} valid`, detail, extra };
  if (health?.task.state === "paused") return { tone: "idle", headline: "Task paused", detail, extra };
  if ((tally.idle_s ?? 0) > IDLE_S) return { tone: "warning", headline: `Nothing valid for ${duration(tally.idle_s ?? 0)}`, detail, extra };
  if (held < WORKING_SHARE * tally.held.length) return { tone: "warning", headline: `Holds only ${share}`, detail, extra };
  if (!valid) return { tone: "idle", headline: "Nothing valid yet", detail, extra };
  return { tone: "good", headline: session.gaze_source === "none" ? "Working" : `Working, holds ${share}`, detail, extra };
}

/** @param {Model} model @returns {Answer} */
export function effect({ shifts: { report }, decoder: { summary } }) {
  if (!summary) return { tone: "idle", headline: "No decoder yet", detail: "It is trained on the baseline blocks." };
  const main = report?.main_contrast;
  const judged = report && main ? report : summary;
  const axis = mainAxis(judged);
  const gain = `gain\u00a0${fixed(judged.gain[axis])}`;
  const skill = `Held-out r ${fixed(judged.accuracy[axis].r)} in ${axis}, ${gain}, ${plural(summary.sites_kept, "site")}.`;
  if (!judged.accuracy[axis].has_signal) return { tone: summary.frozen || report ? "warning" : "idle", headline: "No position signal", detail: `${skill} No shift can be read from it.` };
  if (!report || !main) return { tone: "idle", headline: "Position decodes", detail: `${skill} No adapter block yet.` };
  const { controlled, pairs, [axis]: { mean, interval } } = report.shifts[main];
  const name = `${contrastName(main)} in ${axis}`;
  if (!interval) return { tone: "idle", headline: `Too early: ${degrees(mean)}`, detail: `${name}, ${gain}. An interval needs n = ${LEAST_PAIRS}; so far n = ${pairs}.` };
  const detail = `${name}: ${range(interval)} at 95 %, n = ${pairs}, ${gain}.`;
  if (interval.low <= 0 && interval.high >= 0) return { tone: "idle", headline: `Not shown: ${degrees(interval.mean)}`, detail };
  if (!controlled) return { tone: "warning", headline: `${degrees(interval.mean)}, uncontrolled`, detail: `${detail} Drift could have caused it.` };
  return { tone: "good", headline: `Shift of ${degrees(interval.mean)}`, detail };
}

/** @param {Model} model @returns {Answer} */
function forecast({ advice, session, decoder: { summary }, shifts: { report }, status: { tally } }) {
  /** @param {number} blocks @param {Maybe} pace */
  const time = (blocks, pace) => (pace && session.mode === "live" ? `, about ${duration(pace * blocks)}` : "");
  const main = report?.main_contrast;
  const missing = report && main ? (LEAST_PAIRS - report.shifts[main].pairs) * (main.endsWith("-baseline") ? 1 : 2) : 0;
  if (missing > 0 && !advice?.interval) {
    const detail = `Until the first interval${time(missing, tally.adapter_block_s)}. A forecast follows.`;
    return { tone: "idle", headline: `At least ${plural(missing, "more block")}`, detail };
  }
  const forecast = advice?.interval ?? advice?.reliability;
  if (!advice || !forecast) return { tone: "idle", headline: "No forecast yet", detail: "It needs a few more blocks." };
  const { blocks_needed: needed, current, target } = forecast;
  const now = current === null ? "" : advice.interval ? ` Now ±${fixed(current, 2, "°")}.` : ` Now ${fixed(current)}.`;
  const detail = advice.text + (advice.interval && advice.reliability ? "" : now);
  if (needed === null) return { tone: "warning", headline: "Out of reach", detail };
  const short = summary && !summary.frozen && !report ? session.least_repetitions - summary.trained_on.repetitions : 0;
  if (short > needed) {
    const why = `The decoder needs ${session.least_repetitions} baseline repetitions to be frozen. Reliability is ${fixed(current)}.`;
    return { tone: "idle", headline: plural(short, "block") + time(short, tally.baseline_block_s), detail: why };
  }
  if (needed === 0) return { tone: "good", headline: advice.interval ? `Done: within ±${target}°` : "Baseline is enough", detail };
  const lasting = time(needed, advice.interval ? tally.adapter_block_s : tally.baseline_block_s);
  return { tone: "idle", headline: plural(needed, lasting ? "block" : "more block") + lasting, detail };
}

const QUESTIONS = /** @type {const} */ ([
  ["rig", "Is everything working?", rig],
  ["animal", "Is the animal working?", animal],
  ["effect", "Is there an effect?", effect],
  ["forecast", "How long to go on?", forecast],
]);

/** @param {HTMLElement} row @param {Model} model */
export function drawAnswers(row, model) {
  if (!row.children.length) row.append(...QUESTIONS.map(([id]) => Object.assign(el("section"), { id })));
  QUESTIONS.forEach(([, question, answer], index) => {
    const { tone, headline, detail, extra } = answer(model);
    const tile = /** @type {HTMLElement} */ (row.children[index]);
    Object.assign(tile, { className: `answer is-${tone}`, title: detail });
    fill(tile, el("h2", "", question), el("strong", `state ${tone}`, headline), el("p", "", detail), ...(extra ? [extra] : []));
  });
}
