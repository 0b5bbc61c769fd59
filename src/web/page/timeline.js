// @ts-check
// A day at a glance: when there were visits, and when a camera saw nothing.

import { byId, html, reuse, setChildren, tell } from "./dom.js";
import { link, route } from "./route.js";
import { clock, describeSpan, HOUR_MS, localText, now } from "./time.js";

/** @typedef {{start: string, visits: number, unseen: number}} Bin */
/** @typedef {{camera: string, since: string, until: string | null}} Outage */
/** @typedef {{id: string, camera: string, time: string}} Tampering */
/** @typedef {{since: number, until: number, bins: Bin[], outages: Outage[], tamperings: Tampering[]}} Day */

/** A shorter outage is a reconnect. It is drawn, and not told. */
const TOLD_OUTAGE_MS = 60_000;
/** So that the one visit of a quiet day does not tower. */
const LEAST_PEAK = 4;

/** @type {Map<number, HTMLElement>} */
const hours = new Map();

/** @type {(className: string, style: Record<string, number>) => HTMLElement} `style` is in shares. */
function mark(className, style) {
  const element = html("span", { class: className });
  for (const [side, share] of Object.entries(style)) element.style.setProperty(side, `${100 * share}%`);
  return element;
}

/** @type {(outage: Outage) => number[]} */
const endsOf = ({ since, until }) => [Date.parse(since), until ? Date.parse(until) : now()];

/** @type {(day: Day, chosen?: string) => void} */
function showHours({ since, until, bins }, chosen) {
  const starts = Array.from({ length: Math.ceil((until - since) / HOUR_MS) }, (_, hour) => since + hour * HOUR_MS);
  setChildren(byId("hours"), reuse(hours, starts, () => html("button")));
  for (const [start, button] of hours) {
    const within = bins.filter((bin) => Date.parse(bin.start) >= start && Date.parse(bin.start) < start + HOUR_MS);
    const count = within.reduce((sum, { visits }) => sum + visits, 0);
    const [value, title] = [new Date(start).toISOString(), `${clock(start)}: ${countVisits(count)}`];
    Object.assign(button, { value, title, ariaLabel: title, ariaPressed: value === chosen, disabled: !count && value !== chosen });
    button.dataset.tick = localText(start).slice(11, 13);
  }
}

/** @type {(day: Day, camera?: string) => void} Tells of a tampering or else of an outage, and counts the rest. */
function showTrouble({ since, until, outages, tamperings }, camera) {
  const events = link({ view: "history", camera, type: "tamper,camera_offline,camera_online", since: localText(since), until: localText(until) });
  const notes = tamperings.map(({ id, camera, time }) =>
    [link({ ...route(), event: id }), `${camera} was tampered with at ${clock(time)}`]);
  for (const outage of outages.toReversed()) {
    const [start, end] = endsOf(outage);
    const when = outage.until ? `for ${describeSpan((end - start) / 1000)} from` : "since";
    if (end - start >= TOLD_OUTAGE_MS) notes.push([events, `${outage.camera}: no picture ${when} ${clock(start)}`]);
  }
  const [[href = events, text = ""] = [], ...others] = notes;
  tell(byId("trouble"), text + (others.length ? `, and ${others.length} more` : ""));
  byId("trouble").setAttribute("href", others.length ? events : href);
}

/** @type {(count: number) => string} */
export const countVisits = (count) => `${count ? count.toLocaleString() : "no"} ${count === 1 ? "visit" : "visits"}`;

/** @type {(day: Day, here: {camera?: string, hour?: string}) => void} */
export function showTimeline(day, { camera, hour }) {
  const { since, until, bins, outages, tamperings } = day;
  const at = (/** @type {number} */ time) => Math.max(0, Math.min(1, (time - since) / (until - since)));
  const peak = Math.max(LEAST_PEAK, ...bins.map(({ visits }) => visits));
  const bars = bins.flatMap(({ start, visits, unseen }) => [["bin", visits], ["bin unseen", unseen]]
    .filter(([, count]) => count)
    .map(([kind, count]) => mark(kind, { left: at(Date.parse(start)), height: count / peak })));
  byId("marks").replaceChildren(
    mark("past", { width: at(now()) }),
    ...outages.map(endsOf).map(([start, end]) => mark("outage", { left: at(start), width: at(end) - at(start) })),
    ...bars,
    ...tamperings.map(({ time }) => mark("tampering", { left: at(Date.parse(time)) })),
  );
  showHours(day, hour);
  showTrouble(day, camera);
}
