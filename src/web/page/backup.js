// @ts-check
// Saving a backup, and restoring one.

import { download, json, pause } from "./api.js";
import { addCard, attempt, showCard } from "./cards.js";
import { byId } from "./dom.js";

/** The daemon stops within this, and a reload waits for it to be back. */
const RESTART_MS = 5000;

const card = addCard("backup", `
  <div class="bar"><h2 id="backup-title">Backup</h2></div>
  <p class="hint">One file with the cameras, drawings, history, counts and tokens. It holds passwords, so keep it safe.</p>
  <fieldset><label class="check wide"><input id="backup-clips" type="checkbox"><span>With the clips</span></label></fieldset>
  <input id="backup-file" type="file" hidden>
  <p id="restored" class="hint" role="status"></p>
  <div class="foot">
    <p class="notice" role="alert" hidden></p>
    <div class="bar">
      <button id="restore">Restore…</button>
      <span class="outcome" role="status"></span>
      <button id="save-backup" class="primary">Download</button>
    </div>
  </div>`);
const picker = /** @type {HTMLInputElement} */ (byId("backup-file"));

/** @param {File} file */
async function restore(file) {
  // It takes as long as the file needs.
  const { message } = await json("POST restore", {}, file, new AbortController().signal);
  byId("restored").textContent = `${message} The page reloads in a moment, and may ask for a token of that time.`;
  await pause(RESTART_MS);
  // The backup's certificate may be another, of which only a reload lets the browser warn.
  location.reload();
}

/** @type {(state: {user: {role: string}}, here: {view: string}) => void} */
export const showBackup = (state, here) => void showCard(card, state, here);

byId("save-backup").addEventListener("click", () => {
  attempt(card, "", () => download("backup", { clips: byId("backup-clips").checked }, ""));
});
byId("restore").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  const [file] = picker.files ?? [];
  const question = `Put “${file?.name}” in the place of the cameras, history and tokens? The present ones are set aside on the box.`;
  if (file && confirm(question)) attempt(card, "Restoring…", () => restore(file));
  picker.value = "";
});
