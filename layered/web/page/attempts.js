// Each attempt: why it was not enough, its checks' output, and its own change.
import { get } from "./api.js";
import { Diff } from "./diff.js";
import { h } from "./dom.js";
import { notify } from "./notice.js";
import { badge, codeBlock, panel, proseList } from "./parts.js";
import { passMark } from "./proof.js";
import { redraw } from "./updates.js";
import { t } from "./words.js";

/** @type {Record<string, () => string>} */
const FILES = {
  "prompt.md": () => t("What the agent was told"),
  "reply.md": () => t("What the agent replied"),
};

/**
 * A part that is fetched when it is opened.
 * @param {string} key
 * @param {import("./dom.js").Child} summary
 * @param {() => Promise<unknown>} load
 * @param {import("./dom.js").Child} content
 */
function folded(key, summary, load, content, isOpen = false) {
  const ontoggle = (/** @type {{target: HTMLDetailsElement}} */ event) => {
    if (event.target.open) load().then(redraw, (error) => notify(error.message, "bad"));
  };
  const init = (/** @type {HTMLDetailsElement} */ element) => {
    element.open = isOpen;
  };
  return h("details.card", { key, ontoggle, init }, h("summary", {}, summary), content);
}

export class Attempts {
  /** @type {Map<string, string>} */
  #texts = new Map();
  /** @type {Map<number, Diff>} */
  #diffs = new Map();

  /** @param {string} taskId */
  constructor(taskId) {
    this.taskId = taskId;
  }

  /** @param {string} revision Keeps the changes that were opened up to date. */
  load(revision) {
    const opened = [...this.#diffs.values()].filter((diff) => diff.isLoaded);
    return Promise.all(opened.map((diff) => diff.load(revision)));
  }

  /**
   * @param {number} attempt
   * @param {string} name
   * @param {import("./dom.js").Child} summary
   */
  #output(attempt, name, summary, isOpen = false) {
    const key = `${attempt}/${name}`;
    const path = `/view/tasks/${encodeURIComponent(this.taskId)}/output`;
    const load = async () => this.#texts.set(key, (await get(path, { attempt, name })).text);
    return folded(key, summary, load, codeBlock(key, this.#texts.get(key) ?? "…"), isOpen);
  }

  /**
   * @param {import("./types.js").Attempt} attempt
   * @param {string} revision
   */
  #attempt({ number, status, reasons, checks, files }, revision) {
    const diff = this.#diffs.get(number) ?? new Diff(this.taskId, number);
    this.#diffs.set(number, diff);
    const outputs = checks.map(({ file, command, passed }) => {
      const place = file.startsWith("landing") && h("span.dim", {}, ` ${t("on the merged tree")}`);
      return this.#output(
        number,
        file,
        [passMark(passed), " ", h("code", {}, command), place],
        !passed,
      );
    });
    return panel(
      `attempt-${number}`,
      [t("Attempt {number}", { number }), status && badge(status)],
      reasons.length > 0 &&
        h("div.card", {}, h("h3", {}, t("Why it was not enough")), proseList(reasons)),
      outputs,
      folded("change", t("Its change"), () => diff.load(revision), diff.draw()),
      files.map((name) => this.#output(number, name, FILES[name]?.() ?? name)),
    );
  }

  /** @param {import("./types.js").Task} task */
  draw({ attempts, revision }) {
    if (!attempts.length) return h("p.dim", {}, t("It has not been tried yet."));
    return attempts.map((attempt) => this.#attempt(attempt, revision)).reverse();
  }
}
