// Which task builds on which. Each column depends only on those to its left.
import { h } from "./dom.js";
import { panel, taskAddress, toneOf } from "./parts.js";
import { t, word } from "./words.js";

/** @typedef {import("./types.js").TaskLine} TaskLine */
/** @typedef {{line: TaskLine, column: number, row: number}} Node */

const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [196, 68, 40, 10];

/**
 * Puts each task beside its first dependency where that row is free, so chains run straight.
 * @param {TaskLine[]} lines
 */
function layOut(lines) {
  const byId = new Map(lines.map((line) => [line.id, line]));
  /** @type {Map<string, Node>} */
  const nodes = new Map();
  const taken = new Set();
  let rows = 0;

  /**
   * @param {TaskLine} line
   * @returns {Node}
   */
  function place(line) {
    const known = nodes.get(line.id);
    if (known) return known;
    const needed = line.after.flatMap((id) => byId.get(id) ?? []).map(place);
    const column = Math.max(-1, ...needed.map((node) => node.column)) + 1;
    let row = needed[0]?.row ?? rows;
    while (taken.has(`${column} ${row}`)) row += 1;
    taken.add(`${column} ${row}`);
    rows = Math.max(rows, row + 1);
    nodes.set(line.id, { line, column, row });
    return { line, column, row };
  }

  const isNeeded = new Set(lines.flatMap((line) => line.after));
  for (const line of lines.filter(({ id }) => !isNeeded.has(id))) place(line);
  return nodes;
}

/** @param {Node} node */
function corner({ column, row }) {
  return [column * (WIDTH + GAP_X), row * (HEIGHT + GAP_Y)];
}

/**
 * @param {Node} from
 * @param {Node} to
 */
function edge(from, to) {
  const [[left, top], [x, y]] = [corner(from), corner(to)];
  const [start, end, bend] = [top + HEIGHT / 2, y + HEIGHT / 2, x - GAP_X / 2];
  const curve = `M${left + WIDTH} ${start} H${x - GAP_X} C${bend} ${start} ${bend} ${end} ${x} ${end}`;
  return h("path", { key: `${from.line.id} ${to.line.id}`, d: `${curve} m-6 -4 l6 4 l-6 4` });
}

/** @param {Node} node */
function box(node) {
  const { id, title, group } = node.line;
  const [left, top] = corner(node);
  const style = { left: `${left}px`, top: `${top}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
  const props = { key: id, href: taskAddress(id), title, style };
  return h(
    `a.node.${toneOf(group)}`,
    props,
    h("span.small", {}, word(group)),
    h("span.name", {}, title),
  );
}

/** @param {TaskLine[]} lines */
export function graphPanel(lines) {
  if (!lines.length) return null;
  const nodes = layOut(lines);
  const all = [...nodes.values()];
  const width = Math.max(...all.map((node) => corner(node)[0])) + WIDTH;
  const height = Math.max(...all.map((node) => corner(node)[1])) + HEIGHT;
  const edges = all.flatMap((to) =>
    to.line.after.flatMap((id) => nodes.get(id) ?? []).map((from) => edge(from, to)),
  );
  const drawing = h(
    "div.drawing",
    { style: { width: `${width}px`, height: `${height}px` } },
    h("svg", { width, height, "aria-hidden": "true" }, edges),
    all.map(box),
  );
  return panel("graph", t("Dependencies"), h("div.scrolls.padded", {}, drawing));
}
