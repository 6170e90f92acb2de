// A task's log. Only the lines in sight are in the document, so its length costs nothing.
import { get } from "./api.js";
import { h, render } from "./dom.js";
import { clock } from "./format.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").LogRow} LogRow */

const ROW_PX = 20; // As in task.css.
const SPARE_ROWS = 30;
const CHARACTER_PX = 7.6;
const LABELS_WIDTH = 23; // In characters: the time, the writer and the gaps.
const NARROW_PX = 600; // Then the writer is left out, as in task.css.

/**
 * Breaks a line into rows. A Chinese character or an emoji takes the room of two letters.
 * @param {string} line
 * @param {number} columns
 */
function wrapped(line, columns) {
  if (line.length * 2 <= columns) return [line];
  const rows = [""];
  let used = 0;
  for (const character of line.replaceAll("\t", "    ")) {
    const width = character < "\u2e80" ? 1 : 2;
    if (used + width > columns) [rows[rows.length], used] = ["", 0];
    rows[rows.length - 1] += character;
    used += width;
  }
  return rows;
}

export class Log {
  /** @type {LogRow[]} What the guardian and layered did, without the agent's own lines. */
  history = [];
  /** @type {LogRow[]} */
  #entries = [];
  /** @type {LogRow[]} One for each line on the screen. */
  #rows = [];
  #offset = 0;
  #columns = 120;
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
    if (isAtEnd) this.#goToEnd();
  }

  #goToEnd() {
    if (this.#element) this.#element.scrollTop = this.#element.scrollHeight;
  }

  /** @param {HTMLElement} element */
  #fit(element) {
    const labels = innerWidth < NARROW_PX ? LABELS_WIDTH - 10 : LABELS_WIDTH;
    const columns = Math.max(Math.floor(element.clientWidth / CHARACTER_PX) - labels, 20);
    const isNew = !element.firstChild;
    if (columns !== this.#columns) {
      this.#columns = columns;
      this.#rows = this.#entries.flatMap((entry) => this.#rowsOf(entry));
    }
    this.#showRows();
    if (isNew) this.#goToEnd();
  }

  /** @param {LogRow} row */
  #add(row) {
    if (row[2] === "history") this.history.push(row);
    this.#entries.push(row);
    for (const one of this.#rowsOf(row)) this.#rows.push(one);
  }

  /**
   * @param {LogRow} entry
   * @returns {LogRow[]}
   */
  #rowsOf([time, writer, kind, text]) {
    const lines = (kind === "tool" ? `⚙ ${text}` : text).split("\n");
    const rows = lines.flatMap((line) => wrapped(line, this.#columns));
    return rows.map((row) => [time, writer, kind, row]);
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
          h("span.said", {}, text),
        ),
      );
    const style = { height: `${this.#rows.length * ROW_PX}px` };
    render(element, h("div.entries", { style }, rows));
  }

  draw() {
    const init = (/** @type {HTMLElement} */ element) => {
      this.#element = element;
      new ResizeObserver(() => element.isConnected && this.#fit(element)).observe(element);
    };
    const props = { role: "log", "aria-live": "off", "aria-label": t("Log"), tabindex: 0 };
    const toEnd = h("button", { type: "button", onclick: () => this.#goToEnd() }, t("To the end"));
    return [
      h("div.log", { ...props, init, onscroll: () => this.#showRows() }),
      h("div.buttons.end", {}, toEnd),
    ];
  }
}
