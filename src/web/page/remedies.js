// @ts-check
// False alert: the mask or size limit that would have stopped a visit, and what else it would have hidden.

import { explain, json, request } from "./api.js";
import { byId, html, sentence, write } from "./dom.js";
import { freeName } from "./draft.js";
import { offerMask } from "./screen.js";

/** @typedef {{ignore?: number[][], "min-size"?: number, "max-size"?: number, hides: number, of: number}} Remedy */

/** A remedy that hides more of a camera's visits is unlikely to hide only false ones. */
const COSTLY_SHARE = 0.5;

const [panel, outcome] = [byId("remedies"), byId("remedies-outcome")];
/** The visit that the panel is open for. */
let shown = null;

/** @type {(remedy: Remedy) => string} */
const keyOf = (remedy) => ["ignore", "min-size", "max-size"].find((key) => key in remedy);

/** @type {(remedy: Remedy) => string} */
function titleOf({ ignore, "min-size": least, "max-size": most }) {
  if (ignore) return "Ignore the marked area";
  return `Ignore what is ${least ? "smaller" : "larger"} than ${Number((100 * (least ?? most)).toPrecision(2))}% of the picture`;
}

/** @type {(camera: string, remedy: Remedy) => Promise<string>} Gives where it can be undone. */
async function apply(camera, remedy) {
  if (remedy.ignore) {
    const { revision, drawing } = await json("drawing", { camera });
    drawing.ignore[freeName("ignore", Object.keys(drawing.ignore))] = { polygon: remedy.ignore };
    await request("PUT drawing", { camera, revision }, drawing);
    return "Edit";
  }
  const { revision, settings } = await json("camera", { camera });
  const key = keyOf(remedy);
  await request("PUT camera", { camera, revision }, { ...settings, [key]: remedy[key] });
  return "Settings";
}

/** @type {(camera: string, remedy: Remedy) => HTMLElement} */
function makeRow(camera, remedy) {
  const cost = `It would have hidden ${remedy.hides} of this camera's ${remedy.of} stored visits.`;
  const isCostly = remedy.hides > Math.max(1, COSTLY_SHARE * remedy.of);
  const button = html("button", { value: keyOf(remedy) }, "Apply");
  button.addEventListener("click", async () => {
    if (isCostly && !confirm(`${cost} Real visitors like them would raise no alert. Apply it?`)) return;
    button.disabled = true;
    try {
      const place = await apply(camera, remedy);
      button.textContent = "Applied";
      write(outcome, `It holds from now on. To undo it, open ${camera} under Live, and then ${place}.`);
    } catch (error) {
      button.disabled = false;
      write(outcome, `Not applied: ${explain(error)}.`);
    }
  });
  return html("li", { class: isCostly ? "costly" : "" }, html("strong", {}, titleOf(remedy)), html("small", {}, cost), button);
}

export function hideRemedies() {
  [shown, panel.hidden, byId("false-alert").ariaExpanded] = [null, true, "false"];
  offerMask(null);
}

/** Or hides them again. @param {import("./visits.js").Visit} visit */
export async function showRemedies({ id, camera }) {
  if (shown === id) return hideRemedies();
  [shown, panel.hidden, byId("false-alert").ariaExpanded] = [id, false, "true"];
  panel.querySelector("ul").replaceChildren();
  write(outcome, "Looking…");
  try {
    /** @type {Remedy[]} */
    const remedies = await json("visit/remedies", { visit: id });
    if (shown !== id) return;
    panel.querySelector("ul").replaceChildren(...remedies.map((remedy) => makeRow(camera, remedy)));
    write(outcome, remedies.length ? "" : "No mask or size limit would have stopped it.");
    const points = remedies.find(({ ignore }) => ignore)?.ignore;
    offerMask(points ? { kind: "ignore", name: "to ignore", points } : null);
  } catch (error) {
    if (shown === id) write(outcome, `${sentence(explain(error))}.`);
  }
}
