// A request that waits for the guardian, with a button for each answer.
import { actionButton } from "./action.js";
import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { draft, field, setDraft } from "./field.js";
import { notify } from "./notice.js";
import { badge, codeBlock, prose, taskLink } from "./parts.js";
import { t } from "./words.js";

/** @type {Record<string, () => string>} */
const KINDS = {
  permission: () => t("Permission"),
  commands: () => t("Commands"),
  plan: () => t("Plan"),
  choices: () => t("Plan"),
  decision: () => t("Decision"),
};
const TAKES_A_REASON = ["reply", "reject", "deny"];

/** @param {import("./types.js").Request} request */
export function requestCard(request) {
  const name = `request:${request.id}`;

  /** @param {string} option */
  async function answer(option) {
    const picks = request.choices.map(({ options }, place) => {
      const picked = options.indexOf(draft(`${name}:${place}`));
      return picked > 0 ? `${place + 1}${"abcde"[picked]}, ` : "";
    });
    await post(`/requests/${request.id}/answer`, { option, text: picks.join("") + draft(name) });
    setDraft(name, null);
  }

  /** @param {string} option */
  function choose(option) {
    if (request.discussion && option === "reply") {
      const decision = h("p.kept", {}, h("strong", {}, draft(name)));
      return ask(t("End the discussion with this decision?"), decision, t("Yes"), () =>
        answer(option),
      );
    }
    if (!request.ends_work.includes(option)) return answer(option);
    const title = request.task ? t("Cancel this task?") : t("Give the goal up?");
    const body = h("p", {}, h("strong", {}, request.task?.title));
    return ask(title, body, t("Yes"), () => answer(option));
  }

  async function askThePanel() {
    const path = `/discussions/${encodeURIComponent(request.discussion)}/followup`;
    const { note } = await post(path, { text: draft(name) });
    setDraft(name, null);
    if (note) notify(note, "bad");
  }

  const takesReply = request.options.includes("reply");
  let label = takesReply ? t("Your reply") : t("A reason, if you refuse");
  let send = takesReply ? () => answer("reply") : undefined;
  if (request.discussion) [label, send] = [t("A question, a reason or a decision"), askThePanel];
  const buttons = request.options.map((option, place) =>
    actionButton(request.labels[place], () => choose(option), {
      key: place,
      class: place === 0 && request.kind !== "decision" && "primary",
    }),
  );
  const kind = KINDS[request.kind]?.() ?? t("Question");
  return h(
    "li.card.request",
    { key: request.id },
    h(
      "div.row",
      {},
      badge("waiting", kind),
      request.task && taskLink(request.task),
      h("span.dim", {}, request.id),
    ),
    request.choices.map(({ question, options }, place) =>
      field(`${name}:${place}`, question, { choices: options }),
    ),
    request.html ? prose(request.html) : codeBlock(request.id, request.message),
    request.grants.length > 0 &&
      h("p.dim", {}, t("Always would allow: {names}", { names: request.grants.join("; ") })),
    h(
      "div.buttons",
      {},
      request.options.some((option) => TAKES_A_REASON.includes(option)) &&
        field(name, label, { rows: 1, hidesLabel: true, send }),
      request.discussion && actionButton(t("Ask the panel"), askThePanel),
      buttons,
    ),
  );
}
