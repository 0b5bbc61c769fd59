// @ts-check
// Review: the visits of all cameras under their day's timeline. Also the latest ones beside the live picture.

import { explain, json, request } from "./api.js";
import { announce, byId, html, markChoice, onChoice, reuse, sentence, setChildren, setOptions, write } from "./dom.js";
import { EventList } from "./events.js";
import { go, link, route } from "./route.js";
import { clock, dayOf, dayOrToday, formatDay, HOUR_MS, midnightOf, nameDay, now, startOf } from "./time.js";
import { countVisits, showTimeline } from "./timeline.js";
import { VISITS } from "./visits.js";

/** @typedef {{view: string} & Partial<Record<"camera" | "label" | "date" | "hour" | "only", string>>} Place */

/** More unseen visits than this are not counted. */
const MAX_UNSEEN = 99;

const date = /** @type {HTMLInputElement} */ (byId("review-date"));
const [recent, all] = [new EventList(byId("recent"), VISITS), new EventList(byId("visits"), VISITS, fetchDay)];
/** @type {Map<string, HTMLElement>} */
const chips = new Map();
/** Counts the requests for a day, so that only the last one's answer is shown. */
let asked = 0;

/** @type {(labels: string[], chosen?: string) => void} */
function showLabels(labels, chosen = "") {
  const names = [...new Set([...labels, chosen])].filter(Boolean).sort();
  setChildren(byId("review-labels"), reuse(chips, names, (value) => html("button", { value }, sentence(value))));
  markChoice(byId("review-labels"), chosen);
}

/** Runs whenever the list is fetched. After a failure the list says so, and tries again. */
async function fetchDay() {
  const [turn, here] = [++asked, route()];
  const { camera, label } = here;
  const day = dayOrToday(here.date);
  const range = { camera, since: day, until: startOf("day", day, 1) };
  const [review, { events: tamperings }, { visits: unseen }] = await Promise.all([
    json("review", { ...range, label }),
    json("events", { ...range, type: "tamper" }),
    json("visits", { camera, label, unseen: true, limit: MAX_UNSEEN + 1 }),
  ]);
  if (turn !== asked) return;
  showTimeline({ ...review, tamperings, since: midnightOf(day), until: midnightOf(range.until) }, here);
  showLabels([...Object.keys(review.labels), ...all.events.flatMap(({ labels }) => labels)], label);
  write(byId("day-total"), sentence(countVisits(review.bins.reduce((sum, { visits }) => sum + visits, 0))));
  write(byId("unseen"), unseen.length > MAX_UNSEEN ? `${MAX_UNSEEN}+` : String(unseen.length || ""));
  byId("mark-seen").toggleAttribute("disabled", !unseen.length);
}

/** @type {(here: Place, day: string) => object} A day's list goes on into the days before: a morning wants last night too. */
function filterOf({ camera, label, hour, only }, day) {
  if (only === "unseen" || only === "kept") return { camera, label, [only]: true };
  if (!Date.parse(hour)) return { camera, label, until: startOf("day", day, 1) };
  return { camera, label, since: hour, until: new Date(Date.parse(hour) + HOUR_MS).toISOString() };
}

/**
 * @param {{cameras: {name: string}[], former_cameras: string[], events: {id: string}[]}} state
 * @param {Place} here
 * @returns {EventList | null} the list that is in sight
 */
export function showReview({ cameras, former_cameras: former, events }, here) {
  const { view, camera = "", hour, only = "" } = here;
  if (view === "live" || view === "wall") {
    recent.show({ camera }, events[0]?.id);
    return recent;
  }
  if (view !== "review") return null;
  const [day, today] = [dayOrToday(here.date), dayOf(now())];
  const names = [...cameras.map(({ name }) => name), ...former];
  setOptions(byId("review-camera"), [["", "All cameras"], ...names.map((name) => [name, name])], camera);
  byId("review-camera").hidden = names.length < 2;
  const isNear = day >= startOf("day", today, -1);
  write(byId("day-name"), isNear ? nameDay(day) : formatDay(day, { weekday: "short", day: "numeric", month: "short" }));
  if (!date.matches(":focus")) Object.assign(date, { value: day, max: today });
  byId("next-day").toggleAttribute("disabled", day >= today);
  markChoice(byId("only"), only);
  const chosenHour = Object.assign(byId("chosen-hour"), { hidden: !Date.parse(hour) });
  if (!chosenHour.hidden) write(chosenHour, `${clock(hour)} ×`);
  byId("all-events").setAttribute("href", link({ view: "history", camera, until: day < today && `${startOf("day", day, 1)}T00:00` }));
  const empty = { unseen: "Nothing new: you have seen it all.", kept: "No visit is kept. Open one and press Keep, and it never expires." };
  byId("visits").dataset.empty = empty[only] ?? "No visit to show. Each time somebody comes, a card appears here. All else is under All events.";
  all.show(filterOf(here, day), events[0]?.id);
  return all;
}

/** Only up to the newest card: what has come since has not been seen. */
async function markAllSeen() {
  const [{ camera, label }, [newest]] = [route(), all.events];
  if (!newest) return;
  try {
    await request("POST visits/seen", {}, { camera, label, until: new Date(Date.parse(newest.start) + 1).toISOString() });
    all.change((visits) => (route().only === "unseen" ? [] : visits.map((visit) => ({ ...visit, seen: true }))));
  } catch (error) {
    announce(`Not marked: ${explain(error)}.`);
  }
}

/** @type {(keys: object, options?: {replace: boolean}) => void} */
const change = (keys, options) => go({ ...route(), ...keys }, options);
/** @type {(day: string, options?: {replace: boolean}) => void} Today is left unnamed, so that it follows midnight. */
const goToDay = (day, options) => change({ date: day < dayOf(now()) && day, hour: null, only: null }, options);

for (const [id, offset] of Object.entries({ "previous-day": -1, "next-day": 1 })) {
  byId(id).addEventListener("click", () => goToDay(startOf("day", dayOrToday(route().date), offset)));
}
date.addEventListener("click", () => date.showPicker?.());
date.addEventListener("change", () => goToDay(date.value, { replace: true }));
byId("review-camera").addEventListener("change", ({ target }) => change({ camera: target.value, label: null }));
byId("chosen-hour").addEventListener("click", () => change({ hour: null }));
byId("mark-seen").addEventListener("click", markAllSeen);
onChoice(byId("hours"), (hour) => change({ hour: hour !== route().hour && hour, only: null }));
onChoice(byId("only"), (only) => change({ only, hour: null, date: null }));
onChoice(byId("review-labels"), (label) => change({ label: label !== route().label && label }));
