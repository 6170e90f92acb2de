import { call, notify } from "./api.js";
import { graph, timeline } from "./charts.js";
import { badge, elapsed, h, heading, taskLink, update } from "./dom.js";
import { SKELETONS, settings, t } from "./words.js";

export const verdict = (task) => [badge(task.state), task.assurance && badge(task.assurance)];

export function requestCard(request, tasks) {
  const text = h("input", { id: `text-${request.id}`, placeholder: t("Your reply or reason"), "aria-label": t("Your reply or reason") });
  const task = tasks.find((one) => one.id === request.task);
  const buttons = request.options.map((option, at) => h(`button.${at ? "" : "first"}`, {
    id: `${request.id}-${at}`,
    onclick: () => call(`/requests/${request.id}/answer`, { option, text: text.value }).catch(notify),
  }, t(request.labels[at] ?? option)));
  return [
    h("div.row", {}, h("strong", {}, request.id), task && taskLink(task, request.id), h("span.dim", {}, request.kind)),
    h("pre", { tabindex: 0 }, request.message), h("div.row", {}, buttons, text),
  ];
}

function lane(view, state) {
  const task = state.tasks.find((one) => one.id === view.task);
  const name = h("span.dim", {}, `${t("Lane")} ${view.lane}${view.worker ? ` · ${view.worker}` : ""}`);
  if (!task) return h("div.row", {}, name, h("span.dim", {}, t(view.executor ? "free" : "no executor")));
  return [
    h("div.row", {}, name, h("span.grow", {}, taskLink(task, "lane")), h("span.dim", {}, elapsed(state.now - task.started)), badge(task.state)),
    h("progress", { max: 100, value: task.progress?.percentage ?? 0, "aria-label": task.title }),
    h("p.dim", {}, (task.progress?.message ?? "").slice(0, 160)),
  ];
}

const list = (tasks) => (tasks.length
  ? tasks.map((task) => h("div.row", {}, h("span.dim", {}, task.priority), h("span.grow", {}, taskLink(task, "list")), verdict(task)))
  : h("p.dim", {}, t("Nothing")));

function spend({ usage, calls, caps }) {
  const tokens = usage.input_tokens == null ? "?" : (usage.input_tokens + (usage.output_tokens ?? 0)).toLocaleString();
  return [
    h("div.figure", {}, usage.cost_usd == null ? t("cost unknown") : `$${usage.cost_usd.toFixed(2)}`),
    h("p.dim", {}, `${calls} ${t("agent calls")} · ${tokens} ${t("tokens")}\n${t("Caps")}: ${t(caps)}`),
  ];
}

function form() {
  const text = h("textarea", { "aria-label": t("Task"), spellcheck: "false" });
  const problems = h("ul", { "aria-live": "polite" });
  const check = async () => {
    const { diagnostics } = await call("/check", { text: text.value });
    problems.replaceChildren(...diagnostics.map((d) => h(`li.${d.severity}`, {}, `${d.line}: ${d.message} — ${d.fix}`)));
    return !diagnostics.some((d) => d.severity === "error");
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
  return h("section.wide", {}, heading("Add a task"), text, problems, h("button.first", { onclick: () => add().catch(notify) }, t("Add")));
}

export function home(main) {
  const [needs, lanes, queue, picture, ended, times, money, talks] = [".wide.urgent", "", "", ".wide", "", "", "", ""].map((kind) => h(`section${kind}`));
  main.replaceChildren(needs, lanes, queue, picture, ended, times, money, talks, form());
  return async (state) => {
    const { tasks, requests, problems } = state;
    update(needs, [requests, problems], () => requests.length + problems.length > 0 && [
      heading("Needs you"), requests.map((request) => requestCard(request, tasks)), problems.map((text) => h("pre", {}, text)),
    ]);
    update(lanes, [state.lanes, state.now, state.goal], () => [heading("Lanes"), state.goal && h("p", {}, `${t("Goal")}: ${state.goal}`), state.lanes.map((view) => lane(view, state))]);
    update(queue, state.queue, () => [heading("Queue"), list(state.queue.slice(0, 30))]);
    const finished = tasks.filter((task) => task.ended).sort((a, b) => b.ended - a.ended).slice(0, 15);
    update(ended, finished, () => [heading("Finished"), list(finished)]);
    const needed = new Set(tasks.flatMap((task) => task.after));
    const linked = tasks.filter((task) => task.after.length || needed.has(task.id)).slice(-60);
    update(picture, linked.map((task) => [task.id, task.state, task.after]), () => linked.length > 0 && [heading("Dependencies"), graph(linked)]);
    const begun = tasks.filter((task) => task.started && task.state !== "queued").sort((a, b) => a.started - b.started).slice(-20);
    update(times, [begun, state.now], () => [heading("Timeline"), begun.length ? timeline(begun, state.now) : list([])]);
    update(money, [state.usage, state.calls], () => [heading("Spend"), spend(state)]);
    const discussions = await call("/discussions");
    update(talks, discussions, () => [heading("Discussions"), discussions.length ? discussions.map((one) =>
      h("div.row", {}, h("a.grow", { href: `#/discussion/${encodeURIComponent(one.id)}` }, one.topic), badge(one.state))) : list([])]);
  };
}
