// @ts-check
// Where people walked and stood, with the usual direction, over the camera's picture.

import { json } from "./api.js";
import { byId, markChoice, onChoice, svg, write } from "./dom.js";
import { arrow } from "./figures.js";
import { step } from "./geometry.js";
import { describeSpan } from "./time.js";
import { paintNext } from "./viewer.js";

/** @typedef {{columns: number, rows: number, walked: number[], stood: number[], direction: number[][]}} Heat */

/** CSS pixels from one arrow to the next. */
const ARROW_SPACING = 40;
const ARROW_LENGTH = 18;
/** No arrow is drawn where few walk, or where they agree less than this on the way. */
const LEAST_TRAFFIC = 0.05;
const LEAST_AGREEMENT = 0.3;

const card = byId("heat");
const [picture, colours] = card.querySelectorAll("canvas");
/** @type {Heat | null} */
let heat = null;
let [kind, pictured] = ["walked", ""];

/** @param {number[]} seconds */
function paintColours(seconds) {
  const most = Math.max(...seconds);
  Object.assign(colours, { width: heat.columns, height: heat.rows });
  const context = colours.getContext("2d");
  for (const [cell, time] of seconds.entries()) {
    // The root keeps one busy spot from putting out the rest.
    const share = Math.sqrt(time / (most || 1));
    context.fillStyle = `hsl(${60 * (1 - share)} 100% 50% / ${Math.min(0.8, 1.6 * share)})`;
    context.fillRect(cell % heat.columns, Math.floor(cell / heat.columns), 1, 1);
  }
  write(byId("heat-scale"), most ? `Red is the most: ${describeSpan(most)} on one spot.` : `Nobody ${kind} here in this time.`);
}

/** @type {(heat: Heat, width: number, height: number) => string} One for each block of cells, as a path. */
function arrows({ columns, rows, walked, direction }, width, height) {
  const blocks = new Map();
  for (const [cell, seconds] of walked.entries()) {
    const at = [(cell % columns + 0.5) / columns * width, (Math.floor(cell / columns) + 0.5) / rows * height];
    const block = String(at.map((pixels) => Math.floor(pixels / ARROW_SPACING)));
    const { time = 0, place = [0, 0], pull = [0, 0] } = blocks.get(block) ?? {};
    blocks.set(block, { time: time + seconds, place: step(place, at, seconds), pull: step(pull, direction[cell], seconds) });
  }
  const most = Math.max(...[...blocks.values()].map(({ time }) => time));
  return [...blocks.values()].map(({ time, place, pull }) => {
    const length = Math.hypot(...pull);
    if (time <= LEAST_TRAFFIC * most || length < LEAST_AGREEMENT * time) return "";
    return arrow(place.map((part) => part / time), pull.map((part) => part / length), ARROW_LENGTH);
  }).join("");
}

function draw() {
  if (!heat) return;
  markChoice(byId("heat-kind"), kind);
  paintColours(heat[kind]);
  const d = kind === "walked" ? arrows(heat, picture.clientWidth, picture.clientHeight) : "";
  card.querySelector("svg").replaceChildren(svg("path", { class: "shadow", d }), svg("path", { class: "outline", d }));
}

export function hideHeat() {
  [heat, card.hidden] = [null, true];
}

/**
 * @param {{camera: string, since: string, until: string}} query
 * @param {() => boolean} isWanted
 */
export async function showHeat({ camera, since, until }, isWanted) {
  const fetched = await json("heat", { camera, since, until });
  if (!isWanted()) return;
  [heat, card.hidden] = [fetched, ![...fetched.walked, ...fetched.stood].some(Boolean)];
  draw();
  if (pictured === camera || card.hidden) return;
  pictured = "";
  picture.getContext("2d").reset();
  // A token for counts gets no picture, nor does a camera that is offline. The map stands without.
  if (await paintNext(picture, { camera }, isWanted).catch(() => null)) pictured = camera;
  card.style.setProperty("--aspect", String(picture.width / picture.height));
}

onChoice(byId("heat-kind"), (choice) => {
  kind = choice;
  draw();
});
new ResizeObserver(draw).observe(picture);
