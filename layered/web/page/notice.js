// The message at the foot of the window. It stays until it is clicked, or the next action.
import { render, withCode } from "./dom.js";

const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
let timer = 0;

export function hideNotice() {
  notice.hidden = true;
}

/**
 * @param {string} text
 * @param {"good" | "bad"} tone Good news goes away by itself.
 */
export function notify(text, tone = "good") {
  Object.assign(notice, { className: tone, hidden: false });
  render(notice, withCode(text));
  clearTimeout(timer);
  if (tone === "good") timer = setTimeout(hideNotice, 6000);
}

notice.onclick = hideNotice;
