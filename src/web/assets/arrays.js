// Every electrode in its place, and what is known of the chosen one.

import { button, el, fill, table } from "./dom.js";
import { fixed } from "./format.js";
import { surface } from "./plot.js";
import { heat, theme } from "./theme.js";

/** @typedef {import("./panel.js").Figure} Figure */
/** @typedef {{label: string, unit: string, decimals: number, values: (model: Model) => (number | null | undefined)[]}} Metric */

/** A smaller electrode shows its flag by colour alone. In pixels. */
const SMALLEST_LETTER = 9;

/** @param {Model} model */
export function channelsOf(model) {
  return model.session.recording?.channels ?? [];
}

/** @param {Model} model */
export function chosenIndex(model) {
  return channelsOf(model).findIndex(({ name }) => name === model.channel);
}

/** @param {(site: Site) => Maybe} pick */
function ofSites(pick) {
  return (/** @type {Model} */ model) => {
    const values = new Map(model.decoder.summary?.sites.map((site) => [site.name, pick(site)]));
    return channelsOf(model).map(({ name }) => values.get(name));
  };
}

/** A saved session has no voltage, but its thresholds tell the noise. @param {Model} model */
function noise({ sites, session }) {
  if (sites.noise_uv.length || session.detector.fixed_thresholds_uv.length) return sites.noise_uv;
  return sites.thresholds_uv.map((uv) => (uv === null ? null : -uv / sites.threshold_multiplier));
}

/** @type {Record<string, Metric>} */
export const METRICS = {
  rate: { label: "Rate", unit: "spikes/s", decimals: 0, values: (model) => model.rates },
  noise: { label: "Noise", unit: "µV", decimals: 1, values: noise },
  drive: { label: "Visual drive", unit: "d′", decimals: 2, values: ofSites((site) => site.visual_drive) },
  reliability: { label: "Reliability", unit: "split-half r", decimals: 2, values: ofSites((site) => site.reliability) },
  weight: { label: "Weight", unit: "° per unit", decimals: 2, values: ofSites((site) => (site.kept ? Math.hypot(...site.weight) : null)) },
};

/**
 * Packs the arrays in as many rows as makes the electrodes largest.
 * @param {Channel[]} channels @param {number} width @param {number} height @param {number} em
 */
function arrange(channels, width, height, em) {
  const names = [...new Set(channels.map(({ array }) => array))];
  const columns = 1 + Math.max(...channels.map(({ column }) => column));
  const rows = 1 + Math.max(...channels.map(({ row }) => row));
  const [gap, caption] = [em, 1.6 * em];
  const packings = names.map((_, index) => {
    const [across, down] = [index + 1, Math.ceil(names.length / (index + 1))];
    const pitch = Math.min((width - (across - 1) * gap) / (across * columns), (height - down * caption) / (down * rows), 5 * em);
    return { across, down, pitch: Math.max(Math.floor(pitch), 2) };
  });
  const { across, down, pitch } = packings.reduce((best, next) => (next.pitch > best.pitch ? next : best));
  const [stepX, stepY] = [columns * pitch + gap, rows * pitch + caption];
  const corners = new Map(
    names.map((name, index) => [
      name,
      [(width + gap - across * stepX) / 2 + (index % across) * stepX, (height - down * stepY) / 2 + Math.floor(index / across) * stepY + caption].map(Math.round),
    ]),
  );
  const places = channels.map(({ array, row, column }) => {
    const [x, y] = corners.get(array) ?? [0, 0];
    return [x + column * pitch, y + row * pitch];
  });
  return { corners, places, pitch, side: columns * pitch };
}

/** The scale's top, kept until it is far off, so that colours do not flicker with it. @type {Map<string, number>} */
const tops = new Map();

/** @param {string} metric @param {number[]} values */
function scaleTop(metric, values) {
  const high = values.toSorted((a, b) => a - b)[Math.floor(values.length * 0.97)];
  const top = tops.get(metric) ?? 0;
  if (high > 0 && (high > top * 1.25 || high < top * 0.45)) tops.set(metric, Number((high * 1.1).toPrecision(2)));
  return metric === "reliability" ? 1 : (tops.get(metric) ?? 1);
}

/** @param {ReturnType<typeof surface>} surface @param {Metric} metric @param {number} top @param {string} remark */
function drawScale({ context, width, height, em }, metric, top, remark) {
  const y = height - em * 0.7;
  const gradient = context.createLinearGradient(em, 0, 7 * em, 0);
  [0, 0.25, 0.5, 0.75, 1].forEach((share) => gradient.addColorStop(share, heat(share)));
  context.fillStyle = gradient;
  context.fillRect(em, y - em * 0.3, 6 * em, em * 0.6);
  const label = `${fixed(top, metric.decimals)} ${metric.unit}`;
  Object.assign(context, { fillStyle: theme.muted, textAlign: "left" });
  context.fillText("0", 0, y);
  context.fillText(label, 7.4 * em, y);
  context.textAlign = "right";
  context.fillText(remark, width, y, width - 8.4 * em - context.measureText(label).width);
}

/** @param {import("./panel.js").Panel} panel @param {Model} model @param {string} metricName @param {Hands} [hands] */
export function drawArrays(panel, model, metricName, hands) {
  const channels = channelsOf(model);
  if (!channels.length) return panel.show(el("p", "blank", "Waiting for a recording."));
  const { faults } = model.sites;
  const excluded = new Set(model.sites.excluded);
  const metric = METRICS[metricName];
  const values = metric.values(model);
  const top = scaleTop(metricName, values.flatMap((value, index) => (faults[index] ? [] : (value ?? []))));
  const canvas = panel.useCanvas();
  const sheet = surface(canvas);
  const { context, width, height, em } = sheet;
  const { corners, places, pitch, side } = arrange(channels, width - 2, height - 1.9 * em, em);
  const size = pitch - Math.ceil(pitch / 14);

  context.fillStyle = theme.muted;
  corners.forEach(([x, y], name) => context.fillText(name, x, y - 0.7 * em, side));
  const present = new Set(faults.flatMap((fault) => fault ?? []));
  const letters = [...[...present].sort().map((fault) => `${fault[0].toUpperCase()} ${fault}`), ...(excluded.size ? ["× excluded"] : [])];
  drawScale(sheet, metric, top, letters.join("   "));

  Object.assign(context, { textAlign: "center", font: `bold ${size * 0.66}px ${theme.font}` });
  places.forEach(([x, y], index) => {
    const value = values[index] ?? null;
    const mark = excluded.has(channels[index].name) ? "×" : faults[index]?.[0].toUpperCase();
    context.fillStyle = mark || value === null ? theme.grid : heat(value / top);
    context.fillRect(x, y, size, size);
    if (!mark) return;
    context.fillStyle = mark === "×" ? theme.text : theme.alarm;
    if (size < SMALLEST_LETTER) context.fillRect(x, y, size, size);
    else context.fillText(mark, x + size / 2, y + size * 0.55);
  });
  if (!hands) return;

  const [x, y] = places[chosenIndex(model)] ?? [-99, -99];
  Object.assign(context, { strokeStyle: theme.text, lineWidth: 2 }).strokeRect(x - 1, y - 1, size + 2, size + 2);
  /** @param {MouseEvent} event */
  const under = ({ offsetX, offsetY }) => places.findIndex(([x, y]) => offsetX >= x && offsetX < x + pitch && offsetY >= y && offsetY < y + pitch);
  canvas.onclick = (event) => under(event) >= 0 && hands.choose({ channel: channels[under(event)].name });
  canvas.onmousemove = (event) => {
    const index = under(event);
    canvas.style.cursor = index < 0 ? "" : "pointer";
    canvas.title = index < 0 ? "" : `${channels[index].name}: ${fixed(values[index], metric.decimals)} ${metric.unit} ${faults[index] ?? ""}`;
  };
}

/** @type {Figure} */
export const arrays = {
  title: "Arrays",
  needs: ["session", "rates", "sites", "decoder", "channel", "metric"],
  draw(panel, model, hands) {
    const choices = Object.entries(METRICS).map(([metric, { label }]) => {
      return Object.assign(button(label, () => hands.choose({ metric })), { ariaPressed: String(metric === model.metric) });
    });
    fill(panel.aside, el("div", "choices", ...choices));
    drawArrays(panel, model, model.metric, hands);
  },
};

/** @type {Figure} */
export const channel = {
  title: "Channel",
  needs: ["session", "sites", "decoder", "channel"],
  draw(panel, model, hands) {
    const index = chosenIndex(model);
    if (index < 0) return panel.blank("Waiting for a recording.");
    const channels = channelsOf(model);
    const { name, custom_name, array, row, column, impedance_ohms } = channels[index];
    const { sites } = model;
    const isExcluded = sites.excluded.includes(name);
    panel.heading.textContent = [name, ...(custom_name && custom_name !== name ? [custom_name] : []), `${array}, row ${row + 1}, column ${column + 1}`].join(" · ");
    const toggle = button(`${isExcluded ? "Include" : "Exclude"} ${name}`, () => hands.act({ type: "exclude", channel: name, excluded: !isExcluded }));
    fill(panel.aside, ...(model.session.mode === "live" ? [toggle] : []));

    const partner = channels[sites.bridged_with[index] ?? -1];
    const fault = sites.faults[index] === "bridged" && partner ? `bridged with ${partner.name}` : sites.faults[index];
    const site = model.decoder.summary?.sites.find((site) => site.name === name);
    const use = site?.kept ? "in the decoder" : "not in the decoder";
    const facts = table(
      ["State", "Threshold", "Noise", "Hum", "Impedance", "Drive d′", "Reliability"],
      [[
        el("span", fault ? "alarm" : "", [isExcluded ? "excluded" : use, ...(fault ? [fault] : [])].join(", ")),
        fixed(sites.thresholds_uv[index], 1, " µV"),
        fixed(noise(model)[index], 1, " µV"),
        fixed(sites.hum_uv[index], 1, " µV"),
        fixed(impedance_ohms ? impedance_ohms / 1e3 : null, 0, " kΩ"),
        fixed(site?.visual_drive),
        fixed(site?.reliability),
      ]],
    );
    panel.show(facts);
  },
};

/** @type {Figure} */
export const flagged = {
  title: "Flagged and excluded",
  needs: ["session", "sites"],
  draw(panel, model, hands) {
    const { faults, excluded } = model.sites;
    const chips = channelsOf(model).flatMap(({ name }, index) => {
      const marks = [...(faults[index] ? [faults[index]] : []), ...(excluded.includes(name) ? ["excluded"] : [])];
      return marks.length ? [button(`${name} ${marks.join(", ")}`, () => hands.choose({ channel: name }))] : [];
    });
    panel.show(chips.length ? el("div", "chips", ...chips) : el("p", "blank", "No channel is flagged."));
  },
};
