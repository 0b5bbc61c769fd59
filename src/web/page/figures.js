// Draws shapes and tracks over a picture. Points are fractions; lengths are CSS pixels.

import { byId, html, svg } from "./dom.js";
import { directionNames } from "./draft.js";
import { between, distance, edges, step } from "./geometry.js";

const ARROW_LENGTH = 44;
const ARROW_GAP = 14;
const ARROW_HEAD = 8;
const COUNT_REACH = 48;
const NAME_REACH = 24;
const HANDLE_RADIUS = 6;
/** About half a fingertip. */
const GRIP_RADIUS = 17;
export const TRAIL_SECONDS = 2;

const stage = byId("stage");

export const toPixels = ([x, y], area = stage) => [x * area.clientWidth, y * area.clientHeight];

/** Names such as "constructor" must not find what every object inherits. */
export function countOf({ kind, name }, camera) {
  return Object.hasOwn(camera[kind] ?? {}, name) ? camera[kind][name] : null;
}

function label(kind, text, [x, y]) {
  const element = html("span", { class: kind }, text);
  element.style.setProperty("--x", `${x}px`);
  element.style.setProperty("--y", `${y}px`);
  return element;
}

/** The path of an arrow through `middle` that points along the unit vector `way`. */
export function arrow(middle, way, length) {
  const [tip, across] = [step(middle, way, length / 2), [-way[1], way[0]]];
  const barb = (side) => step(step(tip, way, -ARROW_HEAD), across, side * 0.7 * ARROW_HEAD);
  return `M${step(middle, way, -length / 2)}L${tip}M${barb(1)}L${tip}L${barb(-1)}`;
}

function lineFigure({ name, settings }, [from, to], count) {
  const length = distance(from, to) || 1;
  const way = [(to[0] - from[0]) / length, (to[1] - from[1]) / length];
  const right = [-way[1], way[0]];
  let path = `M${from}L${to}`;
  const labels = [label("lines", name, step(from, way, Math.min(NAME_REACH, length / 8)))];
  for (const [direction, side] of Object.entries(directionNames(settings))) {
    const sign = direction === "left_to_right" ? 1 : -1;
    const across = step([0, 0], right, sign);
    const middle = step(between(from, to), way, sign * ARROW_GAP);
    path += arrow(middle, across, ARROW_LENGTH);
    const text = count ? `${side} ${count[direction]}` : side;
    labels.push(label("lines count", text, step(middle, across, COUNT_REACH)));
  }
  return { path, labels };
}

const polygon = (corners) => `M${corners.join("L")}Z`;

function areaFigure({ kind, name }, corners, count) {
  const centre = corners.reduce((sum, corner) => step(sum, corner, 1 / corners.length), [0, 0]);
  const text = count === null ? name : `${name} · ${count}`;
  return { path: polygon(corners), labels: [label(count > 0 ? `${kind} occupied` : kind, text, centre)] };
}

function groundFigure({ settings: { width, length } }, corners) {
  const letters = corners.map((corner, index) => label("ground", "ABCD"[index], step(corner, [0, -1], GRIP_RADIUS)));
  const sides = [width, length].map((metres, index) =>
    label("ground count", `${metres ?? "?"} m`, between(corners[index], corners[index + 1])));
  return { path: polygon(corners), labels: [...letters, ...sides] };
}

function handle([cx, cy], attributes, radius = HANDLE_RADIUS) {
  return svg("g", attributes,
    svg("circle", { class: "grip", cx, cy, r: GRIP_RADIUS }),
    svg("circle", { class: "handle", cx, cy, r: radius }));
}

function handles(shape, index, selectedCorner) {
  const corners = shape.points.map((point) => toPixels(point));
  const onEdges = ["lines", "ground"].includes(shape.kind) ? [] : edges(corners).flatMap((ends, edge) =>
    distance(...ends) < 3 * GRIP_RADIUS
      ? []
      : handle(between(...ends), { class: "edge", "data-edge": edge }, HANDLE_RADIUS - 2));
  const onCorners = corners.map((point, corner) =>
    handle(point, { class: corner === selectedCorner ? "chosen" : "", "data-corner": corner }));
  return svg("g", { class: shape.kind, "data-shape": index }, ...onEdges, ...onCorners);
}

const outline = (d) => ["grip", "shadow", "outline"].map((part) => svg("path", { class: part, d }));

/** The shape's outline as `group`, and its `labels`, for a picture that fills `area`. */
export function figure(shape, area, count = null) {
  const draw = { lines: lineFigure, ground: groundFigure }[shape.kind] ?? areaFigure;
  const { path, labels } = draw(shape, shape.points.map((point) => toPixels(point, area)), count);
  const group = svg("g", { class: shape.kind }, ...outline(path));
  group.classList.toggle("occupied", shape.kind === "zones" && count > 0);
  return { group, labels };
}

export function drawShapes({ shapes, selected, corner, sketch }, camera) {
  const [areas, lines, onTop, allLabels] = [[], [], [], []];
  for (const [index, shape] of shapes.entries()) {
    const { group, labels } = figure(shape, stage, countOf(shape, camera));
    group.dataset.shape = index;
    if (shape === selected) onTop.push(group, handles(shape, index, corner));
    else (shape.kind === "lines" ? lines : areas).push(group);
    // The ground is set once, and then only in the way.
    if (shape.kind !== "ground" || shape === selected) allLabels.push(...labels);
  }
  if (sketch?.points.length) {
    const corners = sketch.points.map((point) => toPixels(point));
    const path = `M${[...corners, toPixels(sketch.cursor)].join("L")}${sketch.isClosed ? "Z" : ""}`;
    const parts = [...outline(path), ...corners.map((corner) => handle(corner, {}))];
    onTop.push(svg("g", { class: sketch.kind }, ...parts));
  }
  byId("figures").replaceChildren(...areas, ...lines, ...onTop);
  byId("figure-labels").replaceChildren(...allLabels);
}

export function describeTrack({ id, label: name, state, distance: metres, speed_kmh: speed }) {
  const parts = [
    name ? `${name} ${id}` : `#${id}`,
    state !== "moving" && state,
    metres !== undefined && `${metres.toFixed(1)} m`,
    speed !== undefined && state !== "stationary" && `${Math.round(speed)} km/h`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** Draws on `layer` and in `labels`. `frames` are the tracks of the last moments, the present last. */
export function drawTracks(layer, labels, frames, rejected = []) {
  const pixels = (point) => toPixels(point, labels);
  const foot = ({ box: [left, top, width, height] }) => pixels([left + width / 2, top + height]);
  const [figures, texts] = [[], []];
  const drawBox = (box, style, text, ...parts) => {
    const [[x, y], [width, height]] = [pixels(box), pixels(box.slice(2))];
    figures.push(svg("g", { class: style }, svg("rect", { x, y, width, height, rx: 2 }), ...parts));
    texts.push(label(style, text, [x + width / 2, y - 9]));
  };
  for (const { box, reason } of rejected) drawBox(box, "rejected", reason);
  for (const track of frames.at(-1) ?? []) {
    const trail = frames.flat().filter(({ id }) => id === track.id).map(foot);
    const [cx, cy] = foot(track);
    drawBox(track.box, `track ${track.state ?? ""} ${track.part ?? ""}`, describeTrack(track),
      svg("polyline", { points: trail.join(" ") }), svg("circle", { cx, cy, r: 3.5 }));
  }
  layer.replaceChildren(...figures);
  labels.replaceChildren(...texts);
}
