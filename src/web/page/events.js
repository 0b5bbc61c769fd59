// The recent events, with their snapshots.

import { request } from "./api.js";
import { byId, html, markChoice, onChoice, write } from "./dom.js";
import { clamp } from "./figures.js";

/** Of alerts and of other events each, so that a busy scene does not push the alerts out. */
const MAX_ROWS = 50;
const MAX_ZOOM = 4;
/** The share of a thumbnail that the mover should fill. */
const THUMBNAIL_FILL = 0.55;
const ALERTS = new Set(
  ["line_cross", "zone_enter", "loiter", "tamper", "camera_offline", "camera_online"]);

const TITLES = {
  motion_start: () => "Motion began",
  motion_end: () => "Motion ended",
  track_start: () => "Something moves",
  track_end: () => "Track ended",
  zone_enter: ({ zone }) => `Entered ${zone}`,
  zone_exit: ({ zone }) => `Left ${zone}`,
  loiter: ({ zone }) => `Loitering in ${zone}`,
  line_cross: ({ line }) => `Crossed ${line}`,
  tamper: () => "Camera tampered with",
  camera_offline: () => "Camera offline",
  camera_online: () => "Camera online",
};

const [list, dialog] = [byId("events"), byId("snapshot")];
let listed = new Set();
/** Snapshots are fetched one by one, which leaves the link to the live picture. */
let downloads = Promise.resolve();

function details({ camera, direction, reason, track }) {
  const metres = track?.distance === undefined ? null : `${track.distance.toFixed(1)} m`;
  const parts = [camera, direction?.replaceAll("_", " "), track && `track ${track.id}`, metres, reason];
  return parts.filter(Boolean).join(" · ");
}

/** The style that enlarges a box and brings it as near the middle as the picture allows. */
function closeUp([left, top, width, height]) {
  const scale = clamp(THUMBNAIL_FILL / Math.max(width, height), 1, MAX_ZOOM);
  const centre = [left + width / 2, top + height / 2];
  const shift = centre.map((at) => clamp(0.5 - scale * at, 1 - scale, 0));
  const percent = (shares) => shares.map((share) => `${100 * share}%`).join(" ");
  return { objectPosition: percent(centre), translate: percent(shift), scale };
}

function thumbnail(event, caption) {
  const image = html("img", { alt: "" });
  Object.assign(image.style, closeUp(event.track.box));
  const button = html("button", { class: "thumbnail", "aria-label": "Open the snapshot" }, image);
  button.addEventListener("click", () => {
    dialog.querySelector("img").src = image.src;
    write(dialog.querySelector("span"), caption);
    dialog.showModal();
  });
  button.disabled = true;
  downloads = downloads.then(async () => {
    const jpeg = await (await request("snapshot", { event: event.id })).blob();
    if (!image.isConnected) return;
    image.src = URL.createObjectURL(jpeg);
    button.disabled = false;
  }).catch(() => image.remove());
  return button;
}

function makeRow(event) {
  const [title, time] = [TITLES[event.type]?.(event) ?? event.type, new Date(event.time)];
  const caption = `${title} · ${details(event)} · ${time.toLocaleString()}`;
  const attributes = {
    class: ALERTS.has(event.type) ? "alert" : "other", "data-type": event.type, "data-id": event.id,
  };
  return html("li", attributes,
    event.snapshot ? thumbnail(event, caption) : html("span", { class: "thumbnail" }),
    html("strong", {}, title),
    html("time", { datetime: event.time, title: time.toLocaleString() }, time.toLocaleTimeString()),
    html("small", {}, details(event)));
}

function showEmptiness() {
  byId("no-events").hidden = !!list.querySelector(list.dataset.filter === "all" ? "li" : ".alert");
}

/** `events` are the daemon's latest, newest first. */
export function showEvents(events) {
  list.prepend(...events.filter(({ id }) => !listed.has(id)).map(makeRow));
  listed = new Set(events.map(({ id }) => id));
  for (const kind of [".alert", ".other"]) {
    for (const row of [...list.querySelectorAll(kind)].slice(MAX_ROWS)) {
      URL.revokeObjectURL(row.querySelector("img")?.src);
      row.remove();
    }
  }
  showEmptiness();
}

onChoice(byId("filter"), (filter) => {
  list.dataset.filter = filter;
  markChoice(byId("filter"), filter);
  showEmptiness();
});
dialog.addEventListener("click", () => dialog.close());
