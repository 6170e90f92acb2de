// The bar on top of every view.
import { h } from "./dom.js";
import { badge } from "./parts.js";
import { language, t } from "./words.js";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.theme = root.dataset.theme;
}

/**
 * @param {boolean} isLive Whether the server answered the last time that it was asked.
 * @param {() => void} onLanguage
 */
export function header(isLive, onLanguage) {
  const isChinese = language() === "zh";
  const other = { type: "button", lang: isChinese ? "en" : "zh", onclick: onLanguage };
  const link = isLive ? badge("done", t("live")) : badge("failed", t("reconnecting"));
  return h(
    "div.row",
    {},
    h("span.grow", {}, h("a.brand", { href: "#/" }, "layered")),
    h("span", { role: "status" }, link),
    h("button", other, isChinese ? "English" : "中文"),
    h("button", { type: "button", onclick: switchTheme }, t("Theme")),
  );
}
