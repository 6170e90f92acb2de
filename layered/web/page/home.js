import { call, notify } from "./api.js";
import { graph, timeline } from "./charts.js";
import { badge, elapsed, h, heading, taskLink, update } from "./dom.js";
import { SKELETONS, settings, t } from "./words.js";

export const verdict = (task) =>
  [task.state, task.assurance, task.proof === "unknown" ? "proof unknown" : task.proof, task.tests_changed && "tests changed"]
    .filter(Boolean).map(badge);

export function requestCard(request, tasks) {
  const hint = t("Your reply or reason");
  const text = h("input", { id: `text-${request.id}`, placeholder: hint, "aria-label": hint });
  const task = tasks.find((one) => one.id === request.task);
  const buttons = request.options.map((option, index) => h(`button.${index === 0 ? "first" : ""}`, {
    id: `${request.id}-${index}`,
    onclick: () =>
      call(`/requests/${request.id}/answer`, { option, text: text.value }).catch(notify),
  }, t(request.labels[index] ?? option)));
  return [
    h("div.row", {},
      h("strong", {}, request.id),
      task && taskLink(task, request.id),
      h("span.dim", {}, request.kind)),
    h("pre", { tabindex: 0 }, request.message),
    h("div.row", {}, buttons, text),
  ];
}

function lane(view, state) {
  const task = state.tasks.find((one) => one.id === view.task);
  const worker = view.worker ? ` · ${view.worker}` : "";
  const name = h("span.dim", {}, `${t("Lane")} ${view.lane}${worker}`);
  if (!task) {
    return h("div.row", {}, name, h("span.dim", {}, t(view.executor ? "free" : "no executor")));
  }
  return [
    h("div.row", {},
      name,
      h("span.grow", {}, taskLink(task, "lane")),
      h("span.dim", {}, elapsed(state.now - task.started)),
      badge(task.state)),
    h("progress", { max: 100, value: task.progress?.percentage ?? 0, "aria-label": task.title }),
    h("p.dim", {}, (task.progress?.message ?? "").slice(0, 160)),
  ];
}

const nothing = () => h("p.dim", {}, t("Nothing"));

function list(tasks) {
  if (!tasks.length) return nothing();
  return tasks.map((task) => h("div.row", {},
    h("span.dim", {}, task.priority),
    h("span.grow", {}, taskLink(task, "list")),
    verdict(task)));
}

const discussionRow = (discussion) => h("div.row", {},
  h("a.grow", { href: `#/discussion/${encodeURIComponent(discussion.id)}` }, discussion.topic),
  badge(discussion.state));

function spend({ usage, calls, caps }) {
  const tokens = usage.input_tokens == null
    ? "?"
    : (usage.input_tokens + (usage.output_tokens ?? 0)).toLocaleString();
  const cost = usage.cost_usd == null ? t("cost unknown") : `$${usage.cost_usd.toFixed(2)}`;
  const counts = `${calls} ${t("agent calls")} · ${tokens} ${t("tokens")}`;
  return [h("div.figure", {}, cost), h("p.dim", {}, `${counts}\n${t("Caps")}: ${t(caps)}`)];
}

function form() {
  const text = h("textarea", { "aria-label": t("Task"), spellcheck: "false" });
  const problems = h("ul", { "aria-live": "polite" });
  const check = async () => {
    const { diagnostics } = await call("/check", { text: text.value });
    problems.replaceChildren(...diagnostics.map(({ severity, line, message, fix }) =>
      h(`li.${severity}`, {}, `${line}: ${message} — ${fix}`)));
    return !diagnostics.some((diagnostic) => diagnostic.severity === "error");
  };
  const add = async () => {
    if (!(await check())) return;
    await call("/tasks", { document: text.value });
    text.value = SKELETONS[settings.language];
  };
  let timer;
  text.value = SKELETONS[settings.language];
  text.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => check().catch(notify), 300);
  });
  const button = h("button.first", { onclick: () => add().catch(notify) }, t("Add"));
  return h("section.wide", {}, heading("Add a task"), text, problems, button);
}

export function home(main) {
  const needsYou = h("section.wide.urgent");
  const lanes = h("section");
  const queue = h("section");
  const dependencies = h("section.wide");
  const ended = h("section");
  const times = h("section");
  const spending = h("section");
  const discussionList = h("section");
  main.replaceChildren(
    needsYou, lanes, queue, dependencies, ended, times, spending, discussionList, form(),
  );
  return async (state) => {
    const { tasks, requests, problems } = state;
    update(needsYou, [requests, problems], () => requests.length + problems.length > 0 && [
      heading("Needs you"),
      requests.map((request) => requestCard(request, tasks)),
      problems.map((text) => h("pre", {}, text)),
    ]);
    update(lanes, [state.lanes, state.now, state.goal], () => [
      heading("Lanes"),
      state.goal && h("p", {}, `${t("Goal")}: ${state.goal}`),
      state.lanes.map((view) => lane(view, state)),
    ]);
    update(queue, state.queue, () => [heading("Queue"), list(state.queue.slice(0, 30))]);
    const finished = tasks
      .filter((task) => task.ended)
      .sort((a, b) => b.ended - a.ended)
      .slice(0, 15);
    update(ended, finished, () => [heading("Finished"), list(finished)]);
    const needed = new Set(tasks.flatMap((task) => task.after));
    const linked = tasks.filter((task) => task.after.length || needed.has(task.id)).slice(-60);
    const graphFacts = linked.map((task) => [task.id, task.state, task.after]);
    update(dependencies, graphFacts, () =>
      linked.length > 0 && [heading("Dependencies"), graph(linked)]);
    const begun = tasks
      .filter((task) => task.started && task.state !== "queued")
      .sort((a, b) => a.started - b.started)
      .slice(-20);
    update(times, [begun, state.now], () => [
      heading("Timeline"),
      begun.length ? timeline(begun, state.now) : nothing(),
    ]);
    update(spending, [state.usage, state.calls], () => [heading("Spend"), spend(state)]);
    const discussions = await call("/discussions");
    update(discussionList, discussions, () => [
      heading("Discussions"),
      discussions.length ? discussions.map(discussionRow) : nothing(),
    ]);
  };
}
