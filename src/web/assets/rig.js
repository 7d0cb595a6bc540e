// The state of the rig, and the log.

import { el, fill, table } from "./dom.js";
import { duration, fixed, plural, sum, timeOfDay } from "./format.js";

/** @typedef {import("./panel.js").Figure} Figure */
/** @typedef {{name: string, tone: Tone, brief: string, detail?: string}} Reading */

/** @type {Record<Source["state"], Tone>} */
const TONES = { off: "idle", waiting: "warning", live: "good", paused: "idle", silent: "alarm" };

/** @param {string} name @param {Source} source @returns {Reading} */
function sourceReading(name, { state, silent_s }) {
  const brief = state === "silent" ? `silent for ${duration(silent_s ?? 0)}` : state;
  return { name, tone: TONES[state], brief, detail: silent_s === null ? "" : `last heard ${fixed(silent_s, 1, " s")} ago` };
}

/** @param {string} name @param {Latency | null} latency @returns {Reading[]} */
function latencyReading(name, latency) {
  if (!latency) return [];
  return [{ name, tone: "idle", brief: fixed(latency.p50_us / 1e3, 2, " ms"), detail: `median; 99 % within ${fixed(latency.p99_us / 1e3, 2, " ms")}` }];
}

/** @param {ClockFit | null} clock @returns {Reading} */
function syncReading(clock) {
  if (!clock?.locked) return { name: "Sync", tone: clock ? "warning" : "idle", brief: "not locked" };
  const { residual_ms, matched, lost, extra, drift_ppm, photodiode_lag_ms } = clock;
  const light = photodiode_lag_ms === null ? "" : `, light after ${fixed(photodiode_lag_ms, 1, " ms")}`;
  const detail = `${matched} pulses matched, ${lost} lost, ${extra} extra, drift ${fixed(drift_ppm, 0, " ppm")}${light}`;
  return { name: "Sync", tone: "good", brief: `locked ± ${fixed(residual_ms, 2, " ms")}`, detail };
}

/** @param {Model} model @returns {Reading[]} */
function readings({ status, session, alarms }) {
  const { clock, gaps, recorded_s, tally } = status;
  const health = session.mode === "live" ? status.health : null;
  /** @param {string} prefix @returns {Tone} */
  const toneOf = (prefix) => alarms.find(({ key }) => key.startsWith(prefix))?.level ?? "good";
  const { recording } = session;
  const origin = recording ? `${recording.channels.length} channels at ${recording.sample_rate_hz / 1e3} kHz, ${recording.origin}` : "";
  /** @type {Reading[]} */
  const all = [];
  if (health) {
    all.push(sourceReading("Amplifier", health.amplifier), sourceReading("Task", health.task), sourceReading("Gaze", health.gaze));
    all.push({ name: "Lag", tone: toneOf("voltage.lag"), brief: fixed(health.lag_s, 2, " s"), detail: "voltage waiting to be read" });
  }
  all.push(syncReading(clock), { name: "Gaps", tone: gaps ? "warning" : "good", brief: `${gaps}`, detail: "stretches of missing voltage" });
  if (health?.disk) {
    const { free_bytes, minutes_left } = health.disk;
    all.push({ name: "Disk", tone: toneOf("disk."), brief: fixed(free_bytes / 1e9, 0, " GB"), detail: minutes_left === null ? "free" : `free, enough for ${duration(minutes_left * 60)}` });
  }
  if (health?.malformed) all.push({ name: "Skipped", tone: "warning", brief: plural(health.malformed, "message"), detail: "could not be read" });
  if (health) all.push(...latencyReading("Latency", health.voltage_latency), ...latencyReading("Abort latency", health.abort_latency));
  all.push(
    { name: "Trials", tone: "idle", brief: `${tally.trials}` },
    { name: "Aborts", tone: "idle", brief: `${sum(tally.aborts.map(([, count]) => count))}` },
    { name: "Recorded", tone: "idle", brief: duration(recorded_s), detail: origin },
  );
  return all;
}

/** @param {HTMLElement} bar @param {Model} model */
export function drawStatusBar(bar, model) {
  const items = readings(model).map(({ name, tone, brief }) => {
    const item = el("span", "reading", el("span", "remark", name), el("span", `state ${tone}`, brief));
    item.dataset.reading = name;
    return item;
  });
  fill(bar, ...items);
}

/** @type {Figure} */
export const health = {
  title: "Rig",
  needs: ["session", "status", "alarms"],
  draw(panel, model) {
    panel.show(table([], readings(model).map(({ name, tone, brief, detail }) => [name, el("span", `state ${tone}`, brief), el("span", "remark", detail ?? "")])));
  },
};

/** @type {Figure} */
export const log = {
  title: "Log",
  needs: ["log"],
  draw(panel, { log }) {
    panel.show(table([], log.map(({ unix_s, kind, text }) => [timeOfDay(unix_s), el("span", kind, kind), el("span", `entry ${kind}`, text)]), "log"));
  },
};
