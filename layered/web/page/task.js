// One task: the review of its work, its attempts, and its log.
import { actionButton } from "./action.js";
import { get, post } from "./api.js";
import { Attempts } from "./attempts.js";
import {
  acceptButton,
  cancelButton,
  decide,
  noteForm,
  noteName,
  retryButton,
  sendBackButton,
  unsentCount,
} from "./decisions.js";
import { ask } from "./dialog.js";
import { Diff } from "./diff.js";
import { h } from "./dom.js";
import { picturesPanel } from "./evidence.js";
import { Log } from "./log.js";
import { notify } from "./notice.js";
import { badge, panel, prose, stateBadges, taskAddress, taskLink } from "./parts.js";
import { examPanel, proofPanel } from "./proof.js";
import { requestCard } from "./request.js";
import { factsPanel, historyPanel } from "./task-facts.js";
import { askedPanel, modelsPanel, resultPanel } from "./task-summary.js";
import { undoButton } from "./undo.js";
import { t, word } from "./words.js";

/** @typedef {import("./types.js").Task} Task */

/** @param {Task} task */
function goToNext(task) {
  if (!task.next_to_review) notify(t("Nothing is left to review."));
  location.assign(task.next_to_review ? taskAddress(task.next_to_review) : "#/");
}

/** @param {Task} task */
function keep(task) {
  const work = async () => {
    await decide(task.line, "keep");
    notify(t("Kept: {title}", { title: task.line.title }));
    goToNext(task);
  };
  if (!unsentCount(task.line)) return work();
  const warning = h("p", {}, t("Your comments reach the agent only if you send it back."));
  return ask(t("Keep it as it is?"), warning, t("Keep"), work);
}

/** @param {Task} task */
function decisions(task) {
  const { line } = task;
  if (!line.ended) {
    const hasAgent = task.mode !== "checks" && !["judged", "landing"].includes(task.phase);
    const tell = (/** @type {string} */ text) => decide(line, "tell", { text });
    return [hasAgent && noteForm(noteName(line), t("Tell the agent"), tell), cancelButton(line)];
  }
  const isDone = line.state === "done";
  const keeping = { class: isDone && "primary" };
  return [
    line.is_new &&
      actionButton(isDone ? t("Keep") : t("Leave as it is"), () => keep(task), keeping),
    sendBackButton(line),
    !isDone && retryButton(line),
    ["failed", "partial"].includes(line.state) && acceptButton(line),
    line.state !== "undone" && task.attempts.length > 0 && undoButton(task),
  ];
}

/** @param {Task} task */
function head(task) {
  const { line, blocked_by: cause } = task;
  const next = { type: "button", "aria-keyshortcuts": "n", onclick: () => goToNext(task) };
  return [
    h(
      "div.stack",
      {},
      h("h1", {}, line.title, " ", h("span.dim.id", {}, line.id)),
      h(
        "div.row",
        {},
        stateBadges(line),
        line.state === "done" && !line.is_new && badge("kept", t("looked at")),
        h(
          "span.dim.grow",
          {},
          prose(line.why, "span"),
          cause && [t("It waits for"), " ", taskLink(cause), ` (${word(cause.state)})`],
        ),
      ),
    ),
    task.is_paused &&
      h(
        "div.row",
        { role: "status" },
        badge("waiting", t("The run is paused, so no task starts.")),
        actionButton(t("Resume"), () => post("/resume")),
      ),
    h(
      "div.toolbar.buttons",
      {},
      decisions(task),
      task.next_to_review && h("button.next", next, t("Next to review"), " ", h("kbd", {}, "n")),
    ),
    task.requests.length > 0 &&
      panel("needs-you", t("Needs you"), h("ul.bare", {}, task.requests.map(requestCard))),
  ];
}

/**
 * @param {string} id
 * @returns {import("./types.js").View}
 */
export function taskView(id) {
  /** @type {Task} */
  let task;
  const [diff, log, attempts] = [new Diff(id, 0), new Log(id), new Attempts(id)];
  const tab = () => location.hash.split("/")[3] ?? "";

  function tabs() {
    const labels = {
      "": t("Review"),
      attempts: t("Attempts ({count})", { count: task.attempts.length }),
      log: t("Log"),
    };
    const links = Object.entries(labels).map(([name, label]) => {
      const href = name ? `${taskAddress(id)}/${name}` : taskAddress(id);
      return h("a", { href, "aria-current": name === tab() && "page" }, label);
    });
    return h("nav.tabs", { "aria-label": t("The task") }, links);
  }

  function review() {
    const main = [
      examPanel(task),
      picturesPanel(task),
      resultPanel(task),
      proofPanel(task),
      modelsPanel(task),
      askedPanel(task),
    ];
    const keys = h("span.dim.small.keys", {}, t("j and k: next and previous file. d: decisions."));
    const side = [factsPanel(task), historyPanel(log.history)];
    return [
      h("div.columns", {}, h("div.stack.wide", {}, main), h("div.stack.wide", {}, side)),
      task.attempts.length > 0 && panel("changes", [t("Changes"), keys], diff.draw()),
    ];
  }

  function content() {
    if (tab() === "attempts") return attempts.draw(task);
    return tab() === "log" ? log.draw() : review();
  }

  return {
    async load() {
      task = await get(`/view/tasks/${encodeURIComponent(id)}`);
      const changes = task.attempts.length > 0 && diff.load(task.revision);
      await Promise.all([log.load(), changes, attempts.load(task.revision)]);
    },
    title: () => `${task.line.title} · layered`,
    draw: () => [head(task), tabs(), h("div.stack.wide", { key: tab() }, content())],
    press(key) {
      if (key === "n") goToNext(task);
      if (key === "j" || key === "k") diff.goToFile(key === "j" ? 1 : -1);
      if (key === "d")
        /** @type {HTMLElement} */ (document.querySelector(".toolbar button")).focus();
    },
  };
}
