// The guardian's comments on lines of a diff. They are drafts until the task is sent back.
import { draft, draftNames, setDraft } from "./field.js";

/** @param {string} taskId */
function prefix(taskId) {
  return `line:${taskId}\n`;
}

/**
 * The name of the draft for one line. It holds all that the agent needs to find the line.
 * @param {string} taskId
 * @param {string} path
 * @param {import("./types.js").DiffRow} row
 */
export function commentName(taskId, path, [, old, now]) {
  return `${prefix(taskId)}${path}:${now ?? `${old} (removed)`}`;
}

/** @param {string} taskId */
export function commentNames(taskId) {
  return draftNames(prefix(taskId)).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

/** @param {string} taskId */
export function commentsOn(taskId) {
  const written = commentNames(taskId).filter((name) => draft(name).trim());
  return written.map((name) => `${name.slice(prefix(taskId).length)}: ${draft(name).trim()}`);
}

/** @param {string} taskId */
export function clearComments(taskId) {
  for (const name of commentNames(taskId)) setDraft(name, null);
}
