// Numbers and times as people read them.
import { language } from "./words.js";

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  const minutes = Math.floor(whole / 60);
  const pad = (/** @type {number} */ rest) => String(rest % 60).padStart(2, "0");
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h${pad(minutes)}m`;
  return minutes ? `${minutes}m${pad(whole)}s` : `${whole}s`;
}

/** @param {number} usd */
export function dollars(usd) {
  return `$${usd.toFixed(usd && usd < 0.1 ? 4 : 2)}`;
}

/** @param {Date} date */
export function clock(date, hasSeconds = false) {
  return date.toTimeString().slice(0, hasSeconds ? 8 : 5);
}

/** @param {Date} date Its day is named unless it is today. */
export function moment(date, hasSeconds = false) {
  const time = clock(date, hasSeconds);
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString(language(), { month: "short", day: "numeric" })} ${time}`;
}
