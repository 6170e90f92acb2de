// All tasks, to search, filter and page through. The open ones come first, in running order.
import { h } from "./dom.js";
import { draft, field, setDraft } from "./field.js";
import { dollars, duration, moment } from "./format.js";
import { panel, prose, stateBadges, taskAddress, taskLink, toneOf } from "./parts.js";
import { reload } from "./updates.js";
import { t, word } from "./words.js";

/** @typedef {import("./types.js").Home} Home */
/** @typedef {import("./types.js").TaskLine} TaskLine */

const DONE = ["proven", "done", "claimed", "accepted"];
const SHORT = ["failed", "partial", "replaced", "undone", "cancelled"];
const GROUPS = ["new", ...DONE, ...SHORT, "running", "waiting", "blocked", "queued"];

/** What is asked of the server. It is kept as drafts are, so Back finds the same page. */
export function search() {
  return { words: draft("search"), group: draft("group"), page: Number(draft("page")) };
}

/** @param {number} page */
function turnTo(page) {
  setDraft("page", String(page));
  reload();
}

/** @param {string} group */
function groupName(group) {
  if (group === "new") return t("to review");
  return group === "done" ? t("done, not proven") : word(group);
}

/** @param {Record<string, number>} counts */
function filters(counts) {
  const chosen = search().group;
  const shown = GROUPS.filter((group) => counts[group] || group === chosen);
  const buttons = shown.map((group) => {
    const onclick = () => {
      setDraft("group", group === chosen ? null : group);
      turnTo(0);
    };
    const props = { key: group, type: "button", "aria-pressed": String(group === chosen), onclick };
    const tone = group === "done" ? "quiet" : toneOf(group);
    return h(
      `button.chip.${tone}`,
      props,
      h("strong", {}, counts[group] ?? 0),
      " ",
      groupName(group),
    );
  });
  return h("div.row", { role: "group", "aria-label": t("Filter") }, buttons);
}

/**
 * @param {TaskLine} line
 * @param {number} now
 */
function row(line, now) {
  const isRunning = line.state === "running";
  const facts = [
    line.id,
    !line.ended && `P${line.priority}`,
    line.ended > 0 && moment(new Date(line.ended * 1000)),
    line.started > 0 &&
      (isRunning || line.ended > 0) &&
      duration((line.ended || now) - line.started),
    line.cost_usd !== null && dollars(line.cost_usd),
  ];
  const replacement = h("a", { href: taskAddress(line.replaced_by) }, line.replaced_by);
  return h(
    "li.card.row",
    { key: line.id, class: line.is_new && "unseen" },
    h(
      "div.grow.told",
      {},
      taskLink(line),
      h(
        "p.dim.small",
        {},
        facts.filter(Boolean).join(" · "),
        line.replaced_by && [" · ", t("replaced by"), " ", replacement],
      ),
      line.why && h("div.dim.small", {}, prose(line.why)),
    ),
    h("div.row", {}, stateBadges(line)),
  );
}

/** @param {Home} home */
function pager({ total, page_size: size }) {
  const last = Math.max(Math.ceil(total / size) - 1, 0);
  const page = Math.min(search().page, last);
  const range = { first: page * size + 1, last: Math.min((page + 1) * size, total), total };
  const button = (/** @type {string} */ label, /** @type {number} */ to) =>
    h(
      "button",
      { type: "button", disabled: to < 0 || to > last, onclick: () => turnTo(to) },
      label,
    );
  return h(
    "div.row.padded",
    {},
    h("span.grow.dim", {}, total ? t("{first}–{last} of {total}", range) : t("No tasks.")),
    last > 0 && [button(t("Previous"), page - 1), button(t("Next"), page + 1)],
  );
}

/** @param {Home} home */
export function taskListPanel(home) {
  const input = field("search", t("Search the tasks"), {
    hidesLabel: true,
    changed: () => turnTo(0),
  });
  return panel(
    "tasks",
    t("Tasks"),
    h("div.stack.padded.ruled", {}, input, filters(home.counts)),
    h(
      "ul.bare.ruled",
      {},
      home.tasks.map((line) => row(line, home.now)),
    ),
    pager(home),
  );
}

/** @param {Home} home */
export function runningPanel(home) {
  const cards = home.running.map((line) =>
    h(
      "li.card",
      { key: line.id },
      h(
        "div.row",
        {},
        h("span.grow", {}, taskLink(line)),
        h("span.dim", {}, duration(home.now - line.started)),
      ),
      h("p.dim.small.one-line", {}, line.progress || word(line.state)),
    ),
  );
  return cards.length > 0 && panel("running", t("Under way"), h("ul.bare", {}, cards));
}
