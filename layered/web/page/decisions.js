// What the guardian can do to a task. Those that are hard to take back ask first.
import { actionButton } from "./action.js";
import { post } from "./api.js";
import { clearComments, commentsOn } from "./comments.js";
import { ask, submitDialog } from "./dialog.js";
import { h } from "./dom.js";
import { draft, field, setDraft } from "./field.js";
import { codeBlock } from "./parts.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").TaskLine} TaskLine */

/**
 * @param {TaskLine} line
 * @param {string} action
 */
export function decide(line, action, body = {}) {
  return post(`/tasks/${encodeURIComponent(line.id)}/${action}`, body);
}

/**
 * A note that was begun while the task ran is there to send it back with.
 * @param {TaskLine} line
 */
export function noteName(line) {
  return `note:${line.id}`;
}

/** @param {TaskLine} line */
export function unsentCount(line) {
  return commentsOn(line.id).length + (draft(noteName(line)).trim() ? 1 : 0);
}

/** @param {TaskLine} line */
function named(line) {
  return h("p", {}, h("strong", {}, line.title));
}

/** @param {TaskLine} line */
export function retryButton(line, label = t("Retry")) {
  return actionButton(label, () => decide(line, "retry"));
}

/** @param {TaskLine} line */
export function acceptButton(line) {
  const warning = t("It will count as done on your word, and its work lands with no check.");
  const body = [named(line), h("p", {}, warning)];
  const work = () => decide(line, "accept");
  return actionButton(t("Accept"), () => ask(t("Accept this task?"), body, t("Accept"), work));
}

/** @param {TaskLine} line */
export function cancelButton(line) {
  const body = [named(line), h("p", {}, t("Its agent is stopped. What it has changed stays."))];
  const work = () => decide(line, "cancel");
  return actionButton(t("Cancel"), () => ask(t("Cancel this task?"), body, t("Cancel it"), work));
}

/** @param {TaskLine} line */
export function sendBackButton(line) {
  const name = noteName(line);
  const count = unsentCount(line);

  function open() {
    const onLines = commentsOn(line.id).join("\n\n");
    const body = [
      named(line),
      field(name, t("What should change?"), { rows: 4, send: submitDialog }),
      onLines && codeBlock(t("Comments on lines"), onLines),
    ];
    return ask(t("Send it back"), body, t("Send back"), async () => {
      await decide(line, "redo", { text: `${draft(name)}\n\n${onLines}` });
      setDraft(name, null);
      clearComments(line.id);
    });
  }

  const label = count ? t("Send back ({count})", { count }) : t("Send back");
  return actionButton(label, open, { key: "redo" });
}

/**
 * @param {string} name Of its draft.
 * @param {string} label
 * @param {(text: string) => Promise<unknown>} deliver
 */
export function noteForm(name, label, deliver) {
  async function send() {
    await deliver(draft(name));
    setDraft(name, null);
  }
  const input = field(name, label, { rows: 1, hidesLabel: true, send });
  return h("div.buttons.grow", { key: name }, input, actionButton(t("Send"), send));
}
