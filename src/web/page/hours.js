// @ts-check
// <hours-field> picks `active` hours. Its value is the config's periods, with ";" between them.

import { html, tell } from "./dom.js";
import { localText, now } from "./time.js";

/** @typedef {{days: number[], from: string, to: string}} Period Days count from 0 for Monday. */

const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const EVERY_DAY = [...DAYS.keys()];
const DAY_MINUTES = 24 * 60;
const WEEK_MINUTES = 7 * DAY_MINUTES;
const MIDNIGHT = "00:00";
const NIGHTS = "22:00-06:00";

/** @type {(text: string) => Period[]} The daemon has accepted the text, so it is not checked. */
function parse(text) {
  const [, names, hours] = text.toLowerCase().replace(/\s/g, "").replace(/[–—]/g, "-").match(/^(\D*)(.*)$/);
  const days = (names || "mon-sun").split(",").flatMap((range) => {
    const [first, last = first] = range.split("-").map((name) => DAYS.findIndex((day) => name.startsWith(day.toLowerCase())));
    return EVERY_DAY.filter((day) => (day - first + 7) % 7 <= (last - first + 7) % 7);
  });
  return (hours || "00:00-24:00").split(",").map((range) => {
    const [from, to] = range.split("-").map((time) => time.padStart(5, "0").replace("24:00", MIDNIGHT));
    return { days, from, to };
  });
}

/** @type {(period: Period) => string} */
function print({ days, from, to }) {
  const starts = days.filter((day) => !days.includes(day - 1));
  const ends = days.filter((day) => !days.includes(day + 1));
  const names = starts.map((day, run) => DAYS[day] + (ends[run] > day ? `-${DAYS[ends[run]]}` : "")).join();
  if (from === MIDNIGHT && to === MIDNIGHT) return names;
  return days.length === DAYS.length ? `${from}-${to}` : `${names} ${from}-${to}`;
}

/** @type {(time: string) => number} */
const minutesOf = (time) => 60 * Number(time.slice(0, 2)) + Number(time.slice(3, 5));

/** @type {(periods?: string[]) => string} As "Off now, until 20:00", or nothing while they hold. */
export function describePause(periods = []) {
  const [date, time] = localText(now()).split("T");
  const minute = (new Date(date).getUTCDay() + 6) % 7 * DAY_MINUTES + minutesOf(time);
  const spans = periods.flatMap(parse).flatMap(({ days, from, to }) => days.map((day) => ({
    day,
    from,
    begunFor: (minute - day * DAY_MINUTES - minutesOf(from) + WEEK_MINUTES) % WEEK_MINUTES,
    length: (minutesOf(to) - minutesOf(from) + DAY_MINUTES) % DAY_MINUTES || DAY_MINUTES,
  })));
  if (!spans.length || spans.some(({ begunFor, length }) => begunFor < length)) return "";
  const [{ day, from, begunFor }] = spans.sort((one, other) => other.begunFor - one.begunFor);
  return `Off now, until ${WEEK_MINUTES - begunFor < DAY_MINUTES ? "" : `${DAYS[day]} `}${from}`;
}

class HoursField extends HTMLElement {
  validity = { badInput: false };
  /** As it was written, until it is changed here. */
  #text = "";
  #rows = html("div");
  #pause = html("small");
  #add = html("button", { type: "button", class: "link" });

  constructor() {
    super();
    this.#add.addEventListener("click", () => {
      this.#rows.append(this.#makeRow(parse(NIGHTS)[0]));
      this.#read();
    });
    // To a form it is one field.
    this.#rows.addEventListener("input", (event) => {
      event.stopPropagation();
      this.#read();
    });
  }

  get name() {
    return this.getAttribute("name");
  }

  get value() {
    return this.#text;
  }

  set value(text) {
    this.#text = text;
    this.#rows.replaceChildren(...this.#periods.flatMap(parse).map((period) => this.#makeRow(period)));
    this.replaceChildren(this.#rows, this.#pause, this.#add);
    this.#describe();
  }

  get #periods() {
    return this.#text.split(";").filter(Boolean);
  }

  focus() {
    this.querySelector("input, button")?.focus();
  }

  #describe() {
    tell(this.#pause, this.#text ? describePause(this.#periods) : "Always");
    this.#add.textContent = this.#text ? "Add hours" : "Pick hours";
  }

  /** @param {Period} period */
  #makeRow({ days, from, to }) {
    const boxes = DAYS.map((name, day) =>
      html("label", {}, Object.assign(html("input", { type: "checkbox" }), { checked: days.includes(day) }), name));
    const times = [["From", from], ["To", to]].map(([name, value]) => html("input", { type: "time", "aria-label": name, value }));
    const remove = html("button", { type: "button", class: "link" }, "Remove");
    const row = html("div", { class: "period" }, html("div", { class: "days" }, ...boxes), times[0], "to", times[1], remove);
    remove.addEventListener("click", () => {
      row.remove();
      this.#read();
    });
    return row;
  }

  #read() {
    const periods = [...this.#rows.children].map((row) => {
      const boxes = [...row.querySelectorAll("[type=checkbox]")];
      const [from, to] = [...row.querySelectorAll("[type=time]")].map((time) => time.value || MIDNIGHT);
      const days = EVERY_DAY.filter((day) => boxes[day].checked);
      // Hours without a day would mean every day.
      for (const box of boxes) box.disabled = box.checked && days.length === 1;
      return print({ days, from, to });
    });
    this.#text = periods.join("; ");
    this.#describe();
    this.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

customElements.define("hours-field", HoursField);
