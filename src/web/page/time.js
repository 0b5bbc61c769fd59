// @ts-check
// Times in the site's time zone and by the box's clock, wherever the browser is and whatever its clock says.

/** @typedef {string | number} Time RFC 3339, or milliseconds since 1970. */

export const HOUR_MS = 3_600_000;

let timeZone = "UTC";
/** From the page's own timer to the box's clock. */
let lead = 0;
/** @type {Map<string, Intl.DateTimeFormat>} They are slow to make. */
const formats = new Map();

/** @param {{time: string, timezone: string | null, askedAt: number}} state */
export function followClock({ time, timezone, askedAt }) {
  lead = Date.parse(time) - askedAt;
  const offset = time.slice(-"+00:00".length).replace("+00:00", "UTC");
  timeZone = timezone ?? offset;
  try {
    clock(now());
  } catch {
    // A browser may be older than a zone's name.
    timeZone = offset;
  }
}

export const now = () => lead + performance.now();
export const siteZone = () => timeZone;

/** @type {(time: Time, style: Intl.DateTimeFormatOptions, locale?: string) => string} */
function format(time, style, locale) {
  const options = { timeZone, ...style };
  const key = JSON.stringify([locale, options]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, options));
  return formats.get(key).format(new Date(time));
}

/** @type {(time: Time, timeStyle?: "short" | "medium") => string} */
export const clock = (time, timeStyle = "short") => format(time, { timeStyle });
/** @type {(time: Time) => string} */
export const dateAndTime = (time) => format(time, { dateStyle: "medium", timeStyle: "short" });
/** @type {(time: Time) => string} As 2026-12-25T18:00:00, which is nearly how Swedish writes it. */
export const localText = (time) => format(time, { dateStyle: "short", timeStyle: "medium" }, "sv").replace(" ", "T");
/** @type {(time: Time) => string} */
export const fileStamp = (time) => localText(time).replace("T", " ").replaceAll(":", "-");
/** @type {(time: Time) => number} How far the site's clocks are ahead of UTC, in milliseconds. */
export const offsetAt = (time) => Date.parse(`${localText(time)}Z`) - new Date(time).setUTCMilliseconds(0);

// A day is text, as 2026-12-25. Days are reckoned as UTC, where none is longer than another.

/** @type {(time: Time) => string} */
export const dayOf = (time) => localText(time).slice(0, 10);
/** @type {(day: string, style: Intl.DateTimeFormatOptions) => string} */
export const formatDay = (day, style) => format(day.slice(0, 10), { ...style, timeZone: "UTC" });
/** @type {(text?: string) => string} The day that an address names, or else today. */
export const dayOrToday = (text = "") => (/^\d{4}-\d\d-\d\d$/.test(text) && Date.parse(text) > 0 ? text : dayOf(now()));

/** @type {(period: string, day: string, offset?: number) => string} The first day of the day's period, `offset` periods on. */
export function startOf(period, day, offset = 0) {
  const date = new Date(day);
  if (period === "month") date.setUTCMonth(date.getUTCMonth() + offset, 1);
  else if (period === "week") date.setUTCDate(date.getUTCDate() - (date.getUTCDay() + 6) % 7 + 7 * offset);
  else date.setUTCDate(date.getUTCDate() + offset);
  return date.toISOString().slice(0, 10);
}

/** @type {(day: string) => number} When it begins. The clocks may change near its midnight, or skip it. */
export function midnightOf(day) {
  const inUtc = Date.parse(day);
  const guesses = [-24, 24].map((hours) => inUtc - offsetAt(inUtc + hours * HOUR_MS));
  return Math.min(...guesses.filter((time) => dayOf(time) >= day));
}

/** @type {(day: string) => string} */
export function nameDay(day) {
  const today = dayOf(now());
  const near = { [today]: "Today", [startOf("day", today, -1)]: "Yesterday" }[day];
  return near ?? formatDay(day, { dateStyle: "full" });
}

/** @type {(seconds: number) => string} As 1:05. */
export const minutesAndSeconds = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** @type {(seconds: number) => string} As 40 s, 12 min or 1.5 h. */
export function describeSpan(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}
