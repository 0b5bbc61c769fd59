// Joins the parts: asks for the daemon's state, and shows it in the view that the address names.

import { otherView, showAccess } from "./access.js";
import { explain, json, pause, whenVisible } from "./api.js";
import { showCounts } from "./counts.js";
import { byId, sentence, tell, write } from "./dom.js";
import { showHealth, showSummary } from "./health.js";
import { showHistory } from "./history.js";
import { showLive } from "./live.js";
import { isAskingForToken } from "./login.js";
import { showModel } from "./model.js";
import { showPlayer } from "./player.js";
import { go, link, onRoute, pinCamera, pinnedCamera, route } from "./route.js";
import { onSetupSaved, showSetup } from "./setup.js";
import { followClock } from "./time.js";

const POLL_MS = 700;
/** A daemon that takes longer is reported. The request goes on, since the link may only be slow. */
const LATE_MS = 3000;
/** Each view's entry in the menu. */
const VIEWS = {
  live: "live", wall: "live", settings: "live", history: "history", counts: "counts", setup: "setup", add: "setup",
};

let state = null;
let lastCamera = null;

function show() {
  if (!state) return;
  const { cameras } = state;
  const here = route();
  if (!Object.hasOwn(VIEWS, here.view)) return go({ view: "live" }, { replace: true });
  const instead = otherView(state.user.role, here.view);
  if (instead) return go({ view: instead }, { replace: true });
  const start = state.user.role === "admin" ? "add" : "setup";
  if (!cameras.length && VIEWS[here.view] === "live") return go({ view: start }, { replace: true });
  const camera = cameras.find(({ name }) => name === (here.camera ?? pinnedCamera() ?? lastCamera)) ?? cameras[0];
  lastCamera = camera?.name;
  pinCamera(lastCamera);

  document.body.dataset.view = here.view;
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(here.view);
  }
  for (const entry of byId("views").children) {
    entry.ariaCurrent = entry.search === link({ view: VIEWS[here.view] }) ? "page" : null;
  }
  document.querySelector("main").hidden = false;
  showAccess(state, here);
  showLive(state, here, camera);
  showCounts(state, here, camera);
  showSetup(state, here, camera);
  showModel(state, here, camera);
  showPlayer(state, here, showHistory(state, here));
}

async function refresh() {
  const askedAt = performance.now();
  const answer = await json("state");
  if (askedAt < state?.askedAt) return;
  state = { ...answer, askedAt };
  followClock(state);
  document.title = `${state.node} · flowsentry`;
  write(byId("node"), state.node);
  tell(byId("unreachable"), "");
  showHealth(state);
  show();
}

function showSilence(cause) {
  if (isAskingForToken()) return showSummary("idle", "Locked");
  tell(byId("unreachable"), `${sentence(cause)}, so what you see is out of date. Trying again…`);
  showSummary("bad", "No answer");
}

async function poll() {
  for (;;) {
    await whenVisible();
    const late = setTimeout(showSilence, LATE_MS, "flowsentry does not answer");
    await refresh().catch((error) => showSilence(explain(error)));
    clearTimeout(late);
    await pause(POLL_MS);
  }
}

onRoute(show);
onSetupSaved(refresh);
poll();
