// Text only ever becomes a text node, so nothing that an agent wrote can become markup.
import { t } from "./words.js";

const SVG = new Set(["svg", "g", "rect", "path", "text", "title"]);

// Makes an element from a selector such as "span.dim.grow". An `on…` attribute adds a listener.
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...shown(children));
  return node;
}

const shown = (children) => children.flat(9).filter((child) => child || child === 0);

// Redraws a part only when its facts change, and keeps the focus and what was typed in it.
export function update(part, facts, draw) {
  const key = JSON.stringify(facts);
  if (part.drawn === key) return;
  part.drawn = key;
  const typed = [...part.querySelectorAll("input[id]")].map((input) => [input.id, input.value]);
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  part.replaceChildren(...shown([draw()]));
  for (const [id, value] of typed) Object.assign(document.getElementById(id) ?? {}, { value });
  if (focused) document.getElementById(focused)?.focus();
}

export const heading = (text) => h("h2", {}, t(text));
export const badge = (name) => h(`span.badge.${/^\w+$/.test(name) ? name : ""}`, {}, t(name));
export const taskLink = (task, place) =>
  h("a", { href: `#/task/${encodeURIComponent(task.id)}`, id: `${place}-${task.id}` }, task.title);

// Lays out Markdown, but only its code spans, bold and fences.
export function prose(text) {
  const inline = (piece) => piece.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).map((part, index) => {
    const isPlain = index % 2 === 0;
    if (isPlain) return part;
    return part[0] === "`" ? h("code", {}, part.slice(1, -1)) : h("strong", {}, part.slice(2, -2));
  });
  return text.split(/^```.*\n?/m).map((piece, index) => {
    if (!piece) return "";
    const isFenced = index % 2 === 1;
    return isFenced ? h("pre", {}, piece) : h("p", {}, inline(piece.trim()));
  });
}

export function elapsed(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  if (whole < 60) return `${whole}s`;
  const minutes = Math.floor(whole / 60);
  if (minutes < 60) return `${minutes}m ${whole % 60}s`;
  return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}
