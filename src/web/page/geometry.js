// Points are [x, y].

/** Samples along a line, or along each side of a zone's bounds. */
const SAMPLES = 24;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const between = ([ax, ay], [bx, by], share = 0.5) => [ax + (bx - ax) * share, ay + (by - ay) * share];
export const distance = ([ax, ay], [bx, by]) => Math.hypot(bx - ax, by - ay);
export const step = ([x, y], [dx, dy], length) => [x + dx * length, y + dy * length];
export const rectangle = ([ax, ay], [bx, by]) => [[ax, ay], [bx, ay], [bx, by], [ax, by]];
export const edges = (corners) => corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);

function contains(corners, [x, y]) {
  const isCrossed = ([[ax, ay], [bx, by]]) => ay > y !== by > y && x < ax + (bx - ax) * (y - ay) / (by - ay);
  return edges(corners).filter(isCrossed).length % 2 === 1;
}

/** The share of a line (two points) or of a polygon that lies inside any of `polygons`. */
export function coveredShare(points, polygons) {
  if (!polygons.length) return 0;
  const shares = Array.from({ length: SAMPLES }, (_, index) => (index + 0.5) / SAMPLES);
  let samples = shares.map((share) => between(points[0], points[1], share));
  if (points.length > 2) {
    const bound = (pick) => [0, 1].map((axis) => pick(...points.map((point) => point[axis])));
    const diagonal = shares.map((share) => between(bound(Math.min), bound(Math.max), share));
    samples = diagonal.flatMap(([x]) => diagonal.map(([, y]) => [x, y])).filter((at) => contains(points, at));
  }
  const covered = samples.filter((at) => polygons.some((polygon) => contains(polygon, at)));
  return covered.length / (samples.length || 1);
}
