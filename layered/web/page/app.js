// Picks the view from the address, and redraws it whenever the workspace changes.
import { call, follow, notify, takeToken } from "./api.js";
import { discussionView, taskView } from "./details.js";
import { h, update } from "./dom.js";
import { home } from "./home.js";
import { settings, t } from "./words.js";

const [header, main, root] = [document.querySelector("header"), document.querySelector("main"), document.documentElement];
let draw, leaving, state, isLinked = false, isStale = true, isBusy = false;

function switchLanguage() {
  localStorage.language = settings.language = settings.language === "zh" ? "en" : "zh";
  route();
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

function drawHeader() {
  const counts = Object.entries(state?.counts ?? {}).map(([name, count]) => `${count} ${t(name)}`).join(" · ");
  document.title = `${state?.requests.length ? `(${state.requests.length}) ` : ""}layered`;
  update(header, [counts, isLinked, settings.language], () => [
    h("a.brand", { href: "#/", id: "home" }, "layered"), h("span.dim.grow", {}, counts),
    h(`span.badge.${isLinked ? "done" : "waiting"}`, { role: "status" }, t(isLinked ? "live" : "reconnecting")),
    h("button", { id: "language", onclick: switchLanguage }, settings.language === "zh" ? "English" : "中文"),
    h("button", { id: "theme", onclick: switchTheme }, t("Theme")),
  ]);
}

async function refresh() {
  if (!isStale || isBusy) return;
  [isStale, isBusy] = [false, true];
  try {
    state = await call("/state");
    await draw(state);
  } catch (error) {
    if (error.status === 401) main.replaceChildren(h("section.wide", {}, t("Open the address that layered serve printed; it has the token.")));
    else if (error.status) notify(error);
  } finally {
    isBusy = false;
    drawHeader();
  }
}

function route() {
  takeToken();
  leaving?.abort();
  leaving = new AbortController();
  root.lang = settings.language;
  const [, kind, id] = location.hash.split("/");
  draw = ({ task: taskView, discussion: discussionView }[kind] ?? home)(main, id, leaving.signal);
  isStale = true;
  refresh();
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
addEventListener("hashchange", () => {
  route();
  main.focus();
});
route();
follow("/events", new AbortController().signal, () => (isStale = true), (linked) => ([isLinked, isStale] = [linked, true]));
setInterval(refresh, 250);
// Clocks run, and a discussion may be written to, without a line in the journal.
setInterval(() => (isStale ||= !document.hidden), 2000);
