// Picks the view from the address, and redraws it whenever the workspace changes.
import { call, follow, notify, takeToken } from "./api.js";
import { discussionView, taskView } from "./details.js";
import { h, update } from "./dom.js";
import { home } from "./home.js";
import { settings, t } from "./words.js";

const header = document.querySelector("header");
const main = document.querySelector("main");
const root = document.documentElement;
let draw; // Redraws the current view from a state.
let leaving; // Aborted when the current view is left.
let state;
let isLinked = false;
let isStale = true;
let isBusy = false;

function switchLanguage() {
  localStorage.language = settings.language = settings.language === "zh" ? "en" : "zh";
  route();
}

function switchTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

function drawHeader() {
  const counts = Object.entries(state?.counts ?? {})
    .map(([name, count]) => `${count} ${t(name)}`)
    .join(" · ");
  const requestCount = state?.requests.length;
  document.title = requestCount ? `(${requestCount}) layered` : "layered";
  const linkTone = isLinked ? "done" : "waiting";
  const otherLanguage = settings.language === "zh" ? "English" : "中文";
  update(header, [counts, isLinked, settings.language], () => [
    h("a.brand", { href: "#/", id: "home" }, "layered"),
    h("span.dim.grow", {}, counts),
    h(`span.badge.${linkTone}`, { role: "status" }, t(isLinked ? "live" : "reconnecting")),
    h("button", { id: "language", onclick: switchLanguage }, otherLanguage),
    h("button", { id: "theme", onclick: switchTheme }, t("Theme")),
  ]);
}

async function refresh() {
  if (!isStale || isBusy) return;
  isStale = false;
  isBusy = true;
  try {
    state = await call("/state");
    await draw(state);
  } catch (error) {
    if (error.status === 401) {
      const advice = t("Open the address that layered serve printed; it has the token.");
      main.replaceChildren(h("section.wide", {}, advice));
    } else if (error.status) {
      notify(error);
    }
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
  const view = { task: taskView, discussion: discussionView }[kind] ?? home;
  draw = view(main, id, leaving.signal);
  isStale = true;
  refresh();
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
addEventListener("hashchange", () => {
  route();
  main.focus();
});
route();
follow(
  "/events",
  new AbortController().signal,
  () => (isStale = true),
  (linked) => {
    isLinked = linked;
    isStale = true;
  },
);
setInterval(refresh, 250);
// Redraw a visible page even without an event: clocks run, and a discussion may be written to,
// without a line in the journal.
setInterval(() => (isStale ||= !document.hidden), 2000);
