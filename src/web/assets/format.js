// Numbers and names in words.

/** @param {number | null | undefined} value */
export function fixed(value, decimals = 2, unit = "") {
  if (value === null || value === undefined) return "–";
  return value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "").replace("-", "−") + unit;
}

/** A signed angle. @param {number | null | undefined} value */
export function degrees(value) {
  return ((value ?? 0) >= 0.005 ? "+" : "") + fixed(value, 2, "°");
}

/** @param {Interval | null} interval */
export function range(interval) {
  return interval ? `${degrees(interval.low)} to ${degrees(interval.high)}` : "collecting";
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  return whole ? `${Math.round((100 * part) / whole)} %` : "–";
}

/** @param {number} seconds */
export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} unixSeconds */
export function timeOfDay(unixSeconds) {
  return new Date(unixSeconds * 1000).toLocaleTimeString("en-GB");
}

/** @param {number | null} p */
export function probability(p) {
  return p !== null && p < 0.001 ? "< 0.001" : fixed(p, 3);
}

/** @param {string} name */
export function words(name) {
  // "Left" would read as the condition.
  return name === "left_window" ? "out of window" : name.replaceAll("_", " ");
}

/** @param {string} name */
export function contrastName(name) {
  return name.split("-").length === 2 ? name.replace("-", " − ") : name;
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** Whose session it is, and when it began. @param {Session} session */
export function describe({ subject, name, started_unix_s }) {
  const started = started_unix_s && new Date(started_unix_s * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return [subject, name, started].filter(Boolean).join(" · ");
}
