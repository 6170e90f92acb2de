import { elapsed, h } from "./dom.js";
import { t } from "./words.js";

const tone = (task) => (["claimed", "accepted"].includes(task.assurance) ? task.assurance : task.state);

function cut(text, width) {
  let kept = "";
  for (const character of text) {
    if ((width -= character > "\u2e80" ? 1.9 : 1) < 0) return `${kept}…`;
    kept += character;
  }
  return kept;
}

// Each task stands one column to the right of the last that it needs.
export function graph(tasks) {
  const [width, height, across, down] = [178, 44, 218, 56];
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const places = new Map();
  const rows = [];
  const place = (task) => {
    if (!places.has(task.id)) {
      places.set(task.id, { x: 1, y: 1, column: 0 });
      const column = Math.max(-1, ...task.after.filter((id) => byId.has(id)).map((id) => place(byId.get(id)).column)) + 1;
      rows[column] = (rows[column] ?? 0) + 1;
      places.set(task.id, { column, x: column * across + 1, y: (rows[column] - 1) * down + 1 });
    }
    return places.get(task.id);
  };
  tasks.forEach(place);
  const edges = tasks.flatMap((task) => task.after.filter((id) => byId.has(id)).map((id) => {
    const [from, to] = [places.get(id), places.get(task.id)];
    const [x, y, endY] = [from.x + width, from.y + height / 2, to.y + height / 2];
    return h("path.edge", { d: `M${x} ${y}C${x + 24} ${y} ${to.x - 24} ${endY} ${to.x} ${endY}m-6 -4l6 4l-6 4` });
  }));
  const nodes = tasks.map((task) => h(`g.${tone(task)}`, { transform: `translate(${place(task).x} ${place(task).y})` },
    h("title", {}, `${task.id} ${task.title}`), h("rect.node", { width, height, rx: 8 }),
    h("text", { x: 10, y: 18 }, cut(task.title, 24)), h("text.state", { x: 10, y: 35 }, t(tone(task)))));
  const size = { width: rows.length * across - 36, height: Math.max(...rows) * down - 8 };
  return h("div.scroll", { tabindex: 0 }, h("svg", { ...size, role: "img", "aria-label": t("Dependencies") }, edges, nodes));
}

export function timeline(tasks, now) {
  const start = Math.min(...tasks.map((task) => task.started));
  const end = (task) => task.ended ?? now;
  const span = Math.max(Math.max(...tasks.map(end)) - start, 1);
  const share = (seconds) => (seconds / span) * 50;
  const bars = tasks.map((task, row) => h(`g.${tone(task)}`, {},
    h("text", { x: 0, y: row * 22 + 14 }, cut(task.title, 17)),
    h("rect.bar", { x: `${38 + share(task.started - start)}%`, y: row * 22 + 4, width: `${Math.max(share(end(task) - task.started), 0.6)}%`, height: 12, rx: 3 }),
    h("text", { x: "100%", y: row * 22 + 14, "text-anchor": "end" }, elapsed(end(task) - task.started))));
  return h("svg", { width: "100%", height: tasks.length * 22, role: "img", "aria-label": t("Timeline") }, bars);
}
