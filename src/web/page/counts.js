// A chart for each line and zone of a camera. Hours and days are those of the box's time zone.

import { blob, explain, json } from "./api.js";
import { byId, html, markChoice, onChoice, reuse, sentence, setChildren, setOptions, tell, write } from "./dom.js";
import { offerLabels } from "./model.js";
import { go, link, route } from "./route.js";

const REFRESH_MS = 10_000;
/** A span in which the camera was online for less is marked. */
const WHOLE_SHARE = 0.98;

const charts = new Map();
let query = null;
let [fetchedAt, shownRows] = [-Infinity, ""];

// Calendar dates are reckoned as UTC, where no day is longer than another.
const toDate = (text) => new Date(`${text.slice(0, 10)}T00:00Z`);
const toText = (date) => date.toISOString().slice(0, 10);
const format = (text, style) => toDate(text).toLocaleDateString([], { ...style, timeZone: "UTC" });

/** The first day of the period that has `day` in it, moved by `offset` periods. */
function startOf(period, day, offset = 0) {
  const date = toDate(day);
  if (period === "month") date.setUTCMonth(date.getUTCMonth() + offset, 1);
  else if (period === "week") date.setUTCDate(date.getUTCDate() - (date.getUTCDay() + 6) % 7 + 7 * offset);
  else date.setUTCDate(date.getUTCDate() + offset);
  return toText(date);
}

/** The daemon gives no rows for what is yet to come, and the chart keeps their places. */
function startsOf(rows) {
  const starts = new Set(rows.map(({ start }) => start));
  if (query.step === "day") {
    const known = new Map([...starts].map((start) => [start.slice(0, 10), start]));
    const days = [];
    for (let day = query.since; day < query.until; day = startOf("day", day, 1)) days.push(known.get(day) ?? day);
    return days;
  }
  const hourOf = (start) => start.slice(0, 13);
  const hours = Array.from({ length: 24 }, (_, hour) => `${query.since}T${String(hour).padStart(2, "0")}:00`);
  // An hour comes twice when the clocks go back.
  return hours.flatMap((hour) => {
    const known = [...starts].filter((start) => hourOf(start) === hourOf(hour));
    return known.length ? known : hour;
  });
}

/** The browser's own time at `start` and an hour later, as the history's fields take it. */
function hourRange(start) {
  const local = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  return { since: local(Date.parse(start)), until: local(Date.parse(start) + 3_600_000) };
}

function makeSpan(start, rows, { series, highest, readout }) {
  const isHour = query.step === "hour";
  const tick = isHour ? start.slice(11, 13) : start.slice(8, 10);
  if (!rows.length) return html("button", { disabled: "", "data-tick": tick });
  const [{ name, direction, online_share: share, count }] = rows;
  const counts = series.map(([key]) => rows.find((row) => row.direction === key)?.count ?? 0);
  const text = [
    isHour ? start.slice(11, 16) : format(start, { weekday: "short", day: "numeric", month: "short" }),
    ...(count === null ? ["camera offline"] : series.map(([, caption], index) => `${counts[index]} ${caption}`)),
    ...(count !== null && share < WHOLE_SHARE ? [`online for ${Math.round(100 * share)}% of it`] : []),
  ].join(" · ");
  const bars = counts.map((value) => {
    const bar = html("span", { "data-count": value || "" });
    bar.style.height = `${100 * value / highest}%`;
    return bar;
  });
  const gap = count === null ? "offline" : share < WHOLE_SHARE ? "partial" : "";
  const span = html("button", { class: gap, "data-tick": tick, "aria-label": text }, ...bars);
  const target = isHour
    ? { view: "history", camera: query.camera, label: query.label, name, type: direction ? "line_cross" : "zone_enter", ...hourRange(start) }
    : { ...route(), period: "day", date: start.slice(0, 10) };
  const explainSpan = () =>
    readout.replaceChildren(text, " · ", html("a", { href: link(target) }, isHour ? "Show the events" : "Show the hours"));
  for (const type of ["pointerenter", "focus", "click"]) span.addEventListener(type, explainSpan);
  return span;
}

const makeChart = () => html("section", { class: "card chart" },
  html("div", { class: "bar" }, html("h2"), html("div", { class: "legend" })),
  html("div", { class: "spans" }),
  html("p", { class: "hint", role: "status" }, "Point at a bar for its counts. Stripes show that the camera was offline."));

function drawChart(chart, rows, starts, lines) {
  const [{ name, direction }] = rows;
  const [right, left] = lines.get(name)?.["direction-names"] ?? ["left to right", "right to left"];
  const series = direction ? [["left_to_right", right], ["right_to_left", left]] : [[null, "entries"]];
  const total = (key) => rows.reduce((sum, row) => sum + (row.direction === key ? row.count : 0), 0);
  const parts = { series, highest: Math.max(1, ...rows.map(({ count }) => count)), readout: chart.lastChild };
  write(chart.querySelector("h2"), name);
  chart.querySelector(".legend").replaceChildren(...series.map(([key, caption]) =>
    html("span", {}, html("strong", {}, total(key).toLocaleString()), ` ${caption}`)));
  chart.querySelector(".spans").replaceChildren(...starts.map((start) =>
    makeSpan(start, rows.filter((row) => row.start === start), parts)));
}

async function fetchCharts(isFormer) {
  const asked = query;
  fetchedAt = performance.now();
  try {
    const drawn = isFormer ? { drawing: { lines: {} } } : json("drawing", { camera: asked.camera });
    const [rows, { drawing }] = await Promise.all([json("counts", asked), drawn]);
    if (asked !== query) return;
    tell(byId("counts-problem"), "");
    byId("no-counts").hidden = rows.length > 0;
    if (shownRows === (shownRows = JSON.stringify(rows))) return;
    // A line and a zone may share a name.
    const keyOf = ({ name, direction }) => `${direction ? "line" : "zone"} ${name}`;
    setChildren(byId("charts"), reuse(charts, [...new Set(rows.map(keyOf))].sort(), makeChart));
    const [starts, lines] = [startsOf(rows), new Map(Object.entries(drawing.lines))];
    for (const [key, chart] of charts) drawChart(chart, rows.filter((row) => keyOf(row) === key), starts, lines);
  } catch (error) {
    tell(byId("counts-problem"), `${sentence(explain(error))}.`);
  }
}

export function showCounts({ cameras, former_cameras: former, time }, here, camera) {
  const { view, period = "day", date = "", label } = here;
  if (view !== "counts") return void (query = null);
  const names = [...cameras.map(({ name }) => name), ...former];
  const chosen = former.includes(here.camera) ? here.camera : camera?.name ?? former[0];
  const day = Number.isNaN(toDate(date).getTime()) ? time.slice(0, 10) : date.slice(0, 10);
  const [since, until] = [startOf(period, day), startOf(period, day, 1)];
  const wanted = { camera: chosen, label, since, until, step: period === "day" ? "hour" : "day" };
  setOptions(byId("counts-camera"), names.map((name) => [name, name]), chosen ?? "");
  byId("counts-camera").hidden = names.length < 2;
  offerLabels(byId("counts-label"), camera ? [camera] : [], label);
  byId("later").disabled = until > time.slice(0, 10);
  markChoice(byId("period"), period);
  if (byId("date").value !== day && !byId("date").matches(":focus")) byId("date").value = day;
  if (JSON.stringify(wanted) !== JSON.stringify(query)) {
    [query, fetchedAt, shownRows] = [wanted, -Infinity, ""];
    charts.clear();
    byId("charts").replaceChildren();
  }
  if (!chosen) byId("no-counts").hidden = false;
  else if (performance.now() - fetchedAt > REFRESH_MS) fetchCharts(former.includes(chosen));
}

async function download() {
  try {
    const href = URL.createObjectURL(await blob("counts", { ...query, format: "csv" }));
    html("a", { href, download: `counts ${query.camera} ${query.since}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), REFRESH_MS);
  } catch (error) {
    tell(byId("counts-problem"), `${sentence(explain(error))}.`);
  }
}

const change = (keys, options) => go({ ...route(), ...keys }, options);
const move = (offset) => change({ date: startOf(route().period, query.since, offset) });

onChoice(byId("period"), (period) => change({ period }));
byId("counts-camera").addEventListener("change", ({ target }) => change({ camera: target.value }));
byId("counts-label").addEventListener("change", ({ target }) => change({ label: target.value }));
byId("date").addEventListener("change", ({ target }) => change({ date: target.value }, { replace: true }));
byId("earlier").addEventListener("click", () => move(-1));
byId("later").addEventListener("click", () => move(1));
byId("csv").addEventListener("click", download);
