// A change, file by file. A line's number opens a comment on it.
import { act } from "./action.js";
import { get } from "./api.js";
import { commentName, commentNames } from "./comments.js";
import { h } from "./dom.js";
import { field, setDraft } from "./field.js";
import { badge, prose } from "./parts.js";
import { redraw } from "./updates.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").DiffFile} DiffFile */

/** @type {Record<string, string>} */
const ROW_CLASSES = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };
/** @type {Record<string, () => string>} */
const CHANGES = {
  added: () => t("new file"),
  removed: () => t("deleted"),
  renamed: () => t("renamed"),
  binary: () => t("binary"),
};

/** @param {DiffFile} file */
function marks(file) {
  return [
    file.is_test && badge("tests_changed", t("test")),
    CHANGES[file.change] && badge("change", CHANGES[file.change]()),
    h("span.plus", {}, `+${file.added}`),
    h("span.minus", {}, `−${file.removed}`),
  ];
}

/**
 * Only one number of a file is a tab stop. The arrow keys reach the others.
 * @param {KeyboardEvent} event
 */
function moveAmongNumbers(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const from = /** @type {HTMLElement} */ (event.target);
  if (!step || !from.matches("button.number")) return;
  event.preventDefault();
  const numbers = numbersIn(/** @type {Element} */ (event.currentTarget));
  numbers[numbers.indexOf(from) + step]?.focus();
}

/** @param {Element} element */
function numbersIn(element) {
  return /** @type {HTMLElement[]} */ ([...element.querySelectorAll("button.number")]);
}

/**
 * @param {DiffFile} file
 * @param {(line: number) => boolean} belongsHere
 */
function remarksOn(file, belongsHere) {
  return file.remarks
    .filter(([line]) => belongsHere(line))
    .map(([, html]) =>
      h("div.comment.row", {}, badge("remark", t("remark"), "warning"), prose(html)),
    );
}

/** @param {string} name */
function commentBox(name) {
  const onclick = () => {
    setDraft(name, null);
    redraw();
  };
  const input = field(name, t("Your comment goes back with the task"), {
    rows: 2,
    hidesLabel: true,
    changed: redraw,
  });
  return h(
    "div.comment.buttons",
    { key: name },
    input,
    h("button", { type: "button", onclick }, t("Remove")),
  );
}

/** @param {string} name */
function openComment(name) {
  const find = () => document.getElementsByName(name)[0];
  if (!find()) setDraft(name, "");
  redraw();
  find()?.focus();
}

export class Diff {
  /** @type {DiffFile[] | null} */
  #files = null;
  #problem = "";
  #revision = "";
  #loaded = ""; // As the server sent it, to tell whether it has changed.
  /** @type {{basis: string, spec: import("./dom.js").Child} | null} */
  #drawn = null;

  /**
   * @param {string} taskId
   * @param {number} attempt 0 is the whole task, and takes comments.
   */
  constructor(taskId, attempt) {
    this.taskId = taskId;
    this.attempt = attempt;
    this.path = `/view/tasks/${encodeURIComponent(taskId)}/diff`;
  }

  /** @param {string} revision The diff is fetched again only when this has changed. */
  async load(revision) {
    if (revision === this.#revision) return;
    try {
      /** @type {DiffFile[]} */
      const files = (await get(this.path, { attempt: this.attempt })).files;
      const loaded = JSON.stringify(files);
      if (loaded !== this.#loaded) [this.#files, this.#loaded, this.#drawn] = [files, loaded, null];
      this.#problem = "";
    } catch (error) {
      if (!(error instanceof Error && "status" in error)) throw error;
      this.#problem = error.message;
    }
    this.#revision = revision;
  }

  get isLoaded() {
    return this.#revision !== "";
  }

  /** @param {number} step 1 for the next file, and -1 for the one before. */
  goToFile(step) {
    const files = [...document.querySelectorAll(".changes details.file")];
    const at = files.findIndex((file) => file.contains(document.activeElement));
    files[Math.max(at + step, 0)]?.querySelector("summary")?.focus();
  }

  /** Thousands of rows are described only when one has changed. */
  draw() {
    if (this.#problem) return h("p.padded.dim", {}, this.#problem);
    if (!this.#files?.length) return h("p.padded.dim", {}, this.#files ? t("No change.") : "…");
    const comments = commentNames(this.taskId);
    const basis = JSON.stringify([comments, this.#files.map((file) => file.rows.length)]);
    if (this.#drawn?.basis !== basis) {
      const files = this.#files.map((file, place) => this.#file(file, place, new Set(comments)));
      const spec = h("div.diff", {}, this.#fileList(this.#files), h("div.stack", {}, files));
      this.#drawn = { basis, spec };
    }
    return this.#drawn.spec;
  }

  /** @param {DiffFile[]} files */
  #fileList(files) {
    const rows = files.map((file, place) => {
      const onclick = () => document.getElementById(`file-${this.attempt}-${place}`)?.focus();
      const name = h("button.link.grow", { type: "button", onclick }, file.path);
      return h("li.row", {}, name, file.is_test && badge("tests_changed", t("test")));
    });
    return h("ul.bare.files", { "aria-label": t("Files") }, rows);
  }

  /**
   * @param {DiffFile} file
   * @param {number} place
   * @param {Set<string>} comments
   */
  #file(file, place, comments) {
    const left = file.size - file.rows.length;
    const showMore = async () => {
      const head = /** @type {HTMLElement} */ (
        document.getElementById(`file-${this.attempt}-${place}`)
      );
      const shown = numbersIn(head.parentElement ?? head).length;
      const query = { attempt: this.attempt, file: place, start: file.rows.length };
      file.rows.push(...(await get(this.path, query)).rows);
      redraw();
      (numbersIn(head.parentElement ?? head)[shown] ?? head).focus({ preventScroll: true });
    };
    const onclick = (/** @type {{currentTarget: Element}} */ event) =>
      act(event.currentTarget, showMore);
    const name = file.was ? `${file.was} → ${file.path}` : file.path;
    const props = {
      tabindex: 0,
      role: "group",
      "aria-label": file.path,
      onkeydown: moveAmongNumbers,
    };
    return h(
      "details.file",
      { key: `${place} ${file.path}`, open: true },
      h("summary", { id: `file-${this.attempt}-${place}` }, h("code.grow", {}, name), marks(file)),
      remarksOn(file, (line) => !file.rows.some((row) => row[2] === line)),
      file.rows.length > 0 &&
        h(
          "div.rows",
          props,
          file.rows.map((row, at) => this.#row(file, row, at, comments)),
        ),
      left > 0 &&
        h(
          "button.fold",
          { type: "button", onclick },
          t("Show more ({count} lines are folded)", { count: left }),
        ),
    );
  }

  /**
   * @param {DiffFile} file
   * @param {import("./types.js").DiffRow} row
   * @param {number} at
   * @param {Set<string>} comments
   */
  #row(file, row, at, comments) {
    const [sign, old, now, html] = row;
    const name = commentName(this.taskId, file.path, row);
    const takesComment = !this.attempt && (old ?? now) !== null;
    const numbers = [h("span", {}, old ?? ""), h("span", {}, now ?? "")];
    const props = {
      type: "button",
      tabindex: at === file.rows.findIndex((one) => one[1] ?? one[2]) ? 0 : -1,
      title: t("Comment on line {number}", { number: now ?? old ?? "" }),
      onclick: () => openComment(name),
    };
    return [
      h(
        "div.line",
        { class: ROW_CLASSES[sign] },
        takesComment ? h("button.number", props, numbers) : h("span.number", {}, numbers),
        h("span.sign", {}, "+-".includes(sign) ? sign : ""),
        h("code", { html }),
      ),
      remarksOn(file, (line) => line === now),
      takesComment && comments.has(name) && commentBox(name),
    ];
  }
}
