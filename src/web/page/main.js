// Joins the parts: asks for the daemon's state, and shows it in the view that the address names.

import { otherView, showAccess } from "./access.js";
import { explain, json, pause, whenVisible } from "./api.js";
import { showBackup } from "./backup.js";
import { showCounts } from "./counts.js";
import { byId, sentence, tell, write } from "./dom.js";
import { showHealth, showSummary } from "./health.js";
import { showHistory } from "./history.js";
import { showLive } from "./live.js";
import { isAskingForToken } from "./login.js";
import { showModel } from "./model.js";
import { showNotify } from "./notify.js";
import { showPlayer } from "./player.js";
import { showReview } from "./review.js";
import { go, link, onRoute, route } from "./route.js";
import { onSetupSaved, showSetup } from "./setup.js";
import { showStorage } from "./storage.js";
import "./taps.js";
import { followClock } from "./time.js";
import { showTimeZone } from "./timezone.js";

const POLL_MS = 700;
/** A daemon that takes longer is reported. The request goes on, since the link may only be slow. */
const LATE_MS = 3000;
/** Each view's entry in the menu. */
const VIEWS = {
  review: "review", history: "review", wall: "live", live: "live", edit: "live", settings: "live",
  counts: "counts", setup: "setup", add: "setup",
};

let state = null;

function show() {
  if (!state) return;
  const { cameras, former_cameras: former } = state;
  const here = route();
  if (!Object.hasOwn(VIEWS, here.view)) return go({}, { replace: true });
  const instead = otherView(state.user.role, here.view);
  if (instead) return go({ view: instead }, { replace: true });
  const start = state.user.role === "admin" ? "add" : "setup";
  const entry = VIEWS[here.view];
  const isEmpty = !cameras.length && (entry === "live" || (here.view === "review" && !former.length));
  if (isEmpty) return go({ view: start }, { replace: true });
  const camera = cameras.find(({ name }) => name === (here.camera ?? cameras[0].name));
  // A camera that is gone keeps its visits, events and counts, and no other stands in for it.
  if (here.camera && !camera && (entry === "live" || !former.includes(here.camera))) here.view = "gone";
  if (here.view === "live" && !here.camera && cameras.length > 1) here.view = "wall";
  write(byId("gone-camera"), here.camera ?? "");

  document.body.dataset.view = here.view;
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(here.view);
  }
  for (const anchor of byId("views").children) anchor.ariaCurrent = anchor.search === link({ view: entry }) ? "page" : null;
  document.querySelector("main").hidden = false;
  showAccess(state, here);
  showLive(state, here, camera);
  showCounts(state, here);
  showSetup(state, here, camera);
  showModel(state, here, camera);
  showNotify(state, here);
  showStorage(state, here);
  showBackup(state, here);
  showTimeZone(state);
  showPlayer(state, here, showReview(state, here) ?? showHistory(state, here));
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
