// The Armed switch. It says "Armed" or "Disarmed" only of what the daemon has confirmed.

import { explain, request } from "./api.js";
import { byId, tell, write } from "./dom.js";

const PATIENCE_MS = 5000;

const toggle = byId("armed");
/** By camera, the last use of the switch: { wanted, doneAt, problem }. */
const uses = new Map();
/** Requests go one by one, so that the last one wins. */
let turn = Promise.resolve();
let [camera, askedAt] = [null, 0];

/** `time` is when the state that has `shown` in it was asked for. */
export function showArmed(shown, time) {
  [camera, askedAt] = [shown, time];
  let use = uses.get(camera.name);
  // A state that was asked for earlier may not know of the use.
  const isKnown = use?.doneAt < askedAt;
  if (isKnown && (!use.problem || camera.armed === use.wanted)) {
    uses.delete(camera.name);
    use = undefined;
  }
  toggle.checked = use && !use.problem ? use.wanted : camera.armed;
  const words = use && !use.doneAt ? ["Disarming…", "Arming…"] : ["Disarmed", "Armed"];
  write(byId("armed-text"), words[Number(toggle.checked)]);
  tell(byId("not-switched"), use?.problem ?? "");
}

toggle.addEventListener("change", () => {
  const [{ name }, use] = [camera, { wanted: toggle.checked }];
  uses.set(name, use);
  showArmed(camera, askedAt);
  turn = turn.then(async () => {
    try {
      await request("PUT armed", { camera: name }, use.wanted, AbortSignal.timeout(PATIENCE_MS));
    } catch (error) {
      use.problem = `Not switched: ${explain(error)}.`;
    }
    use.doneAt = performance.now();
    showArmed(camera, askedAt);
  });
});
