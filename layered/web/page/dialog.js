// Asks before an action. It lives outside the view, so no update touches it.
import { h, render, withCode } from "./dom.js";
import { t } from "./words.js";

/**
 * Shows a dialog until its `work` has succeeded, or it is dismissed. A refusal is shown in it.
 * @param {string} title
 * @param {import("./dom.js").Child} body
 * @param {string} confirming The button's label.
 * @param {(form: HTMLFormElement) => unknown} work
 * @returns {Promise<void>}
 */
export function ask(title, body, confirming, work) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.ariaLabel = title;
  let isBusy = false;

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    draw("");
    try {
      await work(/** @type {HTMLFormElement} */ (event.target));
      dialog.close();
    } catch (error) {
      isBusy = false;
      draw(error instanceof Error ? error.message : String(error));
    }
  }

  /** @param {MouseEvent} event */
  function ignoreSecondClick(event) {
    if (event.detail > 1) event.preventDefault();
  }

  /** @param {string} problem */
  function draw(problem) {
    const buttons = [
      h("button", { type: "button", onclick: () => dialog.close() }, t("Not now")),
      h(
        "button.primary",
        { "aria-busy": isBusy && "true", onclick: ignoreSecondClick },
        confirming,
      ),
    ];
    const content = [
      h("h2", {}, title),
      body,
      h("p.problem", { role: "alert" }, withCode(problem)),
    ];
    render(dialog, h("form.stack", { onsubmit }, content, h("div.buttons.end", {}, buttons)));
  }

  draw("");
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.remove());
  });
}

/** Submits the open dialog, for a field whose Enter sends. */
export function submitDialog() {
  /** @type {HTMLFormElement | null} */
  const form = document.querySelector("dialog form");
  form?.requestSubmit();
}
