// Buttons that change something. Each acts once, and not before its reader could have seen it.
import { h } from "./dom.js";
import { hideNotice, notify } from "./notice.js";
import { reload } from "./updates.js";

const SETTLING_MS = 700;
/** @type {WeakMap<Element, {top: number, scroll: number, timer: number}>} */
const places = new WeakMap();
/** @type {WeakSet<Element>} */
const busy = new WeakSet();

/**
 * Does `work` unless `control` is at it already or has only just moved, and shows a refusal.
 * @param {Element} control
 * @param {() => unknown} work
 */
export async function act(control, work) {
  if (busy.has(control) || control.ariaDisabled === "true") return;
  busy.add(control);
  control.ariaBusy = "true";
  hideNotice();
  try {
    await work();
  } catch (error) {
    notify(error instanceof Error ? error.message : String(error), "bad");
  } finally {
    control.ariaBusy = null;
    reload();
    setTimeout(() => busy.delete(control), SETTLING_MS / 2);
  }
}

/**
 * @param {string} label
 * @param {() => unknown} work
 * @param {Record<string, any>} props
 */
export function actionButton(label, work, props = {}) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    const isRepeat = event.detail > 1;
    if (!isRepeat) act(/** @type {Element} */ (event.currentTarget), work);
  };
  return h("button.action", { type: "button", key: label, onclick, ...props }, label);
}

/**
 * After an update, holds back for a moment each button that has appeared or moved: it may now be
 * under a pointer that was aimed at another.
 * @param {boolean} isNewView
 */
export function holdMovedButtons(isNewView) {
  for (const button of document.querySelectorAll("main button.action")) {
    const top = Math.round(button.getBoundingClientRect().top + scrollY);
    const place = places.get(button);
    // The toolbar follows the scroll, which is the reader's own move.
    const hasFollowed = place && place.scroll !== scrollY && button.closest(".toolbar");
    if (place && (place.top === top || hasFollowed)) {
      places.set(button, { top, scroll: scrollY, timer: place.timer });
      continue;
    }
    clearTimeout(place?.timer);
    button.ariaDisabled = isNewView ? null : "true";
    const timer = setTimeout(() => button.removeAttribute("aria-disabled"), SETTLING_MS);
    places.set(button, { top, scroll: scrollY, timer });
  }
}
