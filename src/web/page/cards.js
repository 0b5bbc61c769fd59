// @ts-check
// The admin's cards in Set-up that bring their own markup.

import { explain } from "./api.js";
import { byId, tell, write } from "./dom.js";
import { blame } from "./fields.js";

/**
 * @param {string} id
 * @param {string} markup fixed text, never a user's
 * @returns {HTMLElement}
 */
export function addCard(id, markup) {
  byId("setup").insertAdjacentHTML("beforeend", `<section id="${id}" class="card" aria-labelledby="${id}-title" hidden>${markup}</section>`);
  return byId(id);
}

/**
 * Shows the card to the admin in Set-up.
 * @param {HTMLElement} card
 * @param {{user: {role: string}}} state
 * @param {{view: string}} here
 * @returns {boolean} whether it has just come into sight
 */
export function showCard(card, { user }, { view }) {
  const wasHidden = card.hidden;
  card.hidden = view !== "setup" || user.role !== "admin";
  return wasHidden && !card.hidden;
}

/**
 * Does one piece of work at a time, and says in the card's foot how it goes.
 * @param {HTMLElement} card
 * @param {string} doing
 * @param {() => Promise<string | void>} work gives what to say afterwards
 */
export async function attempt(card, doing, work) {
  if (card.ariaBusy === "true") return;
  const [outcome, notice] = [card.querySelector(".outcome"), card.querySelector(".notice")];
  card.ariaBusy = "true";
  write(outcome, doing);
  tell(notice, "");
  try {
    write(outcome, (await work()) ?? "");
  } catch (error) {
    write(outcome, "");
    // A field is named after its table and its key.
    tell(notice, `${blame(card, explain(error).replace(/^(\w+)\./, "$1-"))}.`);
  }
  card.ariaBusy = "false";
}
