// A form for one table of the config, a camera's or the broker's, that is tested before it is saved.
//
// A field with `data-secret` cannot be read back from the daemon. While it is empty, it stays as it is.

import { explain, json, patiently, Refusal, request } from "./api.js";
import { announce, tell, write } from "./dom.js";
import { blame, fieldsIn, fill, read } from "./fields.js";

/** A change of one of these can break the connection. */
const CONNECTION_KEYS = ["uri", "record-uri", "url", "username", "password", "transport", "decoder", "fingerprint"];
/** These are not among the settings that come back. */
const UNREAD_KEYS = ["name", "uri", "record-uri", "url", "password"];
const CONFLICT = 409;
const NOTHING_STORED = { revision: "none", settings: {}, addresses: {}, has_password: false };

/** Equal for keys that look the same when they are read back. A key that is null is absent. */
const looksOf = (keys) => JSON.stringify(Object.entries(keys).filter(([, value]) => value !== null).sort());
const readable = (keys) => Object.fromEntries(Object.entries(keys).filter(([key]) => !UNREAD_KEYS.includes(key)));

export class SettingsForm {
  /** From a press of Save until it has worked, or its refusal was in sight. Meanwhile the form is not opened anew. */
  isPending = false;
  #stored = null;
  /** Stands for the table that is open, so that a late answer about another is dropped. */
  #session = null;
  #isBusy = false;
  /** The connection's keys as they last worked, or as they are stored. */
  #proven = null;
  #form;
  #hooks;

  /** `hooks` are { route, query(), moreKeys(), tested(answer or error), saved(query) }. */
  constructor(form, hooks) {
    [this.#form, this.#hooks] = [form, hooks];
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.run(async () => {
        this.isPending = true;
        if (this.#connection !== this.#proven) await this.#test(true);
        await this.#save();
      });
    });
    form.addEventListener("input", () => this.report(""));
    form.querySelector(".test").addEventListener("click", () => this.test());
    form.querySelector(".anyway").addEventListener("click", () => this.run(() => this.#save()));
  }

  /** Shows what is stored for `query`, or with null an empty form. */
  async open(query) {
    if (this.isPending && this.#isBusy) announce("What you were saving was left during its test, and may not be saved.");
    this.#session = {};
    this.#isBusy = this.isPending = false;
    this.#show(NOTHING_STORED);
    // Until it is known, saving would put empty fields in place of what is stored.
    this.#stored = null;
    this.#form.inert = true;
    await this.run(async () => {
      const stored = await this.#ifStillOpen(query ? this.#insist([this.#hooks.route, query]) : NOTHING_STORED);
      this.#show(stored);
      this.#proven = query && this.#connection;
      this.report("");
    });
    this.#form.inert = this.#isBusy;
    if (this.#form.getBoundingClientRect().top > innerHeight / 2) this.#form.closest(".card").scrollIntoView();
  }

  #show(stored) {
    this.#stored = stored;
    for (const field of fieldsIn(this.#form)) {
      fill(field, stored.settings);
      field.removeAttribute("aria-invalid");
      if (field.dataset.secret === undefined) continue;
      const address = stored.addresses[field.name];
      const isKept = field.name === "password" && stored.has_password;
      field.placeholder = address ? `${address} (unchanged)` : isKept ? "unchanged" : field.dataset.example ?? "";
    }
  }

  /** Keys without a field go back as they came. */
  get #keys() {
    const keys = { ...this.#stored?.settings };
    for (const field of fieldsIn(this.#form)) {
      const value = read(field);
      if (value !== null || field.dataset.secret === undefined) keys[field.name] = value;
    }
    if (keys["record-uri"] === "none") keys["record-uri"] = null;
    if (keys.url && !keys.url.includes("://")) keys.url = `mqtt://${keys.url}`;
    if (!keys.username && this.#stored?.settings.username) keys.password = null;
    return keys;
  }

  get #connection() {
    const keys = this.#keys;
    return JSON.stringify(CONNECTION_KEYS.map((key) => keys[key]));
  }

  /** A stored password goes only to the server that it was given for. */
  #askForPassword() {
    const { uri, url = uri, username, password } = this.#keys;
    const server = url?.match(/^\w+:\/\/[^/?#]*/)?.[0].toLowerCase();
    const known = Object.values(this.#stored?.addresses ?? {}).map((address) => address.toLowerCase());
    if (server && username && !password && !url.includes("@") && this.#stored?.has_password && !known.includes(server)) {
      throw new Refusal(0, "password: type it for this new server, or clear the user name if it needs none");
    }
  }

  async #ifStillOpen(asked) {
    const session = this.#session;
    const answer = await asked;
    if (session !== this.#session) throw new Error("another table is open");
    return answer;
  }

  /** Asks until the daemon answers, or another table is open. */
  #insist(what, waiting = () => {}) {
    const session = this.#session;
    return patiently(() => session === this.#session && json(...what), () => {
      if (session === this.#session) this.report("Waiting for flowsentry…");
      waiting();
    });
  }

  /** Runs one request of the form's at a time, and shows its refusal at the buttons. */
  async run(work, doing = "") {
    if (this.#isBusy) return;
    const session = this.#session;
    this.#form.ariaBusy = this.#isBusy = true;
    this.report(doing);
    try {
      await work();
    } catch (error) {
      if (session !== this.#session) return;
      const problem = `${blame(this.#form, explain(error))}.`;
      this.report("", problem);
      this.isPending &&= !this.#form.offsetParent;
      if (this.isPending) announce(`Not saved. ${problem} Go back to the form to mend it.`);
      this.#form.querySelector(".anyway").hidden = !error.mayBeOverruled;
    }
    if (session === this.#session) this.#form.ariaBusy = this.#isBusy = false;
  }

  report(outcome, problem = "") {
    write(this.#form.querySelector(".outcome"), outcome);
    tell(this.#form.querySelector(".notice"), problem);
    this.#form.querySelector(".anyway").hidden = true;
  }

  test() {
    return this.run(() => this.#test(false));
  }

  async #test(isSaving) {
    const { route, query, tested } = this.#hooks;
    const connection = this.#connection;
    const asked = query(isSaving);
    this.#askForPassword();
    this.report("Testing…");
    try {
      const answer = await this.#ifStillOpen(request(`POST ${route}/test`, asked, this.#keys));
      await tested?.(answer);
    } catch (error) {
      await tested?.(error);
      // A camera or a broker that is switched off just now may still be set up.
      throw Object.assign(error, { mayBeOverruled: isSaving && !/^(?!record-uri: )[a-z-]+(\[\d+\])*: /.test(error.message) });
    }
    this.#proven = connection;
    this.report("It works");
  }

  async #save() {
    const { query, moreKeys, saved } = this.#hooks;
    const asked = query(true);
    if (!this.#stored) return this.report("", "Not saved: the settings could not be read. Reload the page.");
    this.#askForPassword();
    this.report("Saving…");
    const keys = { ...this.#keys, ...moreKeys?.() };
    try {
      this.#show(await this.#ifStillOpen(this.#put(asked, keys)));
    } catch (error) {
      if (error.status !== CONFLICT) throw error;
      throw new Refusal(CONFLICT, "not saved: these settings were changed elsewhere. Close them and open them again");
    }
    this.#proven = this.#connection;
    this.isPending = false;
    this.report("Saved");
    await saved(asked, keys);
  }

  /** A revision also changes with a restart, and with a save whose answer was lost. Neither is a conflict. */
  async #put(query, keys) {
    const { route } = this.#hooks;
    const stored = this.#stored;
    let isRepeated = false;
    try {
      return await this.#insist([`PUT ${route}`, { ...query, revision: stored.revision }, keys], () => (isRepeated = true));
    } catch (error) {
      if (error.status !== CONFLICT) throw error;
      const get = (table) => this.#insist([route, table]).then((current) => [table, current]);
      // The lost save may have renamed it.
      const [table, current] = await get(query).catch(() => get({ camera: isRepeated && keys.name })).catch(() => Promise.reject(error));
      const isEqual = (part, wanted) => looksOf(current[part]) === looksOf(wanted);
      const isAsOpened = isEqual("settings", stored.settings) && isEqual("addresses", stored.addresses);
      if (!isAsOpened && !(isRepeated && isEqual("settings", readable(keys)))) throw error;
      return this.#insist([`PUT ${route}`, { ...table, revision: current.revision }, keys]);
    }
  }
}
