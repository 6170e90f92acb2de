// The page's language. Its Chinese comes from the catalogue that the commands use.

const served = await (await fetch("/page/words.json")).json();
/** @type {Record<string, string>} */
const chinese = served.zh;

/** @returns {"zh" | "en"} The one that was chosen here, or else the workspace's. */
export function language() {
  return localStorage.language ?? served.language;
}

export function switchLanguage() {
  localStorage.language = language() === "zh" ? "en" : "zh";
}

/**
 * Translates one of our own texts, and fills in its `{names}`. Give it a literal.
 * @param {string} text
 * @param {Record<string, string | number>} values
 */
export function t(text, values = {}) {
  const translated = language() === "zh" ? chinese[text] : text;
  return translated.replace(/\{(\w+)\}/g, (_whole, name) => String(values[name]));
}

/** @type {Record<string, () => string>} */
const CODES = {
  queued: () => t("queued"),
  running: () => t("running"),
  waiting: () => t("waiting"),
  blocked: () => t("blocked"),
  done: () => t("done"),
  partial: () => t("partial"),
  failed: () => t("failed"),
  cancelled: () => t("cancelled"),
  undone: () => t("undone"),
  replaced: () => t("replaced"),
  proven: () => t("proven"),
  unknown: () => t("unknown"),
  checked: () => t("checked"),
  reviewed: () => t("reviewed"),
  claimed: () => t("claimed only"),
  accepted: () => t("accepted"),
  timeout: () => t("timed out"),
  agree: () => t("agree"),
  disagree: () => t("disagree"),
  neutral: () => t("neutral"),
  alternative: () => t("alternative"),
  open: () => t("open"),
  stalled: () => t("stalled"),
  consensus: () => t("consensus"),
  ended: () => t("ended"),
};

/** @param {string} code One of the server's, such as a state. */
export function word(code) {
  return CODES[code]?.() ?? code;
}
