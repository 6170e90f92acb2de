// The line on top of home, and the buttons that steer the whole run.
import { actionButton } from "./action.js";
import { connection, post, unreachable } from "./api.js";
import { ask, submitDialog } from "./dialog.js";
import { h } from "./dom.js";
import { draft, field, setDraft } from "./field.js";
import { moment } from "./format.js";
import { notify } from "./notice.js";
import { codeBlock, taskAddress } from "./parts.js";
import { askForCaps } from "./spend.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").Home} Home */

/** @param {Home} home */
function askForGoal(home) {
  const isOpen = home.goal && !home.goal.is_met;
  const body = [
    field("goal", t("What should exist in the morning?"), { rows: 4, send: submitDialog }),
    h("p.dim", {}, t("The planner splits it into tasks, and the budget starts again.")),
    isOpen &&
      h(
        "p",
        {},
        t("The goal that is open now is set aside, with any plan that waits for approval."),
      ),
  ];
  return ask(t("Start a goal"), body, t("Start"), async () => {
    await post("/goal", { text: draft("goal") });
    setDraft("goal", null);
  });
}

/** @param {string} label */
async function askForPullRequest(label) {
  const { branch, title, body } = await post("/pr", { dry_run: true });
  const content = [
    h("p", {}, t("This pushes the branch {branch}. Nothing is merged.", { branch })),
    codeBlock(label, `${title}\n\n${body}`),
  ];
  return ask(label, content, t("Push"), async () => {
    const { url, note } = await post("/pr");
    notify(`${url}\n${note}`.trim(), note ? "bad" : "good");
  });
}

/**
 * @param {Home} home
 * @returns {Record<string, [string, () => unknown]>}
 */
function actions(home) {
  const pullRequest = home.pull_request ? t("Update the pull request") : t("Open the pull request");
  const reviewing = t("Review ({count})", { count: home.counts.new ?? 0 });
  return {
    pause: [t("Pause"), () => post("/pause")],
    resume: [t("Resume"), () => post("/resume")],
    retry: [t("Try now"), () => post("/resume")],
    budget: [t("Raise the budget"), () => askForCaps(home.budget)],
    answer: [t("See what waits"), () => document.getElementById("needs-you")?.focus()],
    merge: [t("Merge it now"), () => post("/merge")],
    review: [reviewing, () => location.assign(taskAddress(home.next_to_review ?? ""))],
    pr: [pullRequest, () => askForPullRequest(pullRequest)],
    goal: [t("Start a goal"), () => askForGoal(home)],
  };
}

/** @param {Home} home */
export function headline(home) {
  const outage = { tone: "warning", text: unreachable(), action: "" };
  const { tone, text, action } = connection.isLive ? home.headline : outage;
  const all = actions(home);
  const others = [
    home.next_to_review && "review",
    home.branch && "pr",
    !home.is_paused && "pause",
    "goal",
  ].filter((name) => name && name !== action);
  const link = { href: home.pull_request, target: "_blank", rel: "noopener noreferrer" };
  const hasLink = home.pull_request?.startsWith("http");
  return h(
    `section.headline.${tone}`,
    { "aria-labelledby": "headline" },
    h(
      "div.row",
      {},
      h("h1.grow", { id: "headline" }, text),
      action && actionButton(...all[action], { class: "primary" }),
    ),
    Object.entries(home.headline.resting).map(([agent, end]) => {
      const until = moment(new Date(end * 1000));
      return h("p", {}, t("{agent} hit a limit, and rests until {until}", { agent, until }));
    }),
    h(
      "div.row",
      {},
      h(
        "p.grow.dim",
        {},
        home.goal &&
          h("span.goal", { title: home.goal.text }, t("Goal: {text}", { text: home.goal.text })),
        home.branch && h("code", {}, home.branch),
        hasLink && [" ", h("a", link, t("Pull request"))],
      ),
      h(
        "div.buttons",
        {},
        others.map((name) => actionButton(...all[String(name)])),
      ),
    ),
  );
}
