import { elapsed, h } from "./dom.js";
import { t } from "./words.js";

const tone = (task) =>
  ["claimed", "accepted"].includes(task.assurance) ? task.assurance : task.state;

// Shortens text to `width` Latin letters. A Chinese character is nearly twice as wide.

function cut(text, width) {
  let kept = "";
  for (const character of text) {
    width -= character > "\u2e80" ? 1.9 : 1;
    if (width < 0) return `${kept}…`;
    kept += character;
  }
  return kept;
}

// Draws the dependencies. Each task stands one column to the right of the last that it needs.
export function graph(tasks) {
  const width = 178;
  const height = 44;
  const columnStep = 218;
  const rowStep = 56;
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const places = new Map();
  const rows = []; // How many tasks each column has.
  const dependencies = (task) => task.after.filter((id) => byId.has(id));
  const place = (task) => {
    if (!places.has(task.id)) {
      places.set(task.id, { x: 1, y: 1, column: 0 }); // Ends the recursion in a cycle.
      const neededColumns = dependencies(task).map((id) => place(byId.get(id)).column);
      const column = Math.max(-1, ...neededColumns) + 1;
      rows[column] = (rows[column] ?? 0) + 1;
      const row = rows[column] - 1;
      places.set(task.id, { column, x: column * columnStep + 1, y: row * rowStep + 1 });
    }
    return places.get(task.id);
  };
  tasks.forEach(place);
  const edges = tasks.flatMap((task) => dependencies(task).map((id) => {
    const from = places.get(id);
    const to = places.get(task.id);
    const x = from.x + width;
    const y = from.y + height / 2;
    const endY = to.y + height / 2;
    const curve = `M${x} ${y}C${x + 24} ${y} ${to.x - 24} ${endY} ${to.x} ${endY}`;
    const arrowhead = "m-6 -4l6 4l-6 4";
    return h("path.edge", { d: curve + arrowhead });
  }));
  const nodes = tasks.map((task) => h(`g.${tone(task)}`,
    { transform: `translate(${place(task).x} ${place(task).y})` },
    h("title", {}, `${task.id} ${task.title}`),
    h("rect.node", { width, height, rx: 8 }),
    h("text", { x: 10, y: 18 }, cut(task.title, 24)),
    h("text.state", { x: 10, y: 35 }, t(tone(task)))));
  const size = { width: rows.length * columnStep - 36, height: Math.max(...rows) * rowStep - 8 };
  const svg = h("svg", { ...size, role: "img", "aria-label": t("Dependencies") }, edges, nodes);
  return h("div.scroll", { tabindex: 0 }, svg);
}

export function timeline(tasks, now) {
  const start = Math.min(...tasks.map((task) => task.started));
  const end = (task) => task.ended ?? now;
  const duration = (task) => end(task) - task.started;
  const span = Math.max(Math.max(...tasks.map(end)) - start, 1);
  const percentWide = (seconds) => (seconds / span) * 50;
  const bars = tasks.map((task, row) => h(`g.${tone(task)}`, {},
    h("text", { x: 0, y: row * 22 + 14 }, cut(task.title, 17)),
    h("rect.bar", {
      x: `${38 + percentWide(task.started - start)}%`,
      y: row * 22 + 4,
      width: `${Math.max(percentWide(duration(task)), 0.6)}%`,
      height: 12,
      rx: 3,
    }),
    h("text", { x: "100%", y: row * 22 + 14, "text-anchor": "end" }, elapsed(duration(task)))));
  const size = { width: "100%", height: tasks.length * 22 };
  return h("svg", { ...size, role: "img", "aria-label": t("Timeline") }, bars);
}
