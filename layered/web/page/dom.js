// Describes elements, and brings the document in line by changing only what differs.
// An element that stays is never made again, so its caret, scroll and composition stay too.

/**
 * @typedef {object} Spec
 * @property {string} tag
 * @property {Record<string, any>} props
 * @property {Map<string, Spec | string>} children By key, or else by place.
 */
/** @typedef {Spec | string | number | boolean | null | undefined | Child[]} Child */
/** @typedef {{spec: Spec | string, node: Element | Text, children: Map<string, Shown>}} Shown */

const SVG_TAGS = new Set(["svg", "path"]);
/** @type {WeakMap<Element, Map<string, Shown>>} */
const roots = new WeakMap();

/**
 * Describes an element, as in `h("a.button", { href }, "text")`. Beside attributes, the props
 * are `key`, `html`, `style`, `onEVENT`, and `init`, which is given the new element once.
 * @param {string} selector
 * @param {Record<string, any>} props
 * @param {Child[]} children
 * @returns {Spec}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || undefined }, children: keyed(children) };
}

/** @param {string} text In which backticks mark code. */
export function withCode(text) {
  return text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
}

/**
 * @param {Child[]} children
 * @param {Map<string, Spec | string>} found
 */
function keyed(children, path = "", found = new Map()) {
  children.forEach((child, place) => {
    if (Array.isArray(child)) {
      keyed(child, `${path}${place}/`, found);
    } else if (child && typeof child === "object") {
      found.set(`${path}${child.tag}:${child.props.key ?? `#${place}`}`, child);
    } else if (typeof child === "number" || (child && typeof child === "string")) {
      found.set(`${path}${place}`, String(child));
    }
  });
  return found;
}

/**
 * @param {Element} root
 * @param {Child} content
 */
export function render(root, content) {
  roots.set(root, updateChildren(root, roots.get(root) ?? new Map(), keyed([content])));
}

/**
 * @param {Element} parent
 * @param {Map<string, Shown>} before
 * @param {Map<string, Spec | string>} wanted
 */
function updateChildren(parent, before, wanted) {
  for (const [key, shown] of before) {
    if (!wanted.has(key)) shown.node.remove();
  }
  /** @type {Map<string, Shown>} */
  const after = new Map();
  let next = parent.firstChild;
  for (const [key, spec] of wanted) {
    const shown = update(before.get(key), spec);
    after.set(key, shown);
    // What has the focus must not move, so the others move round it.
    const staysPut = shown.node === next || shown.node.contains(document.activeElement);
    if (staysPut) {
      next = shown.node.nextSibling;
    } else {
      parent.insertBefore(shown.node, next);
    }
  }
  return after;
}

/**
 * @param {Shown | undefined} old
 * @param {Spec | string} spec
 * @returns {Shown}
 */
function update(old, spec) {
  if (old?.spec === spec) return old;
  if (typeof spec === "string") {
    const node = old?.node ?? new Text();
    node.textContent = spec;
    return { spec, node, children: new Map() };
  }
  const element = /** @type {HTMLElement} */ (old?.node ?? create(spec.tag));
  const oldProps = typeof old?.spec === "object" ? old.spec.props : {};
  for (const name of new Set([...Object.keys(oldProps), ...Object.keys(spec.props)])) {
    if (oldProps[name] !== spec.props[name]) setProp(element, name, spec.props[name]);
  }
  const children = updateChildren(element, old?.children ?? new Map(), spec.children);
  if (!old) spec.props.init?.(element);
  return { spec, node: element, children };
}

/** @param {string} tag */
function create(tag) {
  if (SVG_TAGS.has(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {any} value
 */
function setProp(element, name, value) {
  if (name === "key" || name === "init") return;
  if (name === "html") {
    element.innerHTML = value ?? "";
  } else if (name === "style") {
    Object.assign(element.style, value);
  } else if (name.startsWith("on")) {
    Reflect.set(element, name, value);
  } else if (value === undefined || value === null || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : value);
  }
}
