// How a component asks for the page to be drawn again.

export const updates = new EventTarget();

/** Draws again from what is loaded. */
export function redraw() {
  updates.dispatchEvent(new Event("redraw"));
}

/** Loads again, and then draws. */
export function reload() {
  updates.dispatchEvent(new Event("reload"));
}
