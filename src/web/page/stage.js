// Drawing and dragging on the picture, by mouse, touch or keys.

import { byId } from "./dom.js";
import { toPixels } from "./figures.js";
import { between, clamp, distance, rectangle } from "./geometry.js";

/** In CSS pixels: a press that moves less is a tap, and a point this near the border is on it. */
const SLOP = 9;
const CLOSING_REACH = 16;
const NUDGE = 0.005;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SHAPE_KEYS = { PageDown: 1, PageUp: -1 };
/** Where the keyboard puts a new shape, to be moved from there. */
const MIDDLE = { line: [[0.5, 0.9], [0.5, 0.1]], area: rectangle([0.35, 0.4], [0.65, 0.8]) };

const stage = byId("stage");

const tidy = (fraction) => Math.round(clamp(fraction, 0, 1) * 1e4) / 1e4;
const gap = (a, b) => distance(toPixels(a), toPixels(b));

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  const fraction = (at, side) => (at < SLOP ? 0 : at > side - SLOP ? 1 : tidy(at / side));
  return [fraction(clientX - left, width), fraction(clientY - top, height)];
}

/** Moves points together, as far as all of them stay in the picture. */
function shifted(points, offset) {
  const allowed = offset.map((wanted, axis) => {
    const values = points.map((point) => point[axis]);
    return clamp(wanted, -Math.min(...values), 1 - Math.max(...values));
  });
  return points.map((point) => point.map((value, axis) => tidy(value + allowed[axis])));
}

export class Editor {
  draft = null;
  /** The press under way: { id, start, hasMoved, drag(point), release(point) }. */
  #press = null;

  /** `changed` is called after anything that may have changed the draft, with the edit's group. */
  constructor(changed) {
    const on = (type, handle) => stage.addEventListener(type, (event) => {
      if (this.draft?.isLoaded && handle(event) !== false) changed(event.key in ARROWS && this.draft.selected);
    });
    on("pointerdown", (event) => this.#down(event));
    on("pointermove", (event) => this.#move(event));
    on("pointerup", (event) => this.#up(event));
    on("pointercancel", () => { this.#press = null; });
    on("keydown", (event) => this.#key(event));
  }

  get isPressed() {
    return this.#press !== null;
  }

  edit(draft) {
    if (draft === this.draft) return;
    this.draft = draft;
    this.#press = null;
  }

  /** Takes up a tool, or puts it down if it is in hand. A camera has one ground, which is picked. */
  toggleTool(kind) {
    const { draft } = this;
    const wasInHand = draft.sketch?.kind === kind;
    draft.finish();
    draft.select(kind === "ground" && draft.shapes.find((shape) => shape.kind === kind) || null);
    draft.sketch = wasInHand || draft.selected ? null : { kind, points: [] };
    stage.focus({ preventScroll: true });
  }

  #down(event) {
    if (!event.isPrimary || event.button !== 0) return false;
    const start = pointOf(event);
    const gesture = this.draft.sketch ? this.#draw(start) : this.#grab(event.target, start);
    this.#press = { id: event.pointerId, start, hasMoved: false, ...gesture };
    // The figures are replaced as they move, and would take the pointer with them.
    stage.setPointerCapture(event.pointerId);
  }

  #move(event) {
    const [press, point] = [this.#press, pointOf(event)];
    if (press?.id === event.pointerId) {
      press.hasMoved ||= gap(press.start, point) > SLOP / 2;
      if (press.hasMoved) press.drag?.(point);
    } else if (this.draft.sketch) {
      this.draft.sketch.cursor = point;
    } else {
      return false;
    }
  }

  #up(event) {
    if (this.#press?.id !== event.pointerId) return false;
    this.#press.release?.(pointOf(event));
    this.#press = null;
  }

  /** A drag from the first point makes a whole line or rectangle; a tap adds one point. */
  #draw(start) {
    const { sketch } = this.draft;
    const [placed, isLine] = [sketch.points, sketch.kind === "lines"];
    const spansShape = (point) => placed.length === 0 && gap(start, point) > CLOSING_REACH;
    const drag = (point) => {
      sketch.cursor = point;
      sketch.points = placed;
      if (spansShape(point)) sketch.points = isLine ? [start, point] : rectangle(start, point);
      sketch.isClosed = !isLine && spansShape(point);
      if (sketch.isClosed) sketch.cursor = start;
    };
    const release = (point) => {
      drag(point);
      const isOnAnEnd = [placed[0], placed.at(-1)].some((end) =>
        end && gap(end, point) < CLOSING_REACH);
      if (!spansShape(point) && !isOnAnEnd) placed.push(point);
      if (spansShape(point) || isOnAnEnd || isLine || sketch.kind === "ground") this.draft.finish();
    };
    return { drag, release };
  }

  #grab(target, start) {
    const numbered = (what) => {
      const part = target.closest(`[data-${what}]`);
      return part && Number(part.dataset[what]);
    };
    const shape = this.draft.shapes[numbered("shape")] ?? null;
    const edge = numbered("edge");
    const corner = edge === null ? numbered("corner") : edge + 1;
    const wasSelected = shape === this.draft.selected;
    this.draft.select(shape, corner);
    if (edge !== null) {
      const ends = [shape.points[edge], shape.points[corner % shape.points.length]];
      shape.points.splice(corner, 0, between(...ends).map(tidy));
    }
    if (corner !== null) return { drag: (point) => { shape.points[corner] = point; } };
    // A finger that lands on a shape may only mean to scroll the page.
    if (!shape || (!wasSelected && matchMedia("(pointer: coarse)").matches)) return {};
    const before = shape.points;
    return { drag: ([x, y]) => { shape.points = shifted(before, [x - start[0], y - start[1]]); } };
  }

  #key(event) {
    const { draft } = this;
    const { shapes, selected, corner, sketch } = draft;
    const erases = event.key === "Delete" || event.key === "Backspace";
    if (event.key === "Escape") {
      draft.sketch = this.#press = null;
      draft.select(null);
    } else if (event.key === "Enter" && sketch) {
      if (!sketch.points.length) sketch.points = structuredClone(MIDDLE[sketch.kind === "lines" ? "line" : "area"]);
      draft.finish();
    } else if (erases && sketch) {
      sketch.points.pop();
    } else if (erases && selected) {
      if (corner === null) draft.remove(selected);
      else draft.removeCorner();
    } else if (event.key in SHAPE_KEYS && shapes.length && !sketch) {
      draft.select(shapes.at(selected ? (shapes.indexOf(selected) + SHAPE_KEYS[event.key]) % shapes.length : 0));
    } else if (event.key === " " && selected) {
      const next = (corner ?? -1) + 1;
      draft.select(selected, next < selected.points.length ? next : null);
    } else if (event.key in ARROWS && selected) {
      const offset = ARROWS[event.key].map((sign) => sign * NUDGE * (event.shiftKey ? 10 : 1));
      if (corner === null) selected.points = shifted(selected.points, offset);
      else [selected.points[corner]] = shifted([selected.points[corner]], offset);
    } else {
      return false;
    }
    event.preventDefault();
  }
}
