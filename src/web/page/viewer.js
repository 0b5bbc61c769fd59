// The live picture. It asks for one frame at a time, so a slow link gets fewer and never old ones.

import { explain, pause, request, whenVisible } from "./api.js";
import { byId, tell } from "./dom.js";
import { drawTracks, TRAIL_SECONDS } from "./figures.js";
import { describeAbsence } from "./health.js";

const NO_CONTENT = 204;
const IDLE_MS = 200;
const RETRY_MS = 1000;
/** A picture that has stood for this long must not pass for live. */
const STALE_MS = 4000;

/** Paints a camera's next frame, if it still `isWanted`. Gives the answer's headers, or null. */
export async function paintNext(canvas, query, isWanted = () => true) {
  const response = await request("frame", query);
  if (response.status === NO_CONTENT) return null;
  const frame = await createImageBitmap(await response.blob());
  const { width, height } = frame;
  const paints = isWanted();
  if (paints) {
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    canvas.getContext("2d").drawImage(frame, 0, 0);
  }
  frame.close();
  return paints ? response.headers : null;
}

const canvas = byId("picture");

export class Viewer {
  /** A layer of the daemon's, or "rejected": the video with what got no track. */
  layer = "video";
  #camera = null;
  #problem = "";
  #staleness = null;
  /** For the trails: { time, tracks }, the newest last. */
  #frames = [];

  /** `camera` is its entry in the daemon's state, or null. */
  show(camera) {
    const isOther = camera?.name !== this.#camera?.name;
    this.#camera = camera;
    if (isOther) {
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      this.#problem = "Waiting for a picture…";
    }
    if (isOther || camera?.status !== "online") {
      this.#frames = [];
      this.#draw([], []);
    }
    this.#explain(this.#problem);
  }

  #explain(problem) {
    this.#problem = problem;
    tell(byId("no-picture"), this.#camera ? describeAbsence(this.#camera) || problem : "");
  }

  async run() {
    for (;;) {
      await whenVisible();
      try {
        if (this.#camera?.status !== "online" || !(await this.#showNext())) await pause(IDLE_MS);
      } catch (error) {
        this.#explain(`No picture: ${explain(error)}`);
        await pause(RETRY_MS);
      }
    }
  }

  async #showNext() {
    const camera = this.#camera.name;
    const query = this.layer === "rejected" ? { camera, rejected: true } : { camera, layer: this.layer };
    const headers = await paintNext(canvas, query, () => camera === this.#camera?.name);
    if (!headers) return false;
    const list = (name) => JSON.parse(headers.get(`flowsentry-${name}`));
    byId("stage").style.setProperty("--aspect", canvas.width / canvas.height);
    this.#draw(list("tracks"), list("rejected"));
    this.#explain("");
    clearTimeout(this.#staleness);
    this.#staleness = setTimeout(() => this.#explain("Not live: no new picture has come"), STALE_MS);
    return true;
  }

  #draw(tracks, rejected) {
    const time = performance.now() / 1000;
    this.#frames = [...this.#frames.filter((frame) => time - frame.time < TRAIL_SECONDS), { time, tracks }];
    drawTracks(byId("tracks"), byId("track-labels"), this.#frames.map((frame) => frame.tracks), rejected);
  }
}
