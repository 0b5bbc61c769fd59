// All cameras side by side. They get their pictures in turn, so the wall costs as much as one viewer.

import { pause, whenVisible } from "./api.js";
import { byId, html, reuse, setChildren, tell } from "./dom.js";
import { cameraLevel, describeAbsence, describeLimit } from "./health.js";
import { link } from "./route.js";
import { paintNext } from "./viewer.js";

const ROUND_PAUSE_MS = 300;

const tiles = new Map();
let shown = [];

const makeTile = (camera) => html("li", {},
  html("a", { href: link({ view: "live", camera }) },
    html("canvas", { width: 640, height: 360 }), html("p"), html("strong", {}, camera)));

export function showWall(cameras) {
  shown = cameras;
  setChildren(byId("wall"), reuse(tiles, cameras.map(({ name }) => name), makeTile));
  for (const camera of cameras) {
    const tile = tiles.get(camera.name);
    tile.classList.toggle("moving", camera.motion);
    tile.querySelector("strong").className = `state ${cameraLevel(camera)}`;
    tell(tile.querySelector("p"), describeAbsence(camera) || describeLimit(camera));
  }
}

export async function runWall() {
  for (;;) {
    await whenVisible();
    for (const { name, status } of shown) {
      const canvas = tiles.get(name)?.querySelector("canvas");
      if (!canvas || status !== "online") continue;
      const isLive = await paintNext(canvas, { camera: name }).catch(() => null);
      canvas.classList.toggle("stale", !isLive);
    }
    await pause(ROUND_PAUSE_MS);
  }
}
