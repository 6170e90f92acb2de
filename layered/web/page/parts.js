// The small pieces that every view is made of.
import { h } from "./dom.js";
import { t, word } from "./words.js";

/** @typedef {import("./types.js").TaskLine} TaskLine */
/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["proven", "checked", "reviewed", "done", "agree", "consensus"],
  warning: ["partial", "waiting", "claimed", "unproven", "unknown", "tests_changed", "stalled"],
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
  return [state, ...line.notes.map((note) => noteBadge(note, line.grounds))];
}

/**
 * @param {string} note
 * @param {TaskLine["grounds"]} grounds
 */
function noteBadge(note, grounds) {
  const { requirements: asked, requirements_tested: tested, claims, remarks, problems } = grounds;
  if (note === "examined") {
    const label = t("{tested} of {asked} requirements tested", { tested, asked });
    return badge(note, label, tested ? "good" : "warning");
  }
  if (note === "claims") return badge(note, t("{claims} only claimed", { claims }), "warning");
  if (note === "remarks") return badge(note, t("remarks: {remarks}", { remarks }), "warning");
  if (note === "problems") return badge(note, t("high problems: {problems}", { problems }), "bad");
  if (note === "broken") return badge(note, t("broken by an undo"), "bad");
  if (note === "exception") return badge(note, t("exception granted"), "warning");
  if (note === "tests_first") return badge(note, t("tests first"));
  return badge(note);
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
