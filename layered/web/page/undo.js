// The undo of a task. Its dialog names all that it will take out, cancel and change back.
import { actionButton } from "./action.js";
import { decide } from "./decisions.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { draft, field, setDraft } from "./field.js";
import { notify } from "./notice.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").Task} Task */
/** @typedef {import("./types.js").Undoing} Undoing */

/**
 * Work in place may hold the guardian's own edits, so its files are listed first.
 * @param {Task} task
 * @param {boolean} dependants
 * @returns {Promise<string[]>}
 */
async function filesOf(task, dependants) {
  if (!task.is_in_place) return [];
  // A conflict is told when the undo is tried.
  const plan = await decide(task.line, "undo", { dependants, dry_run: true }).catch(() => null);
  return plan?.files ?? [];
}

/** @param {string[]} files */
function filesToKeep(files) {
  const rows = files.map((value) => {
    const box = h("input", { type: "checkbox", name: "keep", value });
    return h("li", {}, h("label", {}, box, " ", h("code", {}, value)));
  });
  const text = t("These files change back, with any edit of yours. Tick those that are to stay.");
  return files.length > 0 && [h("p", {}, text), h("ul.bare", {}, rows)];
}

/**
 * @param {Task} task
 * @param {string[]} files Those that only the later tasks changed.
 */
function laterTasks({ builds_on_it: later }, files) {
  const rows = later.map(({ title, ended }) =>
    h("li", {}, ended ? t("Undoes: {title}", { title }) : t("Cancels: {title}", { title })),
  );
  const box = h("input", { type: "checkbox", name: "dependants" });
  return (
    later.length > 0 && [
      h("label", {}, box, " ", t("Also the tasks that build on it")),
      h("ul.plain", {}, rows),
      files.length > 0 && h("p.dim", {}, t("Changes back: {names}", { names: files.join(", ") })),
    ]
  );
}

/** @param {Undoing} outcome */
function tell({ undone, cancelled, broken, checks, notes }) {
  const red = checks.filter((check) => !check.passed);
  const trouble = [
    ...red.map(({ command }) => t("This fails now: {command}", { command })),
    broken.length > 0 && t("Their own checks fail now: {names}", { names: broken.join(", ") }),
    ...notes,
  ].filter(Boolean);
  const done = [
    t("Undone: {names}", { names: undone.join(", ") }),
    cancelled.length > 0 && t("Cancelled: {names}", { names: cancelled.join(", ") }),
  ].filter(Boolean);
  notify([...done, ...trouble].join("\n"), trouble.length ? "bad" : "good");
}

/** @param {Task} task */
async function askToUndo(task) {
  const name = `undo:${task.line.id}`;
  const files = await filesOf(task, false);
  const all = task.builds_on_it.length ? await filesOf(task, true) : [];
  const theirs = all.filter((file) => !files.includes(file));
  const body = [
    h("p", {}, h("strong", {}, task.line.title)),
    h("p", {}, t("Its change is taken out. Later work stays.")),
    field(name, t("Why? The planner is told.")),
    filesToKeep(files),
    laterTasks(task, theirs),
  ];
  return ask(t("Undo this task?"), body, t("Undo"), async (form) => {
    const given = new FormData(form);
    const choices = { dependants: given.has("dependants"), keep: given.getAll("keep") };
    tell(await decide(task.line, "undo", { reason: draft(name), ...choices }));
    setDraft(name, null);
  });
}

/** @param {Task} task */
export function undoButton(task) {
  return actionButton(t("Undo"), () => askToUndo(task), { class: "danger" });
}
