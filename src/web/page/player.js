// One event: its snapshot, then its clip with the tracks and the line or zone drawn over it.

import { blob, explain, json, NOT_FOUND, pause } from "./api.js";
import { byId, sentence, showBlob, write } from "./dom.js";
import { toShapes } from "./draft.js";
import { detailsOf, titleOf } from "./events.js";
import { drawTracks, figure, TRAIL_SECONDS } from "./figures.js";
import { back, go, route } from "./route.js";

/** Playing begins this long before the event. */
const LEAD_SECONDS = 2;
const RETRY_MS = 1500;
/** A clip of an event this fresh may be yet to come, or still growing. */
const RECORDING_MS = 10 * 60_000;
/** An event that has no clip after this long gets none. */
const CLIP_START_MS = 15_000;

const [dialog, screen] = [byId("player"), byId("screen")];
const [image, video] = [screen.querySelector("img"), screen.querySelector("video")];
/** The event that is open: { id, abort, shape, frames }. */
let open = null;
let list = null;

const unlessMissing = (asked) => asked.catch((error) => {
  if (error.status !== NOT_FOUND) throw error;
  return null;
});

function drawOverlay() {
  const now = video.currentTime;
  const frames = video.hidden ? [] : open.frames.filter(({ at }) => at <= now && at > now - TRAIL_SECONDS);
  drawTracks(byId("clip-tracks"), byId("clip-labels"), frames.map(({ tracks }) => tracks));
  byId("clip-shape").replaceChildren(open.shape && !video.hidden ? figure(open.shape, screen).group : "");
}

function animate(shown) {
  if (shown !== open) return;
  drawOverlay();
  requestAnimationFrame(() => animate(shown));
}

/** `get` fetches for the open event, and fails once that is closed. */
async function loadClip(event, get, age) {
  let notes = await unlessMissing(get(json, "clip/tracks"));
  while (age() < (notes ? RECORDING_MS : CLIP_START_MS) && !notes?.is_complete) {
    write(byId("player-note"), notes ? "The clip is being recorded…" : "");
    // An event on a busy camera need not wait for the end of a long clip.
    if (notes && age() > CLIP_START_MS) break;
    await pause(RETRY_MS);
    notes = await unlessMissing(get(json, "clip/tracks"));
  }
  write(byId("player-note"), notes ? "Loading the clip…" : "It has no clip.");
  if (!notes) return;
  const current = await unlessMissing(get(json, "drawing", { camera: event.camera }));
  Object.assign(video, { src: (await get(json, "POST clip/link")).url, hidden: false });
  const isNamed = ({ kind, name }) => name === { lines: event.line, zones: event.zone }[kind];
  Object.assign(open, { frames: notes.frames, shape: current && toShapes(current.drawing).find(isNamed) });
  video.currentTime = Math.max(0, (notes.events.find(({ id }) => id === event.id)?.at ?? 0) - LEAD_SECONDS);
  video.play().catch(() => {});
  image.hidden = true;
  const download = `${event.camera} ${event.time.replaceAll(":", "-")}.mp4`;
  Object.assign(byId("download"), { href: video.src, download, hidden: false });
  write(byId("player-note"), "");
  animate(open);
}

async function load({ id, abort: { signal } }, state) {
  const get = async (kind, path, query = { event: id }) => {
    const answer = await kind(path, query, undefined, signal);
    signal.throwIfAborted();
    return answer;
  };
  try {
    const event = await get(json, "event");
    write(byId("player-title"), titleOf(event));
    write(byId("player-details"), `${detailsOf(event)} · ${new Date(event.time).toLocaleString()}`);
    if (event.snapshot) showBlob(image, await unlessMissing(get(blob, "snapshot")));
    // By the box's clock, which may differ from the browser's.
    const age = () => Date.parse(state.time) + performance.now() - state.askedAt - Date.parse(event.time);
    if (event.clip || state.clips) await loadClip(event, get, age);
  } catch (error) {
    if (!signal.aborted) write(byId("player-note"), `${sentence(explain(error))}.`);
  }
}

function clear() {
  open?.abort.abort();
  open = null;
  for (const media of [image, video]) showBlob(media, null);
  video.load();
  for (const id of ["player-title", "player-details", "player-note", "clip-shape", "clip-tracks", "clip-labels"]) {
    byId(id).replaceChildren();
  }
  byId("download").hidden = true;
}

const position = () => list?.events.findIndex(({ id }) => id === open?.id) ?? -1;

/** `shownList` is the list of events behind the dialog, if there is one. */
export function showPlayer(state, { event: id }, shownList) {
  list = shownList;
  if (id !== open?.id) {
    clear();
    if (!id) return dialog.close();
    open = { id, abort: new AbortController(), frames: [] };
    if (!dialog.open) dialog.showModal();
    load(open, state);
  }
  byId("neighbours").hidden = position() < 0;
  byId("newer").disabled = position() === 0;
  byId("older").disabled = position() + 1 === list?.events.length && !list.hasOlder;
}

async function move(offset) {
  if (position() + offset === list.events.length) await list.fetchOlder();
  const next = position() >= 0 && list.events[position() + offset];
  if (next) go({ ...route(), event: next.id }, { replace: true });
}

dialog.addEventListener("close", () => {
  if (route().event && !dialog.open) back({ ...route(), event: null });
});
dialog.addEventListener("click", ({ target }) => {
  if (target === dialog || target.id === "close-player") dialog.close();
});
byId("newer").addEventListener("click", () => move(-1));
byId("older").addEventListener("click", () => move(1));
image.addEventListener("load", () => screen.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight));
video.addEventListener("resize", () => screen.style.setProperty("--aspect", video.videoWidth / video.videoHeight));
video.addEventListener("error", () => {
  [video.hidden, image.hidden] = [true, !image.src];
  write(byId("player-note"), "This browser cannot play the clip, which may be H.265. Download it.");
});
