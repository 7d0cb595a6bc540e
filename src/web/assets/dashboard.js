// The live page: its tabs, and when each part is drawn.

import { Siren, drawAlarms } from "./alarms.js";
import { drawAnswers } from "./answers.js";
import { arrays, channel, channelsOf, chosenIndex, flagged } from "./arrays.js";
import { Connection } from "./connection.js";
import { showRefusal, wireDialogs } from "./controls.js";
import { accuracy, arrows, conditions, contrasts, growth, latest, leftRight, shift } from "./decoding.js";
import { byId, el, fill } from "./dom.js";
import { aborts, calibration, drift, gaze, gazeByCondition } from "./eye.js";
import { describe, timeOfDay } from "./format.js";
import { Panel } from "./panel.js";
import { adapter, population, psth, raster } from "./responses.js";
import { drawStatusBar, health, log } from "./rig.js";
import { spectrum, trace, waveforms } from "./scope.js";

/** @typedef {Record<string, import("./panel.js").Figure>} Tab the style sheet places each panel by its name */

/** @type {Record<string, Tab>} */
const LIVE_TABS = {
  overview: { arrays, trace, gaze, population, adapter, arrows, shift },
  channels: { arrays, flagged, channel, trace, waveforms, spectrum, raster, psth },
  eye: { gaze, drift, aborts, gazeByCondition, calibration },
  decoding: { accuracy, growth, arrows, leftRight, shift, contrasts, conditions },
  log: { health, latest, log },
};
/** Without voltage, the spikes get the room. @type {Record<string, Tab>} */
const SAVED_TABS = {
  ...LIVE_TABS,
  overview: { arrays, psth, gaze, population, adapter, arrows, shift },
  channels: { arrays, flagged, channel, raster, psth },
};

const remembered = new URLSearchParams(location.hash.slice(1));
const model = /** @type {Model} */ ({ channel: remembered.get("channel"), metric: "rate" });
let tab = Object.keys(LIVE_TABS).find((name) => name === remembered.get("tab")) ?? "overview";
/** @type {Panel[]} */
let panels = [];
/** What has changed since the last drawing. @type {Set<string>} */
const changed = new Set();
let heardUnixSeconds = 0;

const main = byId("panels");
const sizes = new ResizeObserver(() => redraw(["size"]));
const siren = new Siren(byId("sound"));
const connection = new Connection({ opened: watch, frame: receive, lost });

/** @type {Hands} */
const hands = {
  choose(choices) {
    Object.assign(model, choices);
    watch();
    redraw(Object.keys(choices));
  },
  act: (action) => void connection.act(action).then((refusal) => refusal && showRefusal(refusal)),
};

function watch() {
  const showsChannel = "trace" in LIVE_TABS[tab];
  connection.send({ watch: { channel: showsChannel ? model.channel : null, hidden: document.hidden } });
  history.replaceState(null, "", `#${new URLSearchParams({ tab, channel: model.channel ?? "" })}`);
}

/** @param {Partial<Topics>} frame */
function receive(frame) {
  Object.assign(model, frame);
  heardUnixSeconds = Date.now() / 1000;
  document.body.dataset.link = "up";
  const channels = channelsOf(model);
  if (frame.session && channels.length && chosenIndex(model) < 0) {
    hands.choose({ channel: channels[Math.max(model.sites.faults.indexOf(null), 0)].name });
  }
  // Alarms do not wait for a drawing, which a background tab never gets.
  if (frame.alarms || frame.session) {
    const isRinging = drawAlarms(byId("alarms"), model, hands);
    siren.ring(isRinging);
    document.body.classList.toggle("ringing", isRinging);
    document.title = isRinging ? "ALARM · spikeloop" : "spikeloop";
  }
  redraw(Object.keys(frame));
}

function lost() {
  if (document.body.dataset.link === "up") siren.ring(model.session.mode === "live");
  document.body.dataset.link = "lost";
  document.title = "No connection · spikeloop";
  const since = heardUnixSeconds ? `Nothing has come since ${timeOfDay(heardUnixSeconds)}. ` : "";
  byId("lost-detail").textContent = `${since}Check that spikeloop is still running. This page reconnects by itself.`;
}

/** @param {string[]} names */
function redraw(names) {
  if (!model.session || !names.length) return;
  if (!changed.size) requestAnimationFrame(draw);
  names.forEach((name) => changed.add(name));
}

function draw() {
  const names = new Set(changed);
  changed.clear();
  /** @param {string[]} needs */
  const isDue = (needs) => ["layout", "session", "size", ...needs].some((name) => names.has(name));
  if (names.has("layout") || names.has("session")) layOut();
  if (isDue(["status", "alarms", "sites", "decoder", "shifts", "advice"])) {
    drawHeader();
    drawAnswers(byId("answers"), model);
    drawStatusBar(byId("status"), model);
  }
  panels.filter(({ figure }) => isDue(figure.needs)).forEach((panel) => panel.figure.draw(panel, model, hands));
}

function layOut() {
  const { mode } = model.session;
  Object.assign(document.body.dataset, { tab, mode });
  sizes.disconnect();
  panels = Object.entries((mode === "live" ? LIVE_TABS : SAVED_TABS)[tab]).map(([name, figure]) => {
    const panel = new Panel(name, figure);
    panel.element.style.gridArea = name;
    sizes.observe(panel.element);
    return panel;
  });
  main.replaceChildren(...panels.map(({ element }) => element));
  for (const link of byId("tabs").querySelectorAll("button")) link.ariaSelected = String(link.value === tab);
}

function drawHeader() {
  const { session, status: { tally: { block } } } = model;
  const now = session.mode === "live" && block ? [el("b", "", `Block ${block.number}, ${block.condition}`), " · "] : [];
  fill(byId("mode"), session.mode);
  fill(byId("about"), ...now, describe(session));
}

/** @param {string} name */
function openTab(name) {
  tab = name;
  watch();
  redraw(["layout"]);
}

byId("tabs").addEventListener("click", ({ target }) => target instanceof HTMLButtonElement && openTab(target.value));
addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey }) => {
  if (ctrlKey || metaKey || altKey || !model.session || document.querySelector("dialog[open]")) return;
  const name = Object.keys(LIVE_TABS)[Number(key) - 1];
  const step = key === "ArrowRight" ? 1 : key === "ArrowLeft" ? -1 : 0;
  const next = channelsOf(model)[chosenIndex(model) + step];
  if (name) openTab(name);
  else if (step && next) hands.choose({ channel: next.name });
});
byId("silence").addEventListener("click", () => siren.ring(false));
document.addEventListener("visibilitychange", watch);
wireDialogs((action) => connection.act(action), () => model.sites.multiplier);
