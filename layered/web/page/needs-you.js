// Requests, and every task that fell short or is blocked, each with its reason and its action.
import { acceptButton, retryButton, sendBackButton } from "./decisions.js";
import { h } from "./dom.js";
import { badge, codeBlock, panel, prose, proseList, stateBadges, taskLink } from "./parts.js";
import { requestCard } from "./request.js";
import { t, word } from "./words.js";

/** @typedef {import("./types.js").TaskLine} TaskLine */

/**
 * @param {TaskLine} line
 * @param {import("./dom.js").Child} why
 * @param {import("./dom.js").Child} buttons
 */
function card(line, why, buttons) {
  const head = h("div.row", {}, stateBadges(line), taskLink(line));
  return h(
    "li.card.row",
    { key: line.id },
    h("div.grow.told", {}, head, why),
    h("div.buttons", {}, buttons),
  );
}

/** @param {TaskLine} line */
function shortCard(line) {
  const buttons = [retryButton(line), sendBackButton(line), acceptButton(line)];
  return card(line, h("div.dim", {}, prose(line.why)), buttons);
}

/** @param {{task: TaskLine, cause: TaskLine | null}} blocked */
function blockedCard({ task, cause }) {
  const why =
    cause && h("p.dim", {}, t("It waits for"), " ", taskLink(cause), ` (${word(cause.state)})`);
  return card(task, why, cause && retryButton(cause, t("Retry that one")));
}

/** @param {import("./types.js").Home} home */
export function needsYouPanel(home) {
  const cards = [
    ...home.requests.map(requestCard),
    ...home.headline.problems.map((text) =>
      h("li.card", { key: text }, codeBlock(t("Problems"), text)),
    ),
    ...home.short.map(shortCard),
    ...home.blocked.map(blockedCard),
  ];
  const count = home.headline.needs_you;
  const more = count - cards.length;
  return panel(
    "needs-you",
    [t("Needs you"), count > 0 && badge("waiting", String(count))],
    h("ul.bare", {}, cards),
    count === 0 && h("p.padded.dim", {}, t("Nothing waits for you.")),
    more > 0 && h("p.padded.dim", {}, t("{count} more are in the list below.", { count: more })),
  );
}

/** @param {import("./types.js").Home} home */
export function doubtsPanel({ headline: { doubts } }) {
  const list = h("div.card", {}, proseList(doubts));
  return doubts.length > 0 && panel("doubts", t("Worth a look"), list);
}
