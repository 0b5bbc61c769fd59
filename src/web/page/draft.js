// A camera's lines, zones, masks and ground while they are edited.
//
// A shape is { kind, name, points, settings }, where `kind` is its table in the config.

import { explain, json, patiently } from "./api.js";
import { distance, rectangle } from "./geometry.js";

export const NOUNS = { lines: "line", zones: "zone", ignore: "mask", ground: "ground" };
const TABLES = ["lines", "zones", "ignore"];
const REWRITTEN_KEYS = ["id", "metres", "cooldown", "loiter", "min-stay"];
const CONFLICT = 409;
const MAX_UNDO_STEPS = 100;

/** What the page calls a line's two directions, whichever way the line was drawn. */
export function directionNames({ "direction-names": [right, left] = [] } = {}) {
  return { left_to_right: right || "in", right_to_left: left || "out" };
}

/** As "line-2". Names that differ only in case, or in _ and -, count as one. */
export function freeName(kind, names) {
  const taken = new Set(names.map((name) => name.toLowerCase().replaceAll("_", "-")));
  let number = 1;
  while (taken.has(`${NOUNS[kind]}-${number}`)) number += 1;
  return `${NOUNS[kind]}-${number}`;
}

export function toShapes(drawing) {
  const { ground, ...tables } = structuredClone(drawing);
  const shapes = TABLES.flatMap((kind) =>
    Object.entries(tables[kind]).map(([name, { from, to, polygon, ...settings }]) =>
      ({ kind, name, points: polygon ?? [from, to], settings: { ...identity(kind, name), ...settings } })));
  if (!ground) return shapes;
  const { picture: points, metres } = ground;
  const side = (index) => Number(distance(metres[index], metres[index + 1]).toFixed(2));
  return [...shapes, { kind: "ground", name: "", points, settings: { metres, width: side(0), length: side(1) } }];
}

function toDrawing(shapes) {
  const entry = ({ kind, name, points, settings }) =>
    [name, { ...(kind === "lines" ? { from: points[0], to: points[1] } : { polygon: points }), ...settings }];
  const table = (kind) => Object.fromEntries(shapes.filter((it) => it.kind === kind).map(entry));
  const drawing = Object.fromEntries(TABLES.map((kind) => [kind, table(kind)]));
  const ground = shapes.find(({ kind }) => kind === "ground");
  if (!ground) return drawing;
  // The config may give any four points; the page gives a rectangle.
  const { width, length, metres = rectangle([0, 0], [width, length]) } = ground.settings;
  return { ...drawing, ground: { picture: ground.points, metres } };
}

/** A line or zone is known by its id, whatever it is named. An empty one stands for a new shape. */
const identity = (kind, id) => (kind === "lines" || kind === "zones" ? { id } : {});

/** Equal for equal shapes, in whatever order they and their settings are. */
function fingerprint(shapes) {
  const describe = ({ kind, name, points, settings }) =>
    JSON.stringify([kind, name, points, Object.entries(settings).sort()]);
  return shapes.map(describe).sort().join();
}

/** What a save keeps of shapes: it gives them ids, and writes a duration in its own way. */
const asSaved = (shapes) => fingerprint(shapes.map(({ settings, ...shape }) => ({
  ...shape,
  settings: Object.fromEntries(Object.entries(settings).filter(([key]) => !REWRITTEN_KEYS.includes(key))),
})));

export class Draft {
  shapes = [];
  selected = null;
  /** The index of the selected shape's selected point. */
  corner = null;
  /** The shape that is being drawn: { kind, points, cursor, isClosed }. */
  sketch = null;
  /** Why the last save failed: { text, shape }. A shape's text may begin with its key at fault. */
  problem = null;
  /** The revision of a drawing that somebody else has saved meanwhile. */
  theirs = null;
  isSaving = false;
  wasSaved = false;
  /** The daemon's last answer: { revision, drawing, config }. */
  #base = null;
  #savedAt = 0;
  /** The shapes after each edit, the present ones last: { shapes, group }. */
  #steps = [];

  constructor(camera) {
    this.camera = camera;
  }

  get isLoaded() {
    return this.#base !== null;
  }

  get isChanged() {
    return this.isLoaded && (this.sketch?.points.length > 0 || this.#differsFrom(this.#base.drawing));
  }

  /** Of a config that has shapes: an owner who never wrote any has nothing to go back to. */
  get differsFromConfig() {
    return this.isLoaded && toShapes(this.#base.config).length > 0 && this.#differsFrom(this.#base.config);
  }

  #differsFrom(drawing) {
    return fingerprint(this.shapes) !== fingerprint(toShapes(drawing));
  }

  select(shape, corner = null) {
    this.selected = shape;
    this.corner = corner;
  }

  get canFinish() {
    return this.sketch?.points.length >= ({ lines: 2, ground: 4 }[this.sketch?.kind] ?? 3);
  }

  /** Makes a shape of the sketch. It comes first in the list, which is nearest to the picture. */
  finish() {
    if (!this.canFinish) return;
    const { kind, points } = this.sketch;
    // Nor a name just deleted, under which the list would show the old shape's counts.
    const name = freeName(kind, [...this.shapes, ...toShapes(this.#base.drawing)].map((shape) => shape.name));
    const settings = identity(kind, "");
    if (kind === "lines") settings["direction-names"] = Object.values(directionNames());
    this.shapes.unshift({ kind, name: kind === "ground" ? "" : name, points, settings });
    this.select(this.shapes[0]);
    this.sketch = null;
  }

  /** The names change sides, and so does the way that alerts. The line stays, and with it its counts. */
  flip() {
    const line = structuredClone(this.selected);
    const { settings } = line;
    settings["direction-names"] = Object.values(directionNames(settings)).reverse();
    if (settings.direction) settings.direction = settings.direction === "left_to_right" ? "right_to_left" : "left_to_right";
    // As another shape it gets a row that is filled anew.
    this.shapes[this.shapes.indexOf(this.selected)] = line;
    this.select(line);
  }

  remove(shape) {
    this.shapes = this.shapes.filter((other) => other !== shape);
    this.select(null);
  }

  get canRemoveCorner() {
    return this.corner !== null && this.selected.kind !== "ground" && this.selected.points.length > 3;
  }

  /** The next corner is picked, so that one more press of Delete cannot take the whole shape. */
  removeCorner() {
    if (!this.canRemoveCorner) return;
    this.selected.points.splice(this.corner, 1);
    this.corner %= this.selected.points.length;
  }

  /** Ends an edit. Edits of one `group` in a row, such as the letters of a name, are undone together. */
  checkpoint(group = null) {
    const last = this.#steps.at(-1);
    if (this.sketch) this.wasSaved = false;
    if (!last || fingerprint(last.shapes) === fingerprint(this.shapes)) return;
    if (group && group === last.group) this.#steps.pop();
    this.#steps = [...this.#steps.slice(-MAX_UNDO_STEPS), { shapes: structuredClone(this.shapes), group }];
    this.#forgetOutcome();
  }

  get canUndo() {
    return this.sketch?.points.length > 0 || this.#steps.length > 1;
  }

  undo() {
    if (this.sketch?.points.length) {
      this.sketch.points.pop();
    } else if (this.canUndo) {
      this.#steps.pop();
      this.#show(structuredClone(this.#steps.at(-1).shapes));
    }
  }

  /** An edit like any other, which Undo takes back. */
  discard() {
    this.#show(toShapes(this.#base.drawing));
  }

  /** The daemon had `revision` when it was asked, which may have been before our own last save. */
  isBehind(revision, askedAt) {
    return this.theirs !== null || (askedAt > this.#savedAt && this.#base.revision !== revision);
  }

  #startAfresh() {
    this.discard();
    this.#steps = [{ shapes: structuredClone(this.shapes) }];
  }

  restoreConfig() {
    this.#show(toShapes(this.#base.config));
  }

  #show(shapes) {
    this.shapes = shapes;
    this.sketch = null;
    this.select(null);
    this.#forgetOutcome();
  }

  #forgetOutcome() {
    this.problem = this.theirs = null;
    this.wasSaved = false;
  }

  #fetch() {
    return json("drawing", { camera: this.camera });
  }

  /** Takes over a drawing that was changed elsewhere, unless edits would be lost. */
  async follow(revision) {
    const base = this.#base;
    const isBusy = () => this.isChanged || this.isSaving;
    if (base?.revision === revision || isBusy()) return;
    const current = await this.#fetch();
    if (this.#base !== base || base?.revision === current.revision || isBusy()) return;
    const { sketch } = this;
    this.#base = current;
    this.#startAfresh();
    this.sketch = sketch;
  }

  /** What the daemon would not notice, or would not put in the page's words. */
  #findProblem() {
    if (this.sketch?.points.length) {
      return { text: `the new ${NOUNS[this.sketch.kind]} is not finished; add its points, or undo them` };
    }
    for (const shape of this.shapes) {
      const { kind, name, settings } = shape;
      const fault = (text) => ({ text, shape });
      // In JSON the second of two equal names would silently replace the first.
      if (this.shapes.some((it) => it !== shape && it.kind === kind && it.name === name)) {
        return fault(`another ${NOUNS[kind]} has this name; rename one`);
      }
      if (kind !== "ground" && !name) return fault("it needs a name");
      if (settings["direction-names"]?.includes("")) return fault("name both directions, or neither");
      const side = kind === "ground" && ["width", "length"].find((key) => !(settings[key] > 0));
      if (side) return fault(`${side}: give the distance in metres`);
    }
    return null;
  }

  /** Writes over the drawing of `revision` only. */
  async save(revision = this.#base.revision) {
    if (this.isSaving) return;
    this.finish();
    this.checkpoint();
    if (!this.isChanged) return;
    const problem = this.#findProblem();
    if (problem) return this.#fail(problem);
    this.isSaving = true;
    try {
      await this.#put(revision);
    } catch (error) {
      this.#fail(this.#locate(explain(error)));
    }
    this.isSaving = false;
  }

  async #put(revision) {
    const [sent, wanted, drawing] = [fingerprint(this.shapes), asSaved(this.shapes), toDrawing(this.shapes)];
    let isRepeated = false;
    try {
      const put = () => json("PUT drawing", { camera: this.camera, revision }, drawing);
      this.#base = await patiently(put, () => (isRepeated = true));
    } catch (error) {
      if (error.status !== CONFLICT) throw error;
      const current = await patiently(() => this.#fetch());
      // A save whose answer was lost stands in the way of its own repetition.
      if (!isRepeated || asSaved(toShapes(current.drawing)) !== wanted) {
        this.theirs = current.revision;
        throw error;
      }
      this.#base = current;
    }
    this.#savedAt = performance.now();
    this.#forgetOutcome();
    if (fingerprint(this.shapes) !== sent || this.sketch) return;
    this.#startAfresh();
    this.wasSaved = true;
  }

  #fail(problem) {
    this.problem = problem;
    if (problem.shape) this.select(problem.shape);
  }

  /** Finds the shape whose key begins the daemon's `message`. */
  #locate(message) {
    const key = ({ kind, name }) => (name ? `${kind}.${name}` : kind);
    const isNamed = (shape) => [".", ":"].some((end) => message.startsWith(key(shape) + end));
    const [shape] = this.shapes.filter(isNamed).sort((a, b) => b.name.length - a.name.length);
    return { shape, text: shape ? message.slice(key(shape).length + 1).trim() : message };
  }
}
