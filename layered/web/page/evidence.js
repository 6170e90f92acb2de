// What a task's checks saved: pictures before and after, side by side, and other files to download.
import { get } from "./api.js";
import { h } from "./dom.js";
import { panel } from "./parts.js";
import { redraw } from "./updates.js";
import { t } from "./words.js";

const PICTURE = /\.(png|jpe?g|gif|webp)$/i;
/** @type {Map<string, string>} Each file's content in base64, once it has come. */
const contents = new Map();

/**
 * @param {string} taskId
 * @param {string} path
 * @param {string} label
 */
function shown(taskId, path, label) {
  const key = `${taskId}/${path}`;
  if (!contents.has(key)) {
    contents.set(key, "");
    get(`/view/tasks/${encodeURIComponent(taskId)}/output`, { name: path }).then(({ text }) => {
      contents.set(key, text);
      redraw();
    });
  }
  const [data, ending] = [contents.get(key), path.match(PICTURE)?.[1]];
  const download = path.split("/").at(-1);
  const content = ending
    ? h("img", { src: `data:image/${ending};base64,${data}`, alt: label })
    : h("a", { href: `data:application/octet-stream;base64,${data}`, download }, download);
  return h("figure", { key }, h("figcaption.dim", {}, label), data && content);
}

/** @param {import("./types.js").Task} task */
export function picturesPanel({ line, evidence }) {
  const rows = Object.entries(evidence).map(([name, { before, after }]) =>
    h(
      "div.card.sides",
      { key: name },
      before && shown(line.id, before, t("{name}, before", { name })),
      after && shown(line.id, after, t("{name}, after", { name })),
    ),
  );
  return rows.length > 0 && panel("pictures", t("Before and after"), rows);
}
