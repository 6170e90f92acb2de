// Calls the server. The page asks again each second and holds no stream open, since a browser
// has only six connections to one server for all its tabs.
import { language, t } from "./words.js";

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Whether the server answered the last time that a view asked. */
export const connection = { isLive: true };

export function unreachable() {
  return t("The server does not answer. Is layered serve still running?");
}

/** Moves the token out of the address, to where every tab finds it. */
export function takeToken() {
  const given = location.hash.match(/^#token=(.*)/);
  if (!given) return;
  localStorage.token = decodeURIComponent(given[1]);
  history.replaceState(null, "", "#/");
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options) {
  const headers = new Headers({ "Layered-Language": language() });
  if (localStorage.token) headers.set("Authorization", `Bearer ${localStorage.token}`);
  const response = await fetch(`/api/v1${path}`, { ...options, headers }).catch(() => {
    throw new Error(unreachable());
  });
  const answer = await response.json();
  if (!answer.success) throw new Refusal(answer.error, response.status);
  return answer.data;
}

/**
 * @param {string} path
 * @param {Record<string, string | number>} query
 */
export function get(path, query = {}) {
  const pairs = Object.entries(query).map(([name, value]) => [name, String(value)]);
  return call(`${path}?${new URLSearchParams(pairs)}`, { signal: AbortSignal.timeout(20_000) });
}

/**
 * @param {string} path
 * @param {object} body
 */
export function post(path, body = {}) {
  return call(path, { method: "POST", body: JSON.stringify(body) });
}
