// Requests to the daemon. Addresses are relative, so that a proxy may serve the page under a path.

const PATIENCE_MS = 60_000;

/** An answer other than success; the message is the daemon's own. */
export class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

// Not a cookie: a browser sends those to every port of a host, and for other sites too.
export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token);

/** A GET, or with a `body` a PUT. */
export async function request(route, query = {}, body = undefined) {
  const options = { headers: {}, signal: AbortSignal.timeout(PATIENCE_MS) };
  if (hasToken()) {
    // A header takes one character for each byte.
    const bytes = new TextEncoder().encode(sessionStorage.getItem("token"));
    options.headers.authorization = `Bearer ${String.fromCharCode(...bytes)}`;
  }
  if (body !== undefined) {
    options.headers["content-type"] = "application/json";
    Object.assign(options, { method: "PUT", body: JSON.stringify(body) });
  }
  const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, options);
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response;
}

export const json = async (...what) => (await request(...what)).json();

export const explain = (error) =>
  error instanceof Refusal ? error.message : "flowsentry does not answer";

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** Resolves once the page can be seen. A tab in the background asks for nothing. */
export async function whenVisible() {
  while (document.hidden) {
    await new Promise((resume) =>
      document.addEventListener("visibilitychange", resume, { once: true }));
  }
}
