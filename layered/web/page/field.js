// Text fields whose drafts outlast Back, a reload and a change of language.
import { act } from "./action.js";
import { h } from "./dom.js";

const PREFIX = "draft:";

/** @param {string} name */
export function draft(name) {
  return sessionStorage.getItem(PREFIX + name) ?? "";
}

/** @param {string} start */
export function draftNames(start) {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX + start));
  return keys.map((key) => key.slice(PREFIX.length));
}

/**
 * @param {string} name
 * @param {string | null} text Null drops the draft.
 */
export function setDraft(name, text) {
  if (text === null) sessionStorage.removeItem(PREFIX + name);
  else sessionStorage.setItem(PREFIX + name, text);
  for (const element of document.querySelectorAll("input, textarea, select")) {
    const control = /** @type {HTMLInputElement} */ (element);
    const usual = control.querySelector("option")?.value ?? "";
    if (control.name === name) control.value = text ?? usual;
  }
}

/**
 * @typedef {object} FieldOptions
 * @property {number} [rows] Makes it a text area.
 * @property {string} [placeholder]
 * @property {boolean} [isCode]
 * @property {boolean} [hidesLabel]
 * @property {string[]} [choices]
 * @property {() => unknown} [send] For Enter. Shift+Enter makes a new line.
 * @property {() => void} [changed]
 */

/**
 * @param {string} name Of its draft.
 * @param {string} label
 * @param {FieldOptions} options
 */
export function field(name, label, options = {}) {
  const { rows, choices, send } = options;
  const props = {
    name,
    rows,
    placeholder: options.placeholder ?? (options.hidesLabel ? label : undefined),
    class: options.isCode && "code",
    autocomplete: "off",
    "aria-label": label,
    init: (/** @type {HTMLInputElement} */ control) => {
      if (draft(name)) control.value = draft(name);
    },
    oninput: (/** @type {{target: HTMLInputElement}} */ event) => {
      sessionStorage.setItem(PREFIX + name, event.target.value);
      options.changed?.();
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      // Enter also picks an input method's candidate. Safari says so only by this key code.
      const isComposing = event.isComposing || event.keyCode === 229;
      if (!send || event.key !== "Enter" || event.shiftKey || isComposing) return;
      event.preventDefault();
      act(/** @type {Element} */ (event.target), send);
    },
  };
  const listed = choices?.map((choice) => h("option", { key: choice }, choice));
  const control = listed ? h("select", props, listed) : h(rows ? "textarea" : "input", props);
  return h("label.field", { key: name }, !options.hidesLabel && h("span", {}, label), control);
}
