// @ts-check
// The detector's model: the button that fetches it, and the labels that filters and rules offer.

import { explain, json, pause, request } from "./api.js";
import { showCard } from "./cards.js";
import { byId, html, sentence, setOptions, tell, write } from "./dom.js";

/** @typedef {{bytes: number, total: number | null}} Progress */
/** @typedef {{model: string | null, off: boolean, progress: Progress | null, problem: string | null}} Status */
/** @typedef {{labels: string[]}} Camera */

const POLL_MS = 300;
const bar = /** @type {HTMLProgressElement} */ (byId("model-progress"));
let isFollowing = false;

/** @param {Status} status */
function showStatus({ model, off, progress, problem }) {
  const unused = off ? "The config turns the model off." : "There is no model, so alerts say only that something moves.";
  write(byId("model-state"), progress ? "Fetching…" : model ? `In use: ${model}` : unused);
  byId("get-model").hidden = Boolean(model || off || progress);
  bar.hidden = !progress;
  if (progress?.total) bar.value = progress.bytes / progress.total;
  else bar.removeAttribute("value");
  tell(byId("model-problem"), problem ? `${sentence(problem)}.` : "");
}

/**
 * Shows the status, for as long as a fetch runs.
 * @param {boolean} starts whether to start one first
 */
async function follow(starts) {
  if (isFollowing) return;
  isFollowing = true;
  try {
    if (starts) await request("POST model", {}, {});
    for (;;) {
      const status = await json("model");
      showStatus(status);
      if (!status.progress) break;
      await pause(POLL_MS);
    }
  } catch (error) {
    tell(byId("model-problem"), `${sentence(explain(error))}.`);
  }
  isFollowing = false;
}

/**
 * Fills a filter with the labels that `cameras` can give, and hides it if there are none.
 * @param {HTMLSelectElement} select
 * @param {Camera[]} cameras
 * @param {string} chosen
 */
export function offerLabels(select, cameras, chosen = "") {
  const labels = [...new Set([...cameras.flatMap((camera) => camera.labels), chosen])].filter(Boolean);
  setOptions(select, [["", "Anything"], ...labels.map((label) => [label, label])], chosen);
  (select.closest("label") ?? select).hidden = !labels.length;
}

/**
 * @param {{user: {role: string}}} state
 * @param {{view: string}} here
 * @param {Camera | undefined} camera
 */
export function showModel(state, here, camera) {
  if (showCard(byId("model"), state, here)) follow(false);

  const [list, labels] = [byId("labels"), camera?.labels ?? []];
  if (list.textContent !== labels.join("")) list.replaceChildren(...labels.map((label) => html("option", {}, label)));
}

byId("get-model").addEventListener("click", () => follow(true));
