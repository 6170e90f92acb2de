// The small pieces that every view is made of.
import { h } from "./dom.js";
import { language, word } from "./words.js";

/** @typedef {import("./types.js").TaskLine} TaskLine */
/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["proven", "checked", "reviewed", "done", "agree", "consensus"],
  warning: ["partial", "waiting", "claimed", "unknown", "stalled"],
  bad: ["failed", "blocked", "disagree", "timeout"],
  busy: ["running", "open"],
};

/** @param {string} code */
export function toneOf(code) {
  return Object.keys(TONES).find((tone) => TONES[tone].includes(code)) ?? "quiet";
}

/** @param {string} code */
export function badge(code, label = word(code), tone = toneOf(code)) {
  return h(`span.badge.${tone}`, { key: code }, label);
}

/**
 * A task's state, and what must be said beside it.
 * @param {TaskLine} line
 */
export function stateBadges(line) {
  if (line.group === "replaced") return [badge("replaced")];
  const isPlainlyDone = line.state === "done" && line.group !== "proven";
  const state = badge(line.state, word(line.state), isPlainlyDone ? "quiet" : undefined);
  const tones = ["good", "quiet", "quiet", "warning", "warning", "bad"];
  const notes = line.notes[language()].map((note, place) =>
    badge(note, note, place ? "warning" : line.group === "proven" ? "good" : tones[line.doubt]),
  );
  return [state, ...notes];
}

/** @param {string} id */
export function taskAddress(id) {
  return `#/task/${encodeURIComponent(id)}`;
}

/** @param {TaskLine} line */
export function taskLink(line) {
  return h("a.title", { href: taskAddress(line.id), key: line.id }, line.title);
}

/**
 * @param {string} name Its key, and the heading's ID.
 * @param {Child} heading
 * @param {Child[]} content
 */
export function panel(name, heading, ...content) {
  const props = { key: name, "aria-labelledby": name, class: name };
  return h("section.panel", props, h("h2", { id: name, tabindex: -1 }, heading), content);
}

/** @param {string} html From the server's Markdown. */
export function prose(html, tag = "div") {
  return html && h(`${tag}.prose`, { html });
}

/** @param {string[]} items HTML. */
export function proseList(items) {
  return h(
    "ul.plain",
    {},
    items.map((item) => prose(item, "li")),
  );
}

/**
 * @param {string} label
 * @param {string} text
 */
export function codeBlock(label, text) {
  return h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);
}
