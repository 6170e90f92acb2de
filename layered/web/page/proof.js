// The evidence: each criterion, and what became of each test.
import { actionButton } from "./action.js";
import { decide } from "./decisions.js";
import { h } from "./dom.js";
import { notify } from "./notice.js";
import { badge, panel, prose } from "./parts.js";
import { t } from "./words.js";

const MOST_UNFOLDED = 12;
/** @type {Record<string, [string, () => string]>} */
const FATES = {
  weakened: ["bad", () => t("weakened")],
  fails: ["bad", () => t("fails")],
  went_green: ["good", () => t("red → green")],
  changed: ["warning", () => t("changed or removed")],
  rewritten: ["warning", () => t("rewritten")],
  skipped: ["warning", () => t("skipped")],
  removed: ["warning", () => t("removed")],
  flaky: ["warning", () => t("flaky")],
  red_already: ["warning", () => t("red already")],
  passes: ["quiet", () => t("passes")],
};

/** @param {[string, string][]} tests */
function testList(tests) {
  const rows = tests.map(([name, fate]) => {
    const [tone, label] = FATES[fate];
    return h("li.test", { key: name }, badge(fate, label(), tone), h("code", {}, name));
  });
  return h("ul.bare", {}, rows);
}

/** @param {import("./types.js").CheckRecord} check */
function checkCard(check) {
  const tests = Object.entries(check.tests);
  const passing = tests.filter(([, fate]) => fate === "passes");
  const telling = tests.filter(([, fate]) => fate !== "passes");
  const rest = telling.slice(MOST_UNFOLDED);
  const count = passing.length + check.more_passing;
  const summary = t("Other tests that pass: {count}", { count });
  return h(
    "li.card.stack",
    { key: check.command },
    h("div.row", {}, passMark(check.passed), h("code.grow", {}, check.command)),
    testList(telling.slice(0, MOST_UNFOLDED)),
    rest.length > 0 &&
      h(
        "details",
        {},
        h("summary.dim", {}, t("{count} more", { count: rest.length })),
        testList(rest),
      ),
    passing.length > 0 && h("details", {}, h("summary.dim", {}, summary), testList(passing)),
    count > 0 && passing.length === 0 && h("p.dim", {}, summary),
  );
}

/** @param {boolean} passed */
export function passMark(passed) {
  const props = { role: "img", "aria-label": passed ? t("passes") : t("fails") };
  return h(passed ? "strong.plus" : "strong.minus", props, passed ? "✓" : "✗");
}

/** @param {import("./types.js").Task} task */
export function proofPanel({ result, attempts, line }) {
  if (!result || ["undone", "cancelled"].includes(line.state)) return null;
  const criteria = result.verification.map(([verdict, criterion, evidence]) =>
    h(
      "li.card.test",
      {},
      badge(verdict),
      h("div", {}, prose(criterion), h("div.dim", {}, prose(evidence))),
    ),
  );
  const checks = (attempts.at(-1)?.proof ?? []).filter((check) => Object.keys(check.tests).length);
  return panel(
    "proof",
    t("Evidence"),
    !criteria.length && h("p.padded.dim", {}, t("It has no criteria of its own.")),
    h("ul.bare", {}, criteria, checks.map(checkCard)),
  );
}

/** @param {import("./types.js").Task} task */
export function examPanel({ result, line, has_exam_tests: hasTests }) {
  if (!result?.exam || ["undone", "cancelled"].includes(line.state)) return null;
  const addTests = async () => {
    /** @type {string[]} */
    const names = await decide(line, "exam-tests");
    notify(t("Added: {names}", { names: names.join(", ") }));
  };
  const button = hasTests && actionButton(t("Add its tests to the project"), addTests);
  return panel(
    "exam",
    t("Exam"),
    h("div.card.stack", {}, prose(result.exam), h("div", {}, button)),
  );
}
