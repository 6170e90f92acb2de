// The column beside a task: its facts, the tasks around it, and its history.
import { h, withCode } from "./dom.js";
import { dollars, duration, moment } from "./format.js";
import { badge, panel, taskAddress, taskLink } from "./parts.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").TaskLine} TaskLine */

/** @param {(TaskLine | null)[]} lines */
function links(lines) {
  const rows = lines.flatMap((line) =>
    line ? h("li", {}, taskLink(line), " ", badge(line.group)) : [],
  );
  return rows.length > 0 && h("ul.bare", {}, rows);
}

/** @param {import("./types.js").Task} task */
export function factsPanel(task) {
  const { line, usage, discussion } = task;
  const hasRun = task.attempts.length > 0;
  const tokens = [usage.input_tokens, usage.output_tokens].map((count) => count?.toLocaleString());
  const cost = line.cost_usd === null ? t("unknown") : dollars(line.cost_usd);
  const costs = Object.entries(task.result?.costs ?? {}).map(
    ([name, usd]) => `${name} ${usd === "unknown" ? t("unknown") : dollars(Number(usd))}`,
  );
  const discussed = `#/discussion/${encodeURIComponent(discussion ?? "")}`;
  /** @type {[string, import("./dom.js").Child][]} */
  const facts = [
    [t("Agent"), task.mode === "solo" ? task.agent : task.mode],
    [t("Worker"), task.worker],
    [t("Priority"), `P${line.priority}`],
    [t("Working time"), task.duration_ms > 0 && duration(task.duration_ms / 1000)],
    [t("Reported cost"), hasRun && cost],
    [t("Cost by agent"), costs.length > 0 && costs.join(", ")],
    [t("Tokens in / out"), tokens[0] && tokens.join(" / ")],
    [t("Branch"), task.branch && h("code", {}, task.branch)],
    [t("Landed as"), task.commits.length > 0 && h("code", {}, task.commits.join(" "))],
    [t("Discussion"), discussion && h("a", { href: discussed }, discussion)],
    [
      t("Replaced by"),
      line.replaced_by && h("a", { href: taskAddress(line.replaced_by) }, line.replaced_by),
    ],
    [t("Part of"), links([task.parent])],
    [t("Comes after"), links(task.after)],
    [t("Needed by"), links(task.dependants)],
  ];
  const rows = facts.map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]);
  return panel("facts", t("Facts"), h("dl.padded", {}, rows));
}

/** @param {import("./types.js").LogRow[]} history */
export function historyPanel(history) {
  const rows = history.map(([time, , , text]) =>
    h("li", {}, h("time.dim", {}, moment(new Date(time), true)), h("span", {}, withCode(text))),
  );
  return panel("history", t("History"), h("ol.bare.padded.small", {}, rows));
}
