// One discussion: who stands where, who is answering, and the decision.
import { actionButton } from "./action.js";
import { get, post } from "./api.js";
import { noteForm } from "./decisions.js";
import { h } from "./dom.js";
import { notify } from "./notice.js";
import { badge, panel, prose, taskLink } from "./parts.js";
import { requestCard } from "./request.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").Discussion} Discussion */
/** @typedef {import("./types.js").Message} Message */

/** @param {Message} message */
function stance({ opinion, proposal, position, changed_by: cause }) {
  const isOnAProposal = proposal && (opinion === "agree" || opinion === "disagree");
  const verb = opinion === "agree" ? t("Agrees with:") : t("Disagrees with:");
  return [
    isOnAProposal && h("p", {}, h("span.dim", {}, verb), " ", proposal),
    position &&
      position !== proposal &&
      h("p", {}, h("span.dim", {}, t("Position:")), " ", h("strong", {}, position)),
    cause && h("p", {}, h("span.dim", {}, t("Changed by:")), " ", cause),
  ];
}

/** @param {Message} message */
function messageCard(message) {
  const { type, sender, round, opinion, confidence } = message;
  if (type === "end") {
    const decision = t("Decision: {decision}", { decision: message.decision ?? "" });
    return h("li.card.decided", { key: message.seq }, h("strong", {}, decision));
  }
  const facts = [
    round && t("round {round}", { round }),
    confidence !== null && `${Math.round(confidence * 100)}%`,
  ];
  return h(
    "li.card.stack",
    { key: message.seq },
    h(
      "div.row",
      {},
      h("strong", {}, type === "followup" ? t("Follow-up") : sender),
      opinion && badge(opinion),
      type === "error" && badge("failed", t("absent")),
      h("span.dim", {}, facts.filter(Boolean).join(" · ")),
    ),
    stance(message),
    message.error ? h("p.dim", {}, message.error) : prose(message.content),
  );
}

/**
 * @param {Discussion} discussion
 * @param {string} name
 */
function participant({ absent, answering, waiting, positions }, name) {
  const position = positions.find(({ members }) => members.includes(name))?.position;
  let mark = null;
  if (name in absent) mark = badge("failed", t("absent"));
  else if (answering.includes(name)) mark = badge("running", t("answering"));
  else if (waiting.includes(name)) mark = badge("waiting", t("yet to answer"));
  return h(
    "li.card",
    { key: name },
    h("div.row", {}, h("strong", {}, name), mark),
    h("p.dim", {}, position),
  );
}

/** @param {Discussion} discussion */
function decisionPanel({ id, state, requests, positions }) {
  if (requests.length)
    return panel("needs-you", t("Needs you"), h("ul.bare", {}, requests.map(requestCard)));
  if (state !== "stalled") return null;
  const end = (/** @type {string} */ text) =>
    post(`/discussions/${encodeURIComponent(id)}/end`, { text });
  const buttons = positions.map(({ position }) => actionButton(position, () => end(position)));
  return panel("needs-you", t("No consensus. You decide:"), h("div.buttons.padded", {}, buttons));
}

/**
 * @param {string} id
 * @returns {import("./types.js").View}
 */
export function discussionView(id) {
  /** @type {Discussion} */
  let discussion;

  /** @param {string} text */
  async function followUp(text) {
    const { note } = await post(`/discussions/${encodeURIComponent(id)}/followup`, { text });
    if (note) notify(note, "bad");
  }

  function draw() {
    const { topic, state, round, task, messages, participants } = discussion;
    const form =
      state !== "ended" && h("div.card", {}, noteForm(`follow:${id}`, t("Follow-up"), followUp));
    const people = participants.map((name) => participant(discussion, name));
    return [
      h(
        "div.stack",
        {},
        h("h1", {}, topic),
        h(
          "div.row",
          {},
          badge(state),
          h("span.dim", {}, t("round {round}", { round })),
          task && [h("span.dim", {}, "·"), taskLink(task)],
        ),
      ),
      decisionPanel(discussion),
      h(
        "div.columns",
        {},
        panel("messages", t("Discussion"), h("ol.bare.ruled", {}, messages.map(messageCard)), form),
        panel("participants", t("Participants"), h("ul.bare", {}, people)),
      ),
    ];
  }

  return {
    async load() {
      discussion = await get(`/view/discussions/${encodeURIComponent(id)}`);
    },
    title: () => `${discussion.topic} · layered`,
    draw,
  };
}
