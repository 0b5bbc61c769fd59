// @ts-check
// A visit in words and as a card, which plays its clip while the mouse rests on it.

import { json } from "./api.js";
import { html, sentence } from "./dom.js";
import { clock, minutesAndSeconds } from "./time.js";

/**
 * @typedef {object} Visit
 * @property {string} id
 * @property {string} camera
 * @property {string} start
 * @property {number} duration
 * @property {boolean} is_open
 * @property {string[]} labels
 * @property {string[]} lines
 * @property {string[]} zones
 * @property {boolean} alerted
 * @property {boolean} seen
 * @property {boolean} kept
 * @property {boolean} snapshot
 * @property {boolean} clip
 * @property {number[] | null} box
 */

/** A pointer that only passes over a card fetches nothing. */
const REST_MS = 250;
const PREVIEW_SPEED = 3;

/** The visits as a source for an `EventList`. */
export const VISITS = {
  route: "visits",
  key: "visit",
  /** @param {Visit} visit */
  describe: ({ camera, start, duration, is_open: isOpen, labels, lines, zones, seen, kept, clip, box }) => ({
    title: sentence(labels.join(", ") || "movement"),
    details: [camera, ...lines, ...zones].join(" · "),
    time: start,
    clock: clock(start),
    badge: isOpen ? "Now" : minutesAndSeconds(Math.max(1, Math.round(duration))),
    // Its best frame is known when it has ended.
    picture: isOpen ? `at ${box}` : "last",
    box,
    classes: { unseen: !seen, kept, "has-clip": clip },
  }),
};

const preview = Object.assign(html("video"), { muted: true, defaultPlaybackRate: PREVIEW_SPEED });
/** @type {HTMLElement | null} */
let pointedAt = null;

/** @param {HTMLElement} card */
async function play(card) {
  if (card !== pointedAt) return;
  const ask = (/** @type {string} */ route) => json(route, { visit: card.dataset.id });
  const [{ url }, { events: [alert] }, notes] = await Promise.all(["POST clip/link", "visit", "clip/tracks"].map(ask));
  if (card !== pointedAt) return;
  // Visits that follow each other closely share a clip.
  Object.assign(preview, { src: url, currentTime: notes.events.find(({ id }) => id === alert?.id)?.at ?? 0 });
  await preview.play();
  card.querySelector(".thumbnail").append(preview);
}

/** @param {HTMLElement | null} card */
function pointAt(card) {
  if (card === pointedAt) return;
  pointedAt = card;
  preview.remove();
  preview.removeAttribute("src");
  preview.load();
  // The picture stays where there can be no preview.
  if (card) setTimeout(() => play(card).catch(() => {}), REST_MS);
}

addEventListener("pointerover", ({ pointerType, target }) => {
  pointAt(pointerType === "mouse" ? /** @type {Element} */ (target).closest(".visits .has-clip") : null);
});
document.documentElement.addEventListener("pointerleave", () => pointAt(null));
