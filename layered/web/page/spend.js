// What has been spent since the budget last started, each against its own cap.
import { actionButton } from "./action.js";
import { post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { dollars, duration } from "./format.js";
import { panel } from "./parts.js";
import { t } from "./words.js";

/** @typedef {import("./types.js").Budget} Budget */

/** @returns {[import("./types.js").Cap, string, (amount: number) => string][]} */
function kinds() {
  return [
    ["usd", t("Reported cost"), dollars],
    ["calls", t("Agent calls"), String],
    ["tasks", t("Tasks"), String],
    ["time", t("Working time"), duration],
  ];
}

/** @param {Budget} budget */
export function askForCaps(budget) {
  const fields = kinds().map(([name, label]) => {
    const cap = budget.caps[name];
    const isTime = name === "time";
    const value = cap !== null && isTime ? Math.round(cap / 36) / 100 : cap;
    const step = isTime || name === "usd" ? "any" : 1;
    const input = h("input", { type: "number", min: 0, step, name, value });
    return h("label.field", {}, h("span", {}, isTime ? t("Working time, in hours") : label), input);
  });
  const hint = h("p.dim", {}, t("An empty field means no cap."));
  return ask(t("Raise the budget"), [fields, hint], t("Save"), (form) => {
    const changed = [...form.querySelectorAll("input")].filter(
      (one) => one.value !== one.defaultValue,
    );
    const caps = changed
      .filter(({ value }) => value)
      .map(({ name, value }) => [name, Number(value) * (name === "time" ? 3600 : 1)]);
    const lift = changed.filter(({ value }) => !value).map(({ name }) => name);
    return post("/budget", { ...Object.fromEntries(caps), lift });
  });
}

/** @param {Budget} budget */
export function spendPanel(budget) {
  const rows = kinds().map(([name, label, shown]) => {
    const [spent, cap] = [budget.spent[name], budget.caps[name]];
    const amount = spent === null ? t("unknown") : shown(spent);
    const isSpent = cap !== null && (spent ?? 0) >= cap;
    return h(
      "li",
      {},
      h(
        "div.row",
        {},
        h("span.grow", {}, label),
        cap === null ? amount : `${amount} / ${shown(cap)}`,
      ),
      cap !== null &&
        h("progress", {
          max: cap || 1,
          value: isSpent ? cap || 1 : (spent ?? 0),
          "aria-label": label,
          class: isSpent && "bad",
        }),
    );
  });
  const count = budget.calls_without_cost;
  return panel(
    "spend",
    t("Spend"),
    h(
      "div.stack.padded",
      {},
      h("ul.stack.bare", {}, rows),
      count > 0 && h("p.dim", {}, t("Calls that reported no cost: {count}", { count })),
      h(
        "div.buttons",
        {},
        actionButton(t("Change the caps"), () => askForCaps(budget)),
      ),
    ),
  );
}
