// A task's log. Only the lines in sight are in the document, so its length costs nothing.
import { get } from "./api.js";
import { h, render } from "./dom.js";
import { clock } from "./format.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").LogRow} LogRow */

const ROW_PX = 20; // As in task.css.
const SPARE_ROWS = 30;

export class Log {
  /** @type {LogRow[]} What the guardian and layered did, without the agent's own lines. */
  history = [];
  /** @type {LogRow[]} One for each line of text. */
  #rows = [];
  #offset = 0;
  #widest = 0;
  /** @type {HTMLElement | null} */
  #element = null;

  /** @param {string} taskId */
  constructor(taskId) {
    this.path = `/view/tasks/${encodeURIComponent(taskId)}/log`;
  }

  async load() {
    const element = this.#element;
    const before = this.#rows.length;
    let hasMore = true;
    while (hasMore) {
      const part = await get(this.path, { offset: this.#offset });
      for (const row of part.rows) this.#add(row);
      this.#offset = part.offset;
      hasMore = part.has_more;
    }
    if (!element || before === this.#rows.length) return;
    const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < ROW_PX;
    this.#showRows();
    if (isAtEnd) element.scrollTop = element.scrollHeight;
  }

  /** @param {LogRow} row */
  #add(row) {
    const [time, writer, kind, text] = row;
    if (kind === "history") this.history.push(row);
    for (const line of text.split("\n")) {
      this.#rows.push([time, writer, kind, line]);
      this.#widest = Math.max(this.#widest, line.length);
    }
  }

  #showRows() {
    const element = this.#element;
    if (!element) return;
    const first = Math.max(Math.floor(element.scrollTop / ROW_PX) - SPARE_ROWS, 0);
    const count = Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS;
    const rows = this.#rows
      .slice(first, first + count)
      .map(([time, writer, kind, text], at) =>
        h(
          `div.entry.${kind}`,
          { key: first + at, style: { top: `${(first + at) * ROW_PX}px` } },
          h("time", {}, clock(new Date(time), true)),
          h("span.writer", { title: writer }, writer || "layered"),
          h("span.said", {}, kind === "tool" ? `⚙ ${text}` : text),
        ),
      );
    const style = { height: `${this.#rows.length * ROW_PX}px`, width: `${this.#widest + 26}ch` };
    render(element, h("div.entries", { style }, rows));
  }

  draw() {
    const init = (/** @type {HTMLElement} */ element) => {
      this.#element = element;
      this.#showRows();
    };
    const props = { role: "log", "aria-live": "off", "aria-label": t("Log"), tabindex: 0 };
    return h("div.log", { ...props, init, onscroll: () => this.#showRows() });
  }
}
