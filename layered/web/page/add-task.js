// Adds a task, from a form or from Markdown.
import { actionButton } from "./action.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { draft, field, setDraft } from "./field.js";
import { notify } from "./notice.js";
import { panel } from "./parts.js";
import { redraw } from "./updates.js";
import { t } from "./words.js";

const FIELDS = ["title", "goal", "checks", "after", "priority", "agent"];
/** @type {{line: number, message: string, fix: string}[]} */
let diagnostics = [];
let checking = 0;

function checkSoon() {
  clearTimeout(checking);
  checking = setTimeout(async () => {
    const text = draft("new:document");
    const found = await post("/check", { text }).catch(() => null);
    diagnostics = text.trim() && found ? found.diagnostics : [];
    redraw();
  }, 300);
}

/** @param {string[]} names */
async function add(names) {
  const given = names.map((name) => [name, draft(`new:${name}`)]).filter(([, text]) => text);
  const { id, notes } = await post("/view/tasks", Object.fromEntries(given));
  for (const name of names) setDraft(`new:${name}`, null);
  diagnostics = [];
  notify([t("{id}: queued", { id }), ...notes].join("\n"), notes.length ? "bad" : "good");
}

/** @param {string[]} agents */
function form(agents) {
  const send = () => add(FIELDS);
  return [
    field("new:title", t("What to do"), { send }),
    field("new:checks", t("Check command"), { isCode: true, placeholder: "npm test", send }),
    h("p.dim.small", {}, t("It must exit 0. Without one, the task can only be claimed.")),
    field("new:goal", t("Details"), { rows: 3 }),
    h(
      "details",
      {},
      h("summary", {}, t("More")),
      h(
        "div.stack",
        {},
        field("new:after", t("After these task IDs")),
        field("new:priority", t("Priority"), { choices: ["P1", "P0", "P2"] }),
        agents.length > 1 && field("new:agent", t("Agent"), { choices: ["", ...agents] }),
      ),
    ),
    h("div.buttons", {}, actionButton(t("Add"), send, { class: "primary" })),
  ];
}

function editor() {
  const placeholder = t("# Task: …\n\n## Completion criteria\n- [ ] `$ npm test`");
  const said = diagnostics.map(({ line, message, fix }) =>
    h("li", {}, `${line}: ${message}`, fix && ` → ${fix}`),
  );
  return [
    field("new:document", t("Task document"), {
      rows: 10,
      isCode: true,
      placeholder,
      changed: checkSoon,
    }),
    h("ul.plain.problem", { "aria-live": "polite" }, said),
    h(
      "div.buttons",
      {},
      actionButton(t("Add"), () => add(["document"]), { class: "primary" }),
    ),
  ];
}

/** @param {string[]} agents */
export function addTaskPanel(agents) {
  const chosen = draft("new:tab") || "form";
  const tabs = Object.entries({ form: t("Form"), markdown: "Markdown" }).map(([name, label]) => {
    const onclick = () => {
      setDraft("new:tab", name);
      redraw();
    };
    return h("button", { type: "button", "aria-pressed": String(name === chosen), onclick }, label);
  });
  const content = chosen === "form" ? form(agents) : editor();
  return panel(
    "add-task",
    t("Add a task"),
    h("div.tabs", {}, tabs),
    h("div.stack.padded", { key: chosen }, content),
  );
}
