// Requests to the daemon. Addresses are relative, so that a proxy may serve the page under a path.

import { askForToken, token } from "./login.js";

const PATIENCE_MS = 60_000;
const RETRY_MS = 1500;
const UNAUTHORIZED = 401;
export const BAD_REQUEST = 400;
export const NOT_FOUND = 404;
const BAD_GATEWAY = 502;

/** An answer other than success; the message is the daemon's own. */
export class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/** `route` is a path under `api/`, which may follow a method: "state", "PUT drawing". */
export async function request(route, query = {}, body = undefined, signal = undefined) {
  const [path, method = "GET"] = route.split(" ").reverse();
  const sent = token();
  const headers = { "content-type": "application/json" };
  // A header takes one character for each byte.
  if (sent) headers.authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(sent))}`;
  const response = await fetch(`api/${path}?${toQuery(query)}`, {
    method, headers, body: body instanceof Blob ? body : JSON.stringify(body),
    signal: signal ?? AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.ok) return response;
  const { status, statusText } = response;
  // Anything else is a proxy's page.
  const isPlain = response.headers.get("content-type")?.startsWith("text/plain");
  const reason = isPlain ? (await response.text()).trim() : `the answer is ${status} ${statusText}`;
  if (status !== UNAUTHORIZED) throw new Refusal(status, reason);
  if (sent === token() && !(await askForToken())) throw new Refusal(UNAUTHORIZED, "this needs the token");
  return request(route, query, body);
}

export const json = async (...what) => (await request(...what)).json();
export const blob = async (...what) => (await request(...what)).blob();

/** Saves the answer of a GET straight to a file, however large it is. */
export async function download(path, query, name) {
  const { url } = await json(`POST ${path}/link`, query);
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
}

/** Keys without a value are left out. */
export const toQuery = (keys) => new URLSearchParams(Object.entries(keys).filter(([, value]) => value));

export const explain = (error) =>
  error instanceof Refusal ? error.message : "flowsentry does not answer";

/** Whether the daemon gave no answer of its own, so that asking again may help. */
export const isSilence = (error) => !(error instanceof Refusal) || error.status >= BAD_GATEWAY;

/** Asks until the daemon answers, and calls `waiting` each time that it does not. */
export async function patiently(ask, waiting = () => {}) {
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      if (!isSilence(error)) throw error;
    }
    waiting();
    await pause(RETRY_MS);
  }
}

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** Resolves once the page can be seen. A tab in the background asks for nothing. */
export async function whenVisible() {
  while (document.hidden) {
    await new Promise((resume) =>
      document.addEventListener("visibilitychange", resume, { once: true }));
  }
}
