// A camera's lines, zones and masks while they are edited.
//
// A shape is { kind, name, points, settings }, where `kind` is its table in the config.

import { explain, json, Refusal } from "./api.js";

export const NOUNS = { lines: "line", zones: "zone", ignore: "mask" };
const CONFLICT = 409;

function toShapes(drawing) {
  return Object.keys(NOUNS).flatMap((kind) =>
    Object.entries(structuredClone(drawing[kind])).map(
      ([name, { from, to, polygon, ...settings }]) =>
        ({ kind, name, points: polygon ?? [from, to], settings })));
}

function toDrawing(shapes) {
  const entry = ({ kind, name, points, settings }) =>
    [name, kind === "lines" ? { from: points[0], to: points[1] } : { polygon: points, ...settings }];
  const table = (kind) => Object.fromEntries(shapes.filter((it) => it.kind === kind).map(entry));
  return Object.fromEntries(Object.keys(NOUNS).map((kind) => [kind, table(kind)]));
}

/** Equal for equal shapes, in whatever order they and their settings are. */
function fingerprint(shapes) {
  const describe = ({ kind, name, points, settings }) =>
    JSON.stringify([kind, name, points, Object.entries(settings).sort()]);
  return shapes.map(describe).sort().join();
}

export class Draft {
  shapes = [];
  selected = null;
  /** The index of the selected shape's selected point. */
  corner = null;
  problem = "";
  isSaving = false;
  wasSaved = false;
  /** The daemon's last answer: { revision, drawing, config }. */
  #base = null;

  constructor(camera) {
    this.camera = camera;
  }

  get isLoaded() {
    return this.#base !== null;
  }

  get isChanged() {
    return this.isLoaded && this.#differsFrom(this.#base.drawing);
  }

  get differsFromConfig() {
    return this.isLoaded && this.#differsFrom(this.#base.config);
  }

  #differsFrom(drawing) {
    return fingerprint(this.shapes) !== fingerprint(toShapes(drawing));
  }

  select(shape, corner = null) {
    this.selected = shape;
    this.corner = corner;
  }

  add(kind, points) {
    // Nor a name just deleted: its counts would pass to the new shape.
    const known = [...this.shapes, ...toShapes(this.#base.drawing)];
    const taken = new Set(known.map(({ name }) => name.toLowerCase().replaceAll("_", "-")));
    let number = 1;
    while (taken.has(`${NOUNS[kind]}-${number}`)) number += 1;
    this.shapes.push({ kind, name: `${NOUNS[kind]}-${number}`, points, settings: {} });
    this.select(this.shapes.at(-1));
  }

  remove(shape) {
    this.shapes = this.shapes.filter((other) => other !== shape);
    this.select(null);
  }

  get canRemoveCorner() {
    return this.corner !== null && this.selected.points.length > 3;
  }

  removeCorner() {
    if (this.canRemoveCorner) this.selected.points.splice(this.corner, 1);
    this.corner = null;
  }

  discard() {
    this.#show(this.#base.drawing);
  }

  restoreConfig() {
    this.#show(this.#base.config);
  }

  #show(drawing) {
    this.shapes = toShapes(drawing);
    this.problem = "";
    this.select(null);
  }

  #fetch() {
    return json("drawing", { camera: this.camera });
  }

  /** Takes over a drawing that was changed elsewhere, unless edits would be lost. */
  async follow(revision) {
    const base = this.#base;
    if (base?.revision === revision || this.isChanged) return;
    const current = await this.#fetch();
    if (this.#base !== base || this.isChanged) return;
    this.#base = current;
    this.discard();
  }

  async save() {
    // In JSON the second of two equal names would silently replace the first.
    const twin = this.shapes.find((shape, index) =>
      this.shapes.findIndex((it) => it.kind === shape.kind && it.name === shape.name) < index);
    if (twin) {
      this.problem = `Not saved: two ${NOUNS[twin.kind]}s are named “${twin.name}”; rename one.`;
      return;
    }
    this.isSaving = true;
    try {
      await this.#put();
    } catch (error) {
      this.problem = `Not saved: ${explain(error)}.`;
    }
    this.isSaving = false;
  }

  async #put() {
    const query = { camera: this.camera, revision: this.#base.revision };
    const sent = fingerprint(this.shapes);
    try {
      this.#base = await json("drawing", query, toDrawing(this.shapes));
    } catch (error) {
      if (error.status !== CONFLICT) throw error;
      this.#base = await this.#fetch();
      const cure = "Save again to replace that, or discard your changes to see it";
      throw new Refusal(CONFLICT, `${error.message}. ${cure}`);
    }
    this.problem = "";
    this.wasSaved = true;
    if (fingerprint(this.shapes) === sent) this.discard();
  }
}
