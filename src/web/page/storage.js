// @ts-check
// What the history and the clips take of the disk, and how much of them is kept.

import { json } from "./api.js";
import { addCard, attempt, showCard } from "./cards.js";
import { byId, write } from "./dom.js";

/** @typedef {Record<"history" | "clips", Record<string, any>>} Storage */

/** In the daemon's seconds and bytes. */
const UNITS = { s: 1, d: 86_400, MB: 1e6, GB: 1e9 };

/**
 * @param {string} name the config's table and key
 * @param {keyof UNITS} unit
 * @param {string} caption
 */
const field = (name, unit, caption) =>
  `<label><span>${caption}</span><input name="${name}" data-unit="${unit}" type="number" min="0" step="any" required></label>`;

const card = addCard("storage", `
  <div class="bar"><h2 id="storage-title">Disk</h2></div>
  <form autocomplete="off">
    <fieldset>
      <p id="history-use" class="wide"></p>
      ${field("history-keep", "d", "Days of history")}
      ${field("history-max-size", "MB", "History at most, MB")}
      ${field("history-keep-counts", "d", "Days of counts")}
    </fieldset>
    <fieldset>
      <p id="clips-use" class="wide"></p>
      <label class="check wide"><input id="record-clips" type="checkbox"><span>Record clips</span></label>
    </fieldset>
    <fieldset id="clip-limits">
      ${field("clips-keep", "d", "Days of clips")}
      ${field("clips-max-size", "GB", "Clips at most, GB")}
      ${field("clips-before", "s", "Seconds before a visit")}
      ${field("clips-after", "s", "Seconds after it")}
    </fieldset>
    <div class="foot">
      <p class="notice" role="alert" hidden></p>
      <div class="bar"><span class="outcome" role="status"></span><button class="primary">Save</button></div>
    </div>
  </form>`);
const recordsClips = /** @type {HTMLInputElement} */ (byId("record-clips"));
const fields = [...card.querySelectorAll("input")].filter(({ name }) => name).map((input) => {
  const [table, key] = input.name.split(/-(.*)/);
  return { input, table, key, unit: /** @type {keyof UNITS} */ (input.dataset.unit) };
});

/** @param {number} bytes */
const size = (bytes) => (bytes < UNITS.GB ? `${Math.ceil(bytes / UNITS.MB)} MB` : `${(bytes / UNITS.GB).toFixed(1)} GB`);

function showClipLimits() {
  byId("clip-limits").hidden = byId("clip-limits").disabled = !recordsClips.checked;
}

/** @param {Storage} storage */
function show(storage) {
  for (const [table, subject] of [["history", "The history takes"], ["clips", "Clips take"]]) {
    const { bytes, free } = storage[table];
    write(byId(`${table}-use`), `${subject} ${size(bytes)}${free === null ? "" : `, and ${size(free)} are free`}.`);
  }
  for (const { input, table, key, unit } of fields) {
    input.value = input.defaultValue = String(Number((storage[table][key] / UNITS[unit]).toPrecision(6)));
  }
  recordsClips.checked = recordsClips.defaultChecked = storage.clips.recorded;
  showClipLimits();
}

/** Sends only what was changed, so that the rest goes on following the config. */
async function save() {
  const changed = fields.filter(({ input }) => !input.matches(":disabled") && input.value !== input.defaultValue);
  const deletes = changed.some(({ input, unit }) => unit !== "s" && input.valueAsNumber < Number(input.defaultValue));
  if (deletes && !confirm("What is past the lower limit is deleted at once. Go on?")) return "";
  /** @type {Record<string, object | null>} */
  const tables = recordsClips.checked === recordsClips.defaultChecked ? {} : { clips: recordsClips.checked ? {} : null };
  for (const { input, table, key, unit } of changed) tables[table] = { ...tables[table], [key]: input.valueAsNumber + unit };
  show(await json("PATCH storage", {}, tables));
  return "Saved";
}

/** @type {(state: {user: {role: string}}, here: {view: string}) => void} */
export function showStorage(state, here) {
  if (showCard(card, state, here)) attempt(card, "", async () => show(await json("storage")));
}

recordsClips.addEventListener("change", showClipLimits);
card.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(card, "Saving…", save);
});
