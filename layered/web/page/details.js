import { call, follow, notify } from "./api.js";
import { badge, h, heading, prose, update } from "./dom.js";
import { requestCard, verdict } from "./home.js";
import { t } from "./words.js";

const ACTIONS = { done: [], partial: ["retry", "accept"], failed: ["retry", "accept"], cancelled: ["retry"] };
const text = (name, value) => value && [h("h3", {}, t(name)), prose(value)];
const bullets = (name, rows) => rows.length > 0 && [h("h3", {}, t(name)), h("ul", {}, rows.map((row) => h("li", {}, prose(row))))];
const joined = (rows) => rows.map((row) => Object.values(row).filter(Boolean).join(" — "));
const extras = (document) => document.extra.sections.map((section) => text(section.heading, section.text));

const taskPart = (task) => [
  heading("Task"), text("Background", task.background), text("Goal", task.goal), bullets("Input files", joined(task.inputs)),
  bullets("Constraints", task.constraints), bullets("Criteria", task.criteria.map((row) => row.text)), extras(task),
];

const resultPart = (result) => [heading("Result"), !result ? h("p.dim", {}, t("Nothing")) : [
  prose(result.summary), result.verification.length > 0 && h("h3", {}, t("Evidence")),
  result.verification.map((row) => h("div.row", {}, badge(row.verdict), h("div.grow", {}, prose(row.criterion), h("div.dim", {}, prose(row.evidence))))),
  bullets("Outputs", joined(result.outputs)), bullets("Problems", joined(result.problems)), bullets("Next steps", result.suggestions), extras(result),
]];

const diffLine = (line) => h(`span.${{ "+": "added", "-": "removed", "@": "running" }[line[0]] ?? ""}`, {}, `${line}\n`);

export function taskView(main, id, signal) {
  const path = `/tasks/${id}`;
  const [top, needs, task, result, diff] = [".wide", ".wide.urgent", "", "", ".wide"].map((kind) => h(`section${kind}`));
  const log = h("pre", { tabindex: 0, role: "log" });
  main.replaceChildren(top, needs, task, result, diff, h("section.wide", {}, heading("Log"), log));
  follow(`${path}/events`, signal, ({ type, data }) => {
    const wasAtEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 8;
    log.append(`${type === "finish" ? t(data.state) : data.message}\n`);
    if (wasAtEnd) log.scrollTop = log.scrollHeight;
  });
  let diffedAt;
  return async (state) => {
    const found = await call(path);
    const row = state.tasks.find((one) => one.id === found.id) ?? found;
    const buttons = () => (ACTIONS[found.state] ?? ["cancel"]).map((action) => h("button", { id: action, onclick: () => call(`${path}/${action}`, {}).catch(notify) }, t(action)));
    update(top, [found.state, row.assurance, row.proof], () => h("div.row", {}, h("h1.grow", {}, found.title), h("span.dim", {}, found.id), verdict({ ...row, state: found.state }), buttons()));
    const requests = state.requests.filter((request) => request.task === found.id);
    update(needs, requests, () => requests.length > 0 && [heading("Needs you"), requests.map((request) => requestCard(request, []))]);
    update(task, found.task, () => taskPart(found.task));
    update(result, [found.result], () => resultPart(found.result));
    if (diffedAt === (diffedAt = found.updatedAt)) return;
    const { text: changes } = await call(`${path}/diff`).catch(() => ({ text: "" }));
    update(diff, changes, () => changes && [heading("Diff"), h("pre", { tabindex: 0 }, changes.trimEnd().split("\n").slice(0, 5000).map(diffLine))]);
  };
}

const bubble = (message) => h(`div.bubble.${message.from === "user" ? "mine" : ""}`, {},
  h("div.row", {}, h("strong", {}, message.from), message.round && h("span.dim", {}, `${t("round")} ${message.round}`), message.opinion && badge(message.opinion)),
  prose(message.content ?? message.error ?? `**${t("Decision")}**: ${message.decision}`));

export function discussionView(main, id) {
  const path = `/discussions/${id}`;
  const part = h("section.wide");
  main.replaceChildren(part);
  const send = (event) => {
    event.preventDefault();
    const input = event.target.querySelector("input");
    call(`${path}/followup`, { text: input.value }).then((talk) => {
      document.getElementById("follow-up").value = "";
      if (talk.note) notify(new Error(talk.note));
    }, notify);
  };
  return async () => {
    const talk = await call(path);
    update(part, talk, () => [
      h("div.row", {}, h("h1.grow", {}, talk.topic), badge(talk.state)), talk.messages.map(bubble),
      talk.state !== "ended" && h("form.row", { onsubmit: send },
        h("input", { id: "follow-up", placeholder: t("Follow-up"), "aria-label": t("Follow-up") }), h("button.first", {}, t("Send"))),
    ]);
  };
}
