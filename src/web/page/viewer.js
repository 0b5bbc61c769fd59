// The live picture. It asks for one frame at a time, so a slow link gets fewer and never old ones.

import { explain, pause, request, whenVisible } from "./api.js";
import { byId, tell } from "./dom.js";
import { drawTracks } from "./figures.js";

const NO_CONTENT = 204;
const IDLE_MS = 200;
const RETRY_MS = 1000;

const canvas = byId("picture");

function absence({ status, cause }) {
  if (status === "offline") return `Offline: ${cause}`;
  if (status === "stalled") return "The device is late with the pictures";
  return { connecting: "Connecting…", ended: "The recording has ended" }[status] ?? "";
}

export class Viewer {
  layer = "video";
  #camera = null;
  #problem = "";

  /** `camera` is its entry in the daemon's state, or null. */
  show(camera) {
    const isOther = camera?.name !== this.#camera?.name;
    if (isOther) {
      canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
      this.#problem = "Waiting for a picture…";
    }
    if (isOther || camera?.status !== "online") drawTracks([]);
    this.#camera = camera;
    this.#explain();
  }

  #explain() {
    tell(byId("no-picture"), this.#camera ? absence(this.#camera) || this.#problem : "");
  }

  async run() {
    for (;;) {
      await whenVisible();
      try {
        if (this.#camera?.status !== "online" || !(await this.#showNext())) await pause(IDLE_MS);
      } catch (error) {
        this.#problem = `No picture: ${explain(error)}`;
        this.#explain();
        await pause(RETRY_MS);
      }
    }
  }

  async #showNext() {
    const camera = this.#camera.name;
    const response = await request("frame", { camera, layer: this.layer });
    if (response.status === NO_CONTENT) return false;
    const frame = await createImageBitmap(await response.blob());
    if (camera === this.#camera?.name) {
      if (canvas.width !== frame.width || canvas.height !== frame.height) {
        Object.assign(canvas, { width: frame.width, height: frame.height });
        byId("stage").style.setProperty("--aspect", frame.width / frame.height);
      }
      canvas.getContext("2d").drawImage(frame, 0, 0);
      drawTracks(JSON.parse(response.headers.get("flowsentry-tracks")));
      this.#problem = "";
      this.#explain();
    }
    frame.close();
    return true;
  }
}
