// Home: what happened, and what to do now.
import { addTaskPanel } from "./add-task.js";
import { get, post } from "./api.js";
import { noteForm } from "./decisions.js";
import { h } from "./dom.js";
import { graphPanel } from "./graph.js";
import { headline } from "./headline.js";
import { doubtsPanel, needsYouPanel } from "./needs-you.js";
import { notify } from "./notice.js";
import { badge, panel, taskAddress } from "./parts.js";
import { spendPanel } from "./spend.js";
import { runningPanel, search, taskListPanel } from "./task-list.js";
import { timelinePanel } from "./timeline.js";
import { t } from "./words.js";

/** @param {import("./types.js").Discussion[]} discussions */
function discussionsPanel(discussions) {
  const rows = discussions.map(({ id, topic, state }) => {
    const link = h("a.title.grow", { href: `#/discussion/${encodeURIComponent(id)}` }, topic);
    return h("li.card.row", { key: id }, link, badge(state));
  });
  return rows.length > 0 && panel("discussions", t("Discussions"), h("ul.bare", {}, rows));
}

function plannerPanel() {
  const form = noteForm("planner", t("A note for the next plan"), async (text) => {
    await post("/planner/tell", { text });
    notify(t("The next plan is made with this note."));
  });
  return panel("planner", t("Tell the planner"), h("div.padded", {}, form));
}

/** @returns {import("./types.js").View} */
export function homeView() {
  /** @type {import("./types.js").Home} */
  let home;
  return {
    async load() {
      home = await get("/view/home", search());
    },
    title: () => (home.requests.length ? `(${home.requests.length}) layered` : "layered"),
    draw: () => [
      headline(home),
      h(
        "div.columns",
        {},
        h("div.stack.wide", {}, needsYouPanel(home), doubtsPanel(home), taskListPanel(home)),
        h(
          "div.stack.wide",
          {},
          runningPanel(home),
          spendPanel(home.budget),
          addTaskPanel(home.agents),
          home.goal && !home.goal.is_met && plannerPanel(),
          discussionsPanel(home.discussions),
        ),
      ),
      timelinePanel(home),
      graphPanel(home.graph),
    ],
    press(key) {
      if (key === "n" && home.next_to_review) location.assign(taskAddress(home.next_to_review));
      if (key === "/") document.getElementsByName("search")[0].focus();
    },
  };
}
