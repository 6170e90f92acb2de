// What a task asked for, and what came of it.
import { h } from "./dom.js";
import { badge, panel, prose, proseList } from "./parts.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").Task} Task */

/**
 * @param {string} heading
 * @param {import("./dom.js").Child} content
 */
function part(heading, content) {
  return content && h("div.card", { key: heading }, h("h3", {}, heading), content);
}

/** @param {string[]} items */
function listIfAny(items) {
  return items.length > 0 && proseList(items);
}

/** @param {Task} task */
export function resultPanel({ result }) {
  if (!result) return null;
  const sections = result.sections.map(([heading, html]) =>
    h("details.card", {}, h("summary", {}, heading), prose(html)),
  );
  const problems = result.problems.map(([severity, problem, advice]) =>
    h(
      "li.test",
      {},
      severity && badge("severity", severity, "quiet"),
      h("div", {}, prose(problem), advice && h("div.dim", {}, prose(advice))),
    ),
  );
  return panel(
    "result",
    t("Result"),
    part(t("Worth a look"), listIfAny(result.concerns)),
    part(t("Problems"), problems.length > 0 && h("ul.bare", {}, problems)),
    part(t("The agent says"), prose(result.summary) || h("p.dim", {}, t("It gave no summary."))),
    part(t("Suggestions"), listIfAny(result.suggestions)),
    sections,
  );
}

/** @param {Task} task */
export function askedPanel({ task, notes, result }) {
  const told = notes.map(({ text, is_heard: isHeard }) =>
    h(
      "li.test",
      {},
      isHeard ? badge("done", t("arrived")) : badge("waiting", t("on its way")),
      h("span.kept", {}, text),
    ),
  );
  const parts = [
    part(t("Goal"), prose(task.goal)),
    part(t("Background"), prose(task.background)),
    part(t("Constraints"), listIfAny(task.constraints)),
    part(t("Input files"), task.inputs.length > 0 && h("code", {}, task.inputs.join(", "))),
    part(t("Criteria"), !result && listIfAny(task.criteria)),
    part(t("Your notes"), told.length > 0 && h("ul.bare", {}, told)),
  ];
  if (parts.some(Boolean)) return panel("asked", t("The task"), parts);
  const bare = h("p.padded.dim", {}, t("It has only its title, and no check."));
  return !result && panel("asked", t("The task"), bare);
}

/** @param {Task} task */
export function modelsPanel({ models, progress }) {
  const cards = models.map(({ name, status, perspective, output, error }) =>
    h(
      "details.card",
      { key: name },
      h(
        "summary",
        {},
        h("strong", {}, name),
        " ",
        badge(status),
        " ",
        h("span.dim", {}, error ?? perspective),
      ),
      prose(output),
    ),
  );
  const content = cards.length > 0 ? cards : progress && h("div.card", {}, prose(progress));
  return content && panel("models", t("Models"), content);
}
