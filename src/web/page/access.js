// @ts-check
// What the token's role leaves of the page, and the admin's list of named tokens.

import { explain, json, request } from "./api.js";
import { showCard } from "./cards.js";
import { byId, html, sentence, showBlob, tell, write } from "./dom.js";
import { dateAndTime } from "./time.js";

/** @typedef {"counts" | "viewer" | "admin"} Role */
/** @typedef {{name: string, role: Role, last_used: string | null}} Token */

/** The views of the roles that lack some, the first being where they start. */
const VIEWS_OF = { counts: ["counts"], viewer: ["review", "live", "wall", "history", "counts", "setup"] };
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;
const form = /** @type {HTMLFormElement} */ (byId("token-form"));

/** The page's. Another device cannot follow a link to loopback, so there the daemon picks its address. */
export const addressForOthers = () => (LOOPBACK.test(location.hostname) ? undefined : location.origin + location.pathname);

/**
 * The view to go to in place of one that the role lacks.
 * @param {Role} role
 * @param {string} view
 * @returns {string | null}
 */
export function otherView(role, view) {
  return role === "admin" || VIEWS_OF[role].includes(view) ? null : VIEWS_OF[role][0];
}

/**
 * The daemon refuses what a role may not do. This only keeps it out of sight.
 * @param {{user: {role: Role}}} state
 * @param {{view: string}} here
 */
export function showAccess(state, here) {
  document.body.dataset.role = state.user.role;
  byId("armed").inert = state.user.role !== "admin";
  if (showCard(byId("people"), state, here)) change(() => Promise.resolve());
}

/**
 * Does `work`, and then shows the list or why that failed.
 * @param {() => Promise<unknown>} work
 */
async function change(work) {
  byId("new-token").hidden = true;
  try {
    await work();
    byId("tokens").replaceChildren(...(await json("tokens")).map(tokenRow));
    tell(byId("token-problem"), "");
  } catch (error) {
    tell(byId("token-problem"), `${sentence(explain(error))}.`);
  }
}

/** @param {Token} token */
function tokenRow({ name, role, last_used: lastUsed }) {
  const revoke = html("button", { class: "delete", "aria-label": `Revoke ${name}` }, "Revoke");
  revoke.addEventListener("click", () => {
    if (confirm(`Revoke “${name}”? Its link stops working at once.`)) change(() => request("DELETE tokens", { name }));
  });
  const use = lastUsed ? `Last used ${dateAndTime(lastUsed)}` : "Never used";
  return html("li", {}, html("strong", {}, name), html("p", {}, sentence(role)), html("p", { class: "note" }, use), revoke);
}

async function add() {
  const fields = new FormData(form);
  const name = String(fields.get("name")).trim();
  const { link, qr_code: code } = await json("POST tokens", {}, { name, role: fields.get("role"), page: addressForOthers() });
  showBlob(byId("token-code"), new Blob([code], { type: "image/svg+xml" }));
  write(byId("token-link"), link);
  byId("new-token").hidden = false;
  form.reset();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  change(add);
});
