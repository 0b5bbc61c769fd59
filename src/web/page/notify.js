// @ts-check
// Who is notified and of what, and the snooze.

import { addressForOthers } from "./access.js";
import { explain, Refusal, request } from "./api.js";
import { addCard, showCard } from "./cards.js";
import { announce, byId, html, reuse, sentence, setChildren, write } from "./dom.js";
import { SettingsForm } from "./form.js";
import { dateAndTime } from "./time.js";

/** @typedef {{name: string, service: "ntfy" | "webhook"}} Notifier */
/** @typedef {{name: string, id: string}} Camera */
/** @typedef {{user: {role: string}, notifiers: Notifier[], snoozed_until: string | null, cameras: Camera[],
 *   problems: {part: string, name: string, cause: string}[]}} State */

const ADDRESS = 'data-secret inputmode="url" autocapitalize="off" spellcheck="false"';

const card = addCard("notify", `
  <div class="bar"><h2 id="notify-title">Notifications</h2><button id="add-notifier">Add</button></div>
  <p class="hint">One for each visit, with its picture, and one for tampering or a camera that stays offline.
    For a phone, subscribe to a topic in the ntfy app, and give its address here.</p>
  <ul id="notifiers" class="rows"></ul>
  <div id="snooze" class="bar"><p role="status"></p>
    <select aria-label="Snooze"><option value="">Snooze…<option value="30m">for 30 minutes<option value="2h">for 2 hours
      <option value="8h">for 8 hours<option value="24h">for a day<option value="0s">no longer</select></div>
  <form autocomplete="off" novalidate hidden>
    <fieldset>
      <label><span>Name</span><input id="notifier-name" maxlength="64" placeholder="e.g. phone"></label>
      <label><span>Service</span><select id="notifier-service"><option>ntfy<option value="webhook">a webhook</select></label>
      <label class="wide" data-service="ntfy"><span>Address of the topic</span>
        <input name="ntfy" ${ADDRESS} data-example="https://ntfy.sh/a-long-secret-topic">
        <small>Whoever knows an open topic sees your pictures.</small></label>
      <label class="wide" data-service="webhook"><span>Address</span><input name="webhook" ${ADDRESS} data-example="https://"></label>
      <label class="wide"><span>Token, if it needs one</span><input name="token" type="password" data-secret autocomplete="new-password">
        <small>Left empty, it stays, but for a new server.</small></label>
      <label class="wide"><span>Only these labels</span>
        <input name="labels" data-list="," list="labels" placeholder="any; e.g. person" autocapitalize="off"></label>
      <label class="wide"><span>Links lead to</span><input name="link" inputmode="url" placeholder="this box's address"></label>
      <label class="check wide" data-service="ntfy"><input name="updates" type="checkbox" data-default="true">
        <span>Update it as the visit goes on (not for an iPhone)</span></label>
      <input name="cameras" data-list="/" hidden>
    </fieldset>
    <p id="notifier-cameras-title" class="hint">From these cameras</p>
    <fieldset id="notifier-cameras" aria-labelledby="notifier-cameras-title"></fieldset>
    <div class="foot">
      <p class="notice" role="alert" hidden></p>
      <div class="bar">
        <button id="remove-notifier" type="button" class="delete">Remove</button>
        <button type="button" class="anyway" hidden>Save anyway</button>
        <span class="outcome" role="status"></span>
        <button type="button" class="test">Send a test</button>
        <button class="primary">Save</button>
      </div>
    </div>
  </form>`);
byId("broker").before(card);
const element = /** @type {HTMLFormElement} */ (card.querySelector("form"));
const [nameField, serviceField] = [byId("notifier-name"), byId("notifier-service")];
const rows = new Map();
/** @type {State} */
let state;

function query() {
  const name = nameField.value.trim();
  if (!name) throw new Refusal(0, "give it a name");
  if (!nameField.disabled && state.notifiers.some((other) => other.name === name)) throw new Refusal(0, "that name is taken");
  return { name };
}

/** @param {boolean} isOpen */
function showForm(isOpen) {
  element.hidden = !isOpen;
  byId("notifiers").hidden = isOpen;
  write(byId("add-notifier"), isOpen ? "Cancel" : "Add");
}

const form = new SettingsForm(element, { route: "notifier", query, saved: () => showForm(false) });

function showService() {
  for (const label of element.querySelectorAll("label")) label.hidden = ![undefined, serviceField.value].includes(label.dataset.service);
  element.ntfy.value = element.webhook.value = "";
}

/** @param {Notifier} [notifier] none for a new one */
async function edit(notifier) {
  [nameField.value, serviceField.value] = [notifier?.name ?? (state.notifiers.length ? "" : "phone"), notifier?.service ?? "ntfy"];
  nameField.disabled = serviceField.disabled = Boolean(notifier);
  byId("remove-notifier").hidden = !notifier;
  showService();
  showForm(true);
  await form.open(notifier ? { name: notifier.name } : null);
  // Behind a proxy or a VPN, only the browser knows an address that works.
  if (!notifier) element.link.value = addressForOthers() ?? "";
  const chosen = element.cameras.value.split("/").map((/** @type {string} */ it) => it.trim()).filter(Boolean);
  byId("notifier-cameras").replaceChildren(...state.cameras.map(({ name, id }) => {
    const isChosen = !chosen.length || chosen.includes(id) || chosen.includes(name);
    const box = Object.assign(html("input", { type: "checkbox", value: id }), { checked: isChosen });
    return html("label", { class: "check" }, box, html("span", {}, name));
  }));
  noteCameras();
}

/** By their ids, which outlive a new name. With all of them ticked, later ones count too. */
function noteCameras() {
  const boxes = [...byId("notifier-cameras").querySelectorAll("input")];
  const ticked = boxes.filter(({ checked }) => checked);
  element.cameras.value = ticked.length === boxes.length ? "" : ticked.map(({ value }) => value).join("/");
  for (const box of boxes) box.disabled = box.checked && ticked.length === 1;
}

async function remove() {
  if (!confirm(`Remove “${nameField.value}”? What waits for it is not sent.`)) return;
  await request("DELETE notifier", query());
  showForm(false);
}

/** @param {string} name */
function makeRow(name) {
  const button = html("button", { "aria-label": `Settings of ${name}` }, "Settings");
  button.addEventListener("click", () => edit(state.notifiers.find((it) => it.name === name)));
  return html("li", {}, html("strong", {}, name), html("p"), button);
}

/** @type {(now: State, here: {view: string}) => void} */
export function showNotify(now, here) {
  state = now;
  showCard(card, state, here);
  setChildren(byId("notifiers"), reuse(rows, state.notifiers.map(({ name }) => name), makeRow));
  for (const { name, service } of state.notifiers) {
    const problem = state.problems.find((it) => it.part === "notifier" && it.name === name);
    rows.get(name).children[0].className = `state ${problem ? "bad" : "good"}`;
    write(rows.get(name).children[1], problem ? sentence(problem.cause) : service);
  }
  const until = state.snoozed_until;
  byId("snooze").hidden = !state.notifiers.length || !element.hidden;
  write(byId("snooze").children[0], until ? `No visit is notified until ${dateAndTime(until)}` : "");
  byId("snooze").querySelector("[value='0s']").hidden = !until;
}

byId("add-notifier").addEventListener("click", () => (element.hidden ? edit() : showForm(false)));
byId("remove-notifier").addEventListener("click", () => form.run(remove));
byId("notifier-cameras").addEventListener("change", noteCameras);
serviceField.addEventListener("change", showService);
byId("snooze").addEventListener("change", ({ target }) => {
  request("PUT snooze", {}, { for: target.value }).catch((error) => announce(`Not snoozed: ${explain(error)}.`));
  target.value = "";
});
