// @ts-check
// Sets the site's time zone, and names it to a browser whose clocks go differently.

import { explain, json, request } from "./api.js";
import { announce, byId, setOptions, tell, write } from "./dom.js";
import { clock, HOUR_MS, now, offsetAt, siteZone } from "./time.js";

/** Zones that agree today may differ in the other season. */
const HALF_YEAR_MS = 183 * 24 * HOUR_MS;

const select = /** @type {HTMLSelectElement} */ (byId("timezone"));
/** The zone for which the choice was fetched. */
let listedFor = "";
/** The box's name for the browser's zone, while the site has none of its own. */
let offered = "";

/** @type {(timeZone?: string) => string | null} Browsers and the box may have different names for a zone. */
function browsersName(timeZone) {
  try {
    return new Intl.DateTimeFormat([], { timeZone }).resolvedOptions().timeZone;
  } catch {
    return null;
  }
}

async function list() {
  listedFor = siteZone();
  /** @type {{timezone: string | null, known: string[]}} */
  const { timezone, known } = await json("timezone");
  const own = browsersName();
  offered = timezone ? "" : known.find((name) => name === own) ?? known.find((name) => browsersName(name) === own) ?? "";
  const names = known.filter((name) => /^[A-Z][a-z]+\/|^UTC$/.test(name) || name === timezone).sort();
  const unset = timezone ? [] : [["", `The box's own: ${siteZone()}`]];
  setOptions(select, [...unset, ...names.map((name) => [name, name.replaceAll("_", " ")])], timezone ?? "");
}

/** @param {string} timezone */
async function save(timezone) {
  try {
    await request("PUT timezone", {}, { timezone });
    announce(`Hours and times are now those of ${timezone}.`);
  } catch (error) {
    announce(`The time zone may not be set: ${explain(error)}.`);
  }
  listedFor = "";
}

/** @param {{user: {role: string}}} state */
export function showTimeZone({ user }) {
  if (user.role === "admin" && listedFor !== siteZone()) list().catch(() => (listedFor = ""));
  const differs = (/** @type {number} */ time) => offsetAt(time) !== -60_000 * new Date(time).getTimezoneOffset();
  byId("other-zone").hidden = ![now(), now() + HALF_YEAR_MS].some(differs);
  write(byId("zone-name"), `Times are in ${siteZone()}, where it is ${clock(now())}.`);
  tell(byId("own-zone"), offered && `Use ${offered}`);
}

select.addEventListener("change", () => save(select.value));
byId("own-zone").addEventListener("click", () => save(offered));
