// @ts-check
// The viewer's picture and clip with the marks over them. It has controls of its own, since a
// browser's would take the video to full screen and leave the marks behind.

import { byId, html, markChoice, onChoice, showBlob, write } from "./dom.js";
import { drawTracks, figure, TRAIL_SECONDS } from "./figures.js";
import { minutesAndSeconds } from "./time.js";

/**
 * @typedef {object} Marks
 * @property {{at: number, tracks: {id: number}[]}[]} frames
 * @property {number[]} alerts seconds into the clip
 * @property {number[]} causes the tracks that alerted
 * @property {object[]} shapes the lines and zones that they alerted at
 */

/** Playing begins this long before an alert. */
const LEAD_SECONDS = 2;
const NO_MARKS = { frames: [], alerts: [], causes: [], shapes: [] };

const [frame, screen] = [byId("frame"), byId("screen")];
const [image, video, lastFrame] = screen.querySelectorAll("img, video, canvas");
const position = /** @type {HTMLInputElement} */ (byId("position"));
/** @type {Marks} */
let marks = NO_MARKS;
/** @type {object | null} A mask that is on offer. */
let offered = null;
let wantsPicture = false;
/** While more of a clip is loaded, the video is empty, and its last frame stands in. */
let isReloading = false;
let hasPlayed = false;
let animation = 0;

function draw() {
  const hasFrame = video.readyState >= video.HAVE_CURRENT_DATA && !video.seeking;
  [hasPlayed, isReloading] = [hasPlayed || hasFrame, isReloading && !hasFrame];
  const hasClip = hasPlayed || (video.readyState >= video.HAVE_METADATA && !video.error);
  video.hidden = !hasClip || (wantsPicture && !!image.src);
  image.hidden = !video.hidden || !image.src;
  lastFrame.hidden = video.hidden || !isReloading;
  const [width, height] = video.hidden ? [image.naturalWidth, image.naturalHeight] : [video.videoWidth, video.videoHeight];
  if (height) frame.style.setProperty("--aspect", String(width / height));

  const { currentTime: time, duration, paused } = video;
  const recent = video.hidden ? [] : marks.frames.filter(({ at }) => at <= time && at > time - TRAIL_SECONDS);
  drawTracks(byId("clip-tracks"), byId("clip-labels"), recent.map(({ tracks }) =>
    tracks.map((track) => ({ ...track, part: marks.causes.includes(track.id) ? "cause" : "bystander" }))));
  const shapes = [...(video.hidden ? [] : marks.shapes), ...(offered ? [offered] : [])];
  const figures = shapes.map((shape) => figure(shape, screen));
  byId("clip-shape").replaceChildren(...figures.map(({ group }) => group));
  byId("clip-labels").prepend(...figures.flatMap(({ labels }) => labels));

  byId("controls").classList.toggle("no-clip", !hasClip);
  Object.assign(byId("play"), { className: paused ? "paused" : "", ariaLabel: paused ? "Play" : "Pause" });
  if (!isReloading) Object.assign(position, { max: duration || 0, value: time });
  write(byId("elapsed"), minutesAndSeconds(time));
  markChoice(byId("media"), video.hidden ? "picture" : "clip");
  cancelAnimationFrame(animation);
  if (!paused) animation = requestAnimationFrame(draw);
}

function drawAlerts() {
  byId("alert-marks").replaceChildren(...marks.alerts.filter((at) => at <= video.duration).map((at) => {
    const tick = html("span");
    tick.style.left = `${100 * at / video.duration}%`;
    return tick;
  }));
}

/** @param {boolean} isWanted A browser may refuse, and Play is still there. */
function play(isWanted) {
  wantsPicture &&= !isWanted;
  if (isWanted) video.play().catch(() => {});
  else video.pause();
  draw();
}

/** @param {Blob | null} jpeg */
export const showPicture = (jpeg) => showBlob(image, jpeg);

/** @param {Marks} given */
export function showMarks(given) {
  marks = given;
  drawAlerts();
}

/** @param {object | null} mask */
export function offerMask(mask) {
  offered = mask;
  draw();
}

/** @param {number} at seconds into the clip */
export function playAlert(at) {
  video.currentTime = Math.max(0, at - LEAD_SECONDS);
  play(true);
}

/** @param {string} url of the clip, or of more of it. One that is under way goes on where it is. */
export function showClip(url) {
  const [isFirst, time, goesOn] = [!video.src, video.currentTime, !video.paused || video.ended || !!video.error];
  if (hasPlayed && !isReloading) {
    Object.assign(lastFrame, { width: video.videoWidth, height: video.videoHeight }).getContext("2d").drawImage(video, 0, 0);
    isReloading = true;
  }
  video.src = url;
  if (isFirst) return playAlert(marks.alerts[0] ?? 0);
  video.currentTime = time;
  play(goesOn && !wantsPicture);
}

export const clipState = () => ({ url: video.src, hasFailed: !!video.error, hasEnded: video.ended });

export function clearScreen() {
  [marks, offered, wantsPicture, hasPlayed, isReloading] = [NO_MARKS, null, false, false, false];
  video.removeAttribute("src");
  video.load();
  showPicture(null);
  drawAlerts();
  draw();
}

/** @param {boolean} isFull An iPhone has no full screen for an element, so there it fills the window. */
export function fillScreen(isFull) {
  frame.classList.toggle("full", isFull);
  if (isFull) frame.requestFullscreen?.().catch(() => {});
  else if (document.fullscreenElement) document.exitFullscreen();
}

for (const type of ["loadeddata", "seeked", "timeupdate", "play", "pause", "error"]) video.addEventListener(type, draw);
video.addEventListener("durationchange", drawAlerts);
image.addEventListener("load", draw);
new ResizeObserver(() => requestAnimationFrame(draw)).observe(screen);
for (const control of [screen, byId("play")]) control.addEventListener("click", () => video.src && play(video.paused));
position.addEventListener("input", () => {
  [video.currentTime, wantsPicture] = [position.valueAsNumber, false];
});
onChoice(byId("media"), (choice) => {
  wantsPicture = choice === "picture";
  play(!wantsPicture);
});
byId("full").addEventListener("click", () => fillScreen(!frame.classList.contains("full")));
frame.addEventListener("fullscreenchange", () => frame.classList.toggle("full", !!document.fullscreenElement));
