// @ts-check
// The viewer: one visit or one event, followed for as long as it is open, and what can be done with it.

import { BAD_REQUEST, blob, download, explain, isSilence, json, NOT_FOUND, pause, request } from "./api.js";
import { announce, byId, html, sentence, tell, write } from "./dom.js";
import { directionNames, toShapes } from "./draft.js";
import { EVENTS, titleOf } from "./events.js";
import { hideRemedies, showRemedies } from "./remedies.js";
import { back, go, route } from "./route.js";
import { clearScreen, clipState, fillScreen, playAlert, showClip, showMarks, showPicture } from "./screen.js";
import { clock, dateAndTime, describeSpan, fileStamp, now } from "./time.js";
import { VISITS } from "./visits.js";

/**
 * @typedef {object} Opened
 * @property {string} id
 * @property {typeof VISITS | typeof EVENTS} source
 * @property {AbortController} abort
 * @property {any} [item] the visit or the event
 * @property {any[]} [shapes] its camera's drawing
 * @property {string} [picture] tells one picture of it from the next
 * @property {any} [notes] its clip's tracks, and whether the clip is complete
 * @property {boolean} [isSettled] whether nothing more is to come
 */

const RETRY_MS = 1500;
/** What has no clip after this long gets none. */
const CLIP_START_MS = 15_000;

const dialog = /** @type {HTMLDialogElement} */ (byId("player"));
/** @type {Opened | null} */
let open = null;
/** @type {import("./events.js").EventList | null} The list behind the dialog. */
let list = null;
let isAdmin = false;

/** @type {(asked: Promise<any>) => Promise<any>} */
const unlessMissing = (asked) => asked.catch((error) => (error.status === NOT_FOUND ? null : Promise.reject(error)));
/** @type {(opened: Opened) => Record<string, string>} */
const queryOf = ({ source, id }) => ({ [source.key]: id });
/** @type {(text: string) => void} */
const note = (text) => write(byId("player-note"), text);

/** @param {Opened} opened */
function describe({ source, item }) {
  const { title, details, time } = source.describe(item);
  const length = source === VISITS && (item.is_open ? "still there" : describeSpan(Math.max(1, item.duration)));
  const silence = item.alerted === false && "no notification";
  write(byId("player-title"), title);
  write(byId("player-details"), [details, dateAndTime(time), length, silence].filter(Boolean).join(" · "));
  byId("verdicts").hidden = source !== VISITS;
  Object.assign(byId("keep"), { ariaPressed: !!item.kept, textContent: item.kept ? "Kept" : "Keep" });
}

/** Lists the alerts, and marks them and their causes in the clip. @param {Opened} opened */
function showAlerts({ item, notes, shapes = [] }) {
  const alerts = item.events ?? [item];
  const timeInClip = (alert) => notes?.events.find(({ id }) => id === alert.id)?.at;
  const shapeOf = ({ line, zone }) => shapes.find(({ kind, name }) => name === { lines: line, zones: zone }[kind]);
  showMarks({
    frames: notes?.frames ?? [],
    alerts: alerts.map(timeInClip).filter((at) => at !== undefined),
    causes: alerts.map(({ track }) => track?.id),
    shapes: [...new Set(alerts.map(shapeOf))].filter(Boolean),
  });
  byId("alerts").replaceChildren(...(item.events ?? []).map((alert) => {
    const way = directionNames(shapeOf(alert)?.settings)[alert.direction];
    const button = html("button", {}, html("time", {}, clock(alert.time, "medium")),
      [titleOf(alert), way, alert.track?.label].filter(Boolean).join(" · "));
    button.disabled = timeInClip(alert) === undefined;
    button.addEventListener("click", () => playAlert(timeInClip(alert)));
    return html("li", {}, button);
  }));
}

/** Brings the viewer up to date. It throws once another is open. @param {Opened} opened */
async function refresh(opened) {
  const { source, abort: { signal } } = opened;
  const get = async (kind, path, query = queryOf(opened)) => {
    const answer = await kind(path, query, undefined, signal);
    signal.throwIfAborted();
    return answer;
  };
  const item = opened.item = await get(json, source.key);
  const { picture, time } = source.describe(item);
  describe(opened);
  if (item.seen === false && isAdmin) await mark({ seen: true });
  if (item.snapshot && picture !== opened.picture) {
    showPicture(await unlessMissing(get(blob, "snapshot")));
    opened.picture = picture;
  }
  const drawn = !opened.shapes && await unlessMissing(get(json, "drawing", { camera: item.camera }));
  opened.shapes ??= drawn ? toShapes(drawn.drawing) : [];
  const notes = await unlessMissing(get(json, "clip/tracks"));
  const { url, hasFailed, hasEnded } = clipState();
  // A clip that failed although the daemon still serves it is one that the browser cannot decode.
  const isUnplayable = hasFailed && opened.notes?.is_complete && (await fetch(url, { method: "HEAD", signal })).ok;
  const hasGrown = notes?.is_complete ? !opened.notes?.is_complete : hasEnded;
  const link = notes && (!url || hasGrown || (hasFailed && !isUnplayable)) && await get(json, "POST clip/link");
  opened.notes = notes;
  showAlerts(opened);
  if (link) showClip(link.url);
  tell(byId("download"), notes ? `Download${notes.is_complete ? "" : " so far"}` : "");
  opened.isSettled = !item.is_open && (notes ? notes.is_complete : now() - Date.parse(time) > CLIP_START_MS);
  if (isUnplayable) note("This browser cannot play the clip, which may be H.265. Download it.");
  else if (notes) note(notes.is_complete ? "" : "The clip is still being recorded…");
  else note(opened.isSettled ? "It has no clip." : "");
  return !isUnplayable;
}

/** Also through an absence of the daemon, after which the clip needs a new address. @param {Opened} opened */
async function follow(opened) {
  while (opened === open) {
    try {
      if ((!opened.isSettled || clipState().hasFailed) && !(await refresh(opened))) return;
    } catch (error) {
      if (opened !== open) return;
      const isGone = error.status === NOT_FOUND || error.status === BAD_REQUEST;
      note(isGone ? `This ${opened.source.key} has expired or was deleted.` : `${sentence(explain(error))}.`);
      if (!isSilence(error)) return;
    }
    await pause(RETRY_MS);
  }
}

const position = () => list?.events.findIndex(({ id }) => id === open?.id) ?? -1;

/**
 * @param {{user: {role: string}}} state
 * @param {{visit?: string, event?: string}} here
 * @param {import("./events.js").EventList | null} shownList
 */
export function showPlayer({ user }, { visit, event }, shownList) {
  [list, isAdmin] = [shownList, user.role === "admin"];
  const id = visit ?? event;
  if (id !== open?.id) {
    open?.abort.abort();
    open = id ? { id, source: visit ? VISITS : EVENTS, abort: new AbortController() } : null;
    clearScreen();
    hideRemedies();
    for (const part of ["player-title", "player-details", "player-note", "alerts"]) byId(part).replaceChildren();
    byId("download").hidden = byId("verdicts").hidden = true;
    if (!open) return dialog.close();
    if (!dialog.open) dialog.showModal();
    follow(open);
  }
  byId("neighbours").hidden = position() < 0;
  byId("newer").toggleAttribute("disabled", position() === 0);
  byId("older").toggleAttribute("disabled", position() + 1 === list?.events.length && !list.hasOlder);
}

/** @param {number} offset */
async function move(offset) {
  if (position() >= 0 && position() + offset === list.events.length) await list.fetchOlder();
  const next = position() >= 0 && list.events[position() + offset];
  if (next) go({ ...route(), [open.source.key]: next.id }, { replace: true });
}

/** @param {{seen?: boolean, kept?: boolean}} keys */
async function mark(keys) {
  const opened = open;
  try {
    await request("PATCH visit", queryOf(opened), keys);
  } catch (error) {
    if ("kept" in keys) note(`Not changed: ${explain(error)}.`);
    return;
  }
  Object.assign(opened.item, keys);
  if (opened === open) describe(opened);
  list?.change((visits) => visits.map((visit) => (visit.id === opened.id ? { ...visit, ...keys } : visit)));
}

async function remove() {
  const opened = open;
  if (!confirm("Delete this visit with its pictures and its clip? The counts stay.")) return;
  try {
    await request("DELETE visit", queryOf(opened));
  } catch (error) {
    return note(`Not deleted: ${explain(error)}.`);
  }
  list?.change((visits) => visits.filter(({ id }) => id !== opened.id));
  if (opened === open) dialog.close();
  announce("The visit is deleted.");
}

function saveClip() {
  const { source, item, notes } = open;
  const name = `${item.camera} ${fileStamp(source.describe(item).time)}${notes.is_complete ? "" : " (unfinished)"}.mp4`;
  download("clip", queryOf(open), name).catch((error) => note(`Not downloaded: ${explain(error)}.`));
}

const actions = {
  "close-player": () => dialog.close(),
  newer: () => move(-1),
  older: () => move(1),
  keep: () => mark({ kept: !open.item.kept }),
  "delete-visit": remove,
  "false-alert": () => showRemedies(open.item),
  download: saveClip,
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
dialog.addEventListener("keydown", ({ key, target }) => {
  const offset = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (offset && target !== byId("position")) move(offset);
});
dialog.addEventListener("close", () => {
  fillScreen(false);
  if (open && !dialog.open) back({ ...route(), visit: null, event: null });
});
