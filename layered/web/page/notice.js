// The message at the foot of the window. It stays until it is clicked or replaced.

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
  Object.assign(notice, { textContent: text, className: tone, hidden: false });
  clearTimeout(timer);
  if (tone === "good") timer = setTimeout(hideNotice, 6000);
}

notice.onclick = hideNotice;
