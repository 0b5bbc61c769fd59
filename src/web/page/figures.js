// Draws shapes and tracks over the picture. Points are fractions; lengths are CSS pixels.

import { byId, html, svg } from "./dom.js";

const ARROW_REACH = 20;
const ARROW_GAP = 12;
const ARROW_HEAD = 7;
const COUNT_REACH = 42;
const NAME_REACH = 24;
const HANDLE_RADIUS = 6;
/** About half a fingertip. */
const GRIP_RADIUS = 17;
const TRAIL_MS = 2000;

const stage = byId("stage");

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const toPixels = ([x, y]) => [x * stage.clientWidth, y * stage.clientHeight];
export const between = ([ax, ay], [bx, by]) => [(ax + bx) / 2, (ay + by) / 2];
export const distance = ([ax, ay], [bx, by]) => Math.hypot(bx - ax, by - ay);
const step = ([x, y], [dx, dy], length) => [x + dx * length, y + dy * length];

/** Names such as "constructor" must not find what every object inherits. */
export function countOf({ kind, name }, camera) {
  return kind !== "ignore" && Object.hasOwn(camera[kind], name) ? camera[kind][name] : null;
}

function label(kind, text, [x, y]) {
  const element = html("span", { class: kind }, text);
  element.style.setProperty("--x", `${x}px`);
  element.style.setProperty("--y", `${y}px`);
  return element;
}

/** The path of an arrowhead at `tip` that points along the unit vector `way`. */
function head(tip, way, size) {
  const [base, across] = [step(tip, way, -size), [-way[1], way[0]]];
  return `M${step(base, across, size * 0.7)}L${tip}L${step(base, across, -size * 0.7)}`;
}

function lineFigure(name, [from, to], count) {
  const length = distance(from, to) || 1;
  const way = [(to[0] - from[0]) / length, (to[1] - from[1]) / length];
  const right = [-way[1], way[0]];
  let path = `M${from}L${to}${head(to, way, 2 * ARROW_HEAD)}`;
  const labels = [label("lines", name, step(from, way, Math.min(NAME_REACH, length / 8)))];
  const sides = [[1, "R", count?.left_to_right], [-1, "L", count?.right_to_left]];
  for (const [sign, side, crossings] of sides) {
    const across = step([0, 0], right, sign);
    const middle = step(between(from, to), way, sign * ARROW_GAP);
    const tip = step(middle, across, ARROW_REACH);
    path += `M${step(middle, across, -ARROW_REACH / 2)}L${tip}${head(tip, across, ARROW_HEAD)}`;
    const text = count ? `${side} ${crossings}` : side;
    labels.push(label("lines count", text, step(middle, across, COUNT_REACH)));
  }
  return { path, labels };
}

function areaFigure({ kind, name }, corners, count) {
  const centre = corners.reduce((sum, corner) => step(sum, corner, 1 / corners.length), [0, 0]);
  const text = count === null ? name : `${name} · ${count}`;
  const style = count > 0 ? `${kind} occupied` : kind;
  return { path: `M${corners.join("L")}Z`, labels: [label(style, text, centre)] };
}

function handle([cx, cy], attributes, radius = HANDLE_RADIUS) {
  return svg("g", attributes,
    svg("circle", { class: "grip", cx, cy, r: GRIP_RADIUS }),
    svg("circle", { class: "handle", cx, cy, r: radius }));
}

function handles(shape, index, selectedCorner) {
  const corners = shape.points.map(toPixels);
  const onEdges = shape.kind === "lines" ? [] : corners.flatMap((corner, edge) => {
    const next = corners[(edge + 1) % corners.length];
    if (distance(corner, next) < 3 * GRIP_RADIUS) return [];
    return handle(between(corner, next), { class: "edge", "data-edge": edge }, HANDLE_RADIUS - 2);
  });
  const onCorners = corners.map((point, corner) =>
    handle(point, { class: corner === selectedCorner ? "chosen" : "", "data-corner": corner }));
  return svg("g", { class: shape.kind, "data-shape": index }, ...onEdges, ...onCorners);
}

const outline = (d) => ["grip", "shadow", "outline"].map((part) => svg("path", { class: part, d }));

/** `sketch` is the shape that is being drawn, if any: { kind, points, cursor, isClosed }. */
export function drawShapes(draft, sketch, camera) {
  const [areas, lines, onTop, labels] = [[], [], [], []];
  for (const [index, shape] of draft.shapes.entries()) {
    const [points, count] = [shape.points.map(toPixels), countOf(shape, camera)];
    const isLine = shape.kind === "lines";
    const figure = isLine ? lineFigure(shape.name, points, count) : areaFigure(shape, points, count);
    const group = svg("g", { class: shape.kind, "data-shape": index }, ...outline(figure.path));
    group.classList.toggle("occupied", !isLine && count > 0);
    if (shape === draft.selected) onTop.push(group, handles(shape, index, draft.corner));
    else (isLine ? lines : areas).push(group);
    labels.push(...figure.labels);
  }
  if (sketch?.points.length) {
    const corners = sketch.points.map(toPixels);
    const path = `M${[...corners, toPixels(sketch.cursor)].join("L")}${sketch.isClosed ? "Z" : ""}`;
    const parts = [...outline(path), ...corners.map((corner) => handle(corner, {}))];
    onTop.push(svg("g", { class: sketch.kind }, ...parts));
  }
  byId("figures").replaceChildren(...areas, ...lines, ...onTop);
  byId("figure-labels").replaceChildren(...labels);
}

let trails = new Map();

export function drawTracks(tracks) {
  const [figures, labels, before, now] = [[], [], trails, performance.now()];
  trails = new Map();
  for (const { id, box: [left, top, wide, high], distance: metres } of tracks) {
    const trail = (before.get(id) ?? []).filter(({ time }) => now - time < TRAIL_MS);
    trail.push({ time: now, foot: toPixels([left + wide / 2, top + high]) });
    trails.set(id, trail);
    const [[x, y], [width, height]] = [toPixels([left, top]), toPixels([wide, high])];
    const [cx, cy] = trail.at(-1).foot;
    figures.push(
      svg("polyline", { points: trail.map(({ foot }) => foot).join(" ") }),
      svg("rect", { x, y, width, height, rx: 2 }),
      svg("circle", { cx, cy, r: 3.5 }));
    const text = metres === undefined ? `${id}` : `${id} · ${metres.toFixed(1)} m`;
    labels.push(label("track", text, [cx, y - 9]));
  }
  byId("tracks").replaceChildren(...figures);
  byId("track-labels").replaceChildren(...labels);
}
