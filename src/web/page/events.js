// A list of events or of visits from the daemon's history, newest first, with their thumbnails.

import { blob, explain, json, NOT_FOUND, pause } from "./api.js";
import { html, reuse, sentence, setChildren, showBlob, tell, write } from "./dom.js";
import { directionNames } from "./draft.js";
import { describeTrack } from "./figures.js";
import { clamp } from "./geometry.js";
import { go, route } from "./route.js";
import { clock, dayOf, nameDay } from "./time.js";

const PAGE_SIZE = 48;
/** A list that has grown to this by itself starts afresh, so that a tab may stay open for weeks. */
const MAX_ROWS = 500;
const MAX_ZOOM = 4;
/** The share of a thumbnail that the object should fill. */
const THUMBNAIL_FILL = 0.7;
const RETRY_MS = 2000;
/** An event is known a moment before it is stored, so the list is fetched again for this long. */
const STORING_MS = 2000;
/** And at this interval, for a disk that is slower and for what has expired. */
const REFRESH_MS = 15_000;

const TITLES = {
  motion_start: () => "Motion began",
  motion_end: () => "Motion ended",
  track_start: () => "Something moves",
  track_end: () => "Track ended",
  zone_enter: ({ zone }) => `Entered ${zone}`,
  zone_exit: ({ zone }) => `Left ${zone}`,
  loiter: ({ zone }) => `Loitering in ${zone}`,
  line_cross: ({ line }) => `Crossed ${line}`,
  obstacle_start: ({ zone }) => `Obstacle in ${zone}`,
  obstacle_update: ({ zone }) => `Obstacle still in ${zone}`,
  // No other end means that the way is clear.
  obstacle_end: ({ zone, reason }) => (reason === "clear" ? `Clear in ${zone}` : `Obstacle in ${zone} no longer watched`),
  visit_start: () => "Visit began",
  visit_update: () => "Visit went on",
  visit_end: () => "Visit ended",
  tamper: () => "Camera tampered with",
  camera_offline: () => "Camera offline",
  camera_online: () => "Camera online",
  clip_ready: () => "Clip recorded",
  armed: ({ by }) => `Armed by ${by}`,
  disarmed: ({ by }) => `Disarmed by ${by}`,
};

export const titleOf = (event) => TITLES[event.type]?.(event) ?? event.type;

function detailsOf({ camera, direction, direction_name: name, distance, reason, track }) {
  const parts = [camera, name ?? directionNames()[direction], track && describeTrack(track), distance && `${distance.toFixed(1)} m`, reason];
  return parts.filter(Boolean).join(" · ");
}

/** What a list is of: its route, the key that names one item, and how an item's card looks. */
export const EVENTS = {
  route: "events",
  key: "event",
  describe: (event) => ({
    title: titleOf(event),
    details: detailsOf(event),
    time: event.time,
    clock: clock(event.time, "medium"),
    picture: "only",
    box: event.track?.box,
    classes: { "has-clip": event.clip },
  }),
};

/** The style that enlarges a box and brings it as near the middle as the picture allows. */
function closeUp([left, top, width, height]) {
  const scale = clamp(THUMBNAIL_FILL / Math.max(width, height), 1, MAX_ZOOM);
  const centre = [left + width / 2, top + height / 2];
  const shift = centre.map((at) => clamp(0.5 - scale * at, 1 - scale, 0));
  const percent = (shares) => shares.map((share) => `${100 * share}%`).join(" ");
  return { objectPosition: percent(centre), translate: percent(shift), scale };
}

/** Thumbnails are fetched one by one, which leaves the link to the live picture. */
let downloads = Promise.resolve();
const rowsInSight = new WeakSet();

async function loadThumbnail(row) {
  const [image, { id, key, picture }] = [row.querySelector("img"), row.dataset];
  if (!picture || picture === image.dataset.picture || !row.isConnected || !rowsInSight.has(row)) return;
  try {
    const jpeg = await blob("snapshot", { [key]: id });
    if (row.isConnected) showBlob(image, jpeg);
    image.dataset.picture = picture;
  } catch (error) {
    if (error.status !== NOT_FOUND) pause(RETRY_MS).then(() => queueThumbnail(row));
  }
}

function queueThumbnail(row) {
  downloads = downloads.then(() => loadThumbnail(row));
}

const sight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    rowsInSight[isIntersecting ? "add" : "delete"](target);
    queueThumbnail(target);
  }
}, { rootMargin: "300px" });

function makeRow({ id, type = "" }, { key }) {
  const thumbnail = html("span", { class: "thumbnail" }, html("img", { alt: "", hidden: "" }), html("span", { hidden: "" }));
  const button = html("button", {}, thumbnail, html("strong"), html("time"), html("small"));
  button.addEventListener("click", () => go({ ...route(), [key]: id }));
  const row = html("li", { "data-type": type, "data-id": id, "data-key": key }, button);
  sight.observe(row);
  return row;
}

/** A visit changes while it lasts, and when it is seen or kept. */
function fillRow(row, item, source) {
  const { title, details, time, clock, badge = "", picture, box, classes } = source.describe(item);
  const texts = { strong: title, time: clock, small: details };
  for (const [part, text] of Object.entries(texts)) write(row.querySelector(part), text);
  row.querySelector("time").dateTime = time;
  tell(row.querySelector(".thumbnail span"), badge);
  for (const [name, holds] of Object.entries(classes)) row.classList.toggle(name, holds);
  if (!item.snapshot || picture === row.dataset.picture) return;
  row.dataset.picture = picture;
  if (box) Object.assign(row.querySelector("img").style, closeUp(box));
  queueThumbnail(row);
}

export class EventList {
  /** Every event of the filter from the first one back to `#next`, so there is no hole. */
  events = [];
  #next = null;
  #filter = null;
  /** The daemon's newest event, and since when it has been that. */
  #latest = { id: null, since: 0 };
  #fetchedAt = null;
  /** The newest page, while showing it would move the list under the owner. */
  #held = null;
  #isFetching = false;
  #rows = new Map();
  #list = html("ol");
  #fresh = html("button", { class: "fresh primary", hidden: "" });
  #note = html("p", { class: "hint", hidden: "" });
  #more = html("button", { class: "more", hidden: "" }, "Show older");
  #parent;
  #source;
  #alongside;

  /** `alongside` fetches what belongs with the list, each time that the list is fetched. */
  constructor(parent, source, alongside = async () => {}) {
    [this.#parent, this.#source, this.#alongside] = [parent, source, alongside];
    parent.append(html("div", { class: "float" }, this.#fresh), this.#list, this.#note, this.#more);
    this.#fresh.addEventListener("click", () => {
      this.#release();
      parent.scrollTo(0, 0);
      if (parent.getBoundingClientRect().top < 0) parent.scrollIntoView();
    });
    this.#more.addEventListener("click", () => this.fetchOlder());
  }

  /** Follows the events of `filter`. `latest` is the id of the daemon's newest event of any kind. */
  show(filter, latest) {
    if (JSON.stringify(filter) !== JSON.stringify(this.#filter)) {
      [this.#filter, this.events, this.#next, this.#fetchedAt, this.#held] = [filter, [], null, null, null];
      this.#draw();
    }
    if (this.#held && !this.#isInUse) this.#release();
    const now = performance.now();
    if (latest !== this.#latest.id) this.#latest = { id: latest, since: now };
    if (this.#fetchedAt > Math.max(this.#latest.since + STORING_MS, now - REFRESH_MS)) return;
    this.#fetch(null, (page) => {
      [this.#fetchedAt, this.#held] = [now, page];
      const known = new Set(this.events.map(({ id }) => id));
      const count = page.events.filter(({ id }) => !known.has(id)).length;
      if (!this.#isInUse) return this.#release();
      this.events = this.events.map((old) => page.events.find(({ id }) => id === old.id) ?? old);
      this.#draw();
      tell(this.#fresh, count ? `${count}${count === PAGE_SIZE ? "+" : ""} new` : "");
    });
  }

  /** Shows at once what the page itself has done to the items. */
  change(edit) {
    // Another filter, so that a page that is on its way is dropped.
    [this.#filter, this.events, this.#held, this.#fetchedAt] = [{ ...this.#filter }, edit(this.events), null, -Infinity];
    this.#draw();
  }

  fetchOlder() {
    return this.#next && this.#fetch(this.#next, ({ events, next }) => {
      [this.events, this.#next] = [[...this.events, ...events], next];
      this.#draw();
    });
  }

  get hasOlder() {
    return !!this.#next;
  }

  get #isInUse() {
    const { top, bottom } = this.#parent.getBoundingClientRect();
    const isScrolled = this.#parent.scrollTop > 0 || (top < 0 && bottom > 0);
    const isPointedAt = this.#list.matches(":hover, :has(:focus-visible)");
    return this.events.length > 0 && (isScrolled || isPointedAt || !!route()[this.#source.key]);
  }

  /** One request for the newest page at a time; the next refresh asks again. */
  async #fetch(cursor, take) {
    if (!cursor && this.#isFetching) return;
    const filter = this.#filter;
    if (!cursor) this.#isFetching = true;
    try {
      const { route } = this.#source;
      const { [route]: events, next } = await json(route, { ...filter, cursor, limit: PAGE_SIZE });
      if (filter === this.#filter && (!cursor || cursor === this.#next)) take({ events, next });
      if (!cursor) await this.#alongside();
    } catch (error) {
      tell(this.#note, `${sentence(explain(error))}.`);
    }
    if (!cursor) this.#isFetching = false;
    // Another filter need not wait for the next refresh.
    if (!cursor && filter !== this.#filter) this.show(this.#filter, this.#latest.id);
  }

  /** Older rows stay only if the newest page reaches them. Else they are behind "Show older" again. */
  #release() {
    const { events, next } = this.#held;
    const end = this.events.findIndex(({ id }) => id === events.at(-1)?.id);
    const isGrowing = events[0]?.id !== this.events[0]?.id;
    if (!next || end < 0 || (isGrowing && this.events.length > MAX_ROWS)) [this.events, this.#next] = [events, next];
    else this.events = [...events, ...this.events.slice(end + 1)];
    this.#held = null;
    this.#draw();
  }

  #draw() {
    const events = new Map(this.events.map((event) => [event.id, event]));
    const keys = [...new Set(this.events.flatMap((event) => [nameDay(dayOf(this.#source.describe(event).time)), event.id]))];
    const before = [...this.#rows.values()];
    setChildren(this.#list, reuse(this.#rows, keys, (key) =>
      (events.has(key) ? makeRow(events.get(key), this.#source) : html("li", { class: "day" }, key))));
    for (const row of before.filter(({ isConnected }) => !isConnected)) {
      sight.unobserve(row);
      URL.revokeObjectURL(row.querySelector("img")?.src);
    }
    for (const event of this.events) fillRow(this.#rows.get(event.id), event, this.#source);
    tell(this.#note, this.events.length || this.#fetchedAt === null ? "" : this.#parent.dataset.empty);
    this.#more.hidden = !this.#next;
    if (!this.#held) this.#fresh.hidden = true;
  }
}
