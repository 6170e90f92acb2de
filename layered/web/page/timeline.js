// When the latest tasks ran, by the clock.
import { h } from "./dom.js";
import { duration, moment } from "./format.js";
import { panel, taskAddress, toneOf } from "./parts.js";
import { t, word } from "./words.js";

/** @param {import("./types.js").Home} home */
export function timelinePanel({ timeline, now }) {
  const lines = timeline.filter((line) => line.ended || line.state === "running");
  if (!lines.length) return null;
  const start = Math.min(...lines.map((line) => line.started));
  const span = Math.max(...lines.map((line) => (line.ended || now) - start), 1);
  const percent = (/** @type {number} */ seconds) => `${(100 * seconds) / span}%`;
  const timeAt = (/** @type {number} */ at) => moment(new Date(at * 1000), span < 600);
  const rows = lines.map((line) => {
    const seconds = (line.ended || now) - line.started;
    const style = { left: percent(line.started - start), width: percent(seconds) };
    const title = `${line.title}\n${word(line.group)} · ${timeAt(line.started)} · ${duration(seconds)}`;
    const bar = h("span.track", {}, h(`span.bar.${toneOf(line.group)}`, { style }));
    const name = h("span.one-line", {}, line.title);
    return h("a.lane", { key: line.id, href: taskAddress(line.id), title }, name, bar);
  });
  const ticks = [0, 0.5, 1].map((share) => h("time", {}, timeAt(start + share * span)));
  const axis = h("div.lane", {}, h("span", {}), h("span.axis.dim.small", {}, ticks));
  return panel("timeline", t("Timeline"), h("div.padded", {}, axis, rows));
}
