// Picks the view from the address, and keeps it up to date.
import { holdMovedButtons } from "./action.js";
import { connection, Refusal, takeToken, unreachable } from "./api.js";
import { discussionView } from "./discussion.js";
import { h, render } from "./dom.js";
import { header } from "./header.js";
import { homeView } from "./home.js";
import { hideNotice } from "./notice.js";
import { taskView } from "./task.js";
import { updates } from "./updates.js";
import { language, switchLanguage, t } from "./words.js";

const EVERY_MS = 1000;
const HIDDEN_EVERY_MS = 15_000; // A hidden tab still counts the requests in its title.
const TYPING_PAUSE_MS = 2000;
const top = /** @type {HTMLElement} */ (document.querySelector("header"));
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
/** @type {Map<string, number>} How far each view was scrolled when it was left. */
const scrolls = new Map();
let typedAt = -Infinity;

/** A view with its loading: one load at a time, and one more if that is asked for meanwhile. */
class Screen {
  #isLoaded = false;
  #isLoading = false;
  #isStale = false;
  #isNew = true;
  #problem = "";
  #timer = 0;

  /** @param {string} address */
  constructor(address) {
    const [kind, id = ""] = address.split("/");
    const make = { task: taskView, discussion: discussionView }[kind] ?? homeView;
    this.address = address;
    this.view = make(new URLSearchParams(`id=${id}`).get("id") ?? "");
  }

  async load() {
    this.#isStale = true;
    if (this.#isLoading) return;
    clearTimeout(this.#timer);
    this.#isLoading = true;
    while (this.#isStale && this === screen) {
      this.#isStale = false;
      await this.#loadOnce();
      this.draw();
    }
    this.#isLoading = false;
    if (this !== screen) return;
    this.#timer = setTimeout(() => this.load(), document.hidden ? HIDDEN_EVERY_MS : EVERY_MS);
  }

  async #loadOnce() {
    try {
      await this.view.load();
      this.#isLoaded = true;
      this.#problem = "";
      if (!connection.isLive) hideNotice();
      connection.isLive = true;
    } catch (error) {
      connection.isLive = error instanceof Refusal;
      if (!(error instanceof Refusal)) return;
      const advice = t("Open the address that layered serve printed; it has the token.");
      this.#problem = error.status === 401 ? advice : error.message;
    }
  }

  draw() {
    if (this !== screen) return;
    document.documentElement.lang = language();
    render(top, header(connection.isLive, onLanguage));
    const problem = this.#problem || (!this.#isLoaded && !connection.isLive && unreachable());
    if (problem) render(main, h("h1.kept", {}, problem));
    if (problem || !this.#isLoaded) return;
    const focused = document.activeElement;
    document.title = this.view.title();
    const stale = !connection.isLive && h("p.problem", {}, t("This is how things last stood."));
    const key = `${this.address} ${language()}`;
    render(main, h("div.stack.wide", { key }, stale, this.view.draw()));
    if (focused && !focused.isConnected) main.focus({ preventScroll: true });
    holdMovedButtons(this.#isNew);
    if (this.#isNew) scrollTo(0, scrolls.get(this.address) ?? 0);
    this.#isNew = false;
  }

  /** @param {string} key */
  press(key) {
    if (this.#isLoaded) this.view.press?.(key);
  }
}

function currentAddress() {
  takeToken();
  return location.hash.split("/").slice(1, 3).join("/");
}

let screen = new Screen(currentAddress());

function openScreen() {
  scrolls.set(screen.address, scrollY);
  screen = new Screen(currentAddress());
  screen.load();
}

function onLanguage() {
  switchLanguage();
  openScreen();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {Element} */ (event.target);
  const isTyping = target.closest("input, textarea, select, dialog");
  if (event.key === "Escape") {
    hideNotice();
    if (!event.isComposing) target.closest("details.file")?.querySelector("summary")?.focus();
  }
  // A field may vanish in the middle of a sentence, whose rest must not be taken for shortcuts.
  if (isTyping || event.timeStamp - typedAt < TYPING_PAUSE_MS) {
    typedAt = ["Enter", "Escape", "Tab"].includes(event.key) ? -Infinity : event.timeStamp;
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.key === "/") event.preventDefault();
  screen.press(event.key);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  if (currentAddress() === screen.address) {
    screen.draw(); // Another tab of the same task.
    return;
  }
  openScreen();
  render(main, null); // The view that is left must take no click while the next one loads.
  main.focus({ preventScroll: true });
});
addEventListener("keydown", onKey);
addEventListener("pointerdown", () => {
  typedAt = -Infinity;
});
addEventListener("visibilitychange", () => screen.load());
updates.addEventListener("redraw", () => screen.draw());
updates.addEventListener("reload", () => screen.load());
screen.load();
