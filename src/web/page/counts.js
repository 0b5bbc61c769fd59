// A camera's counts: a chart for each line and zone, or the week's tables, and where people walked.

import { blob, explain, json, request } from "./api.js";
import { byId, html, markChoice, onChoice, reuse, sentence, setChildren, setOptions, tell, write } from "./dom.js";
import { directionNames } from "./draft.js";
import { hideHeat, showHeat } from "./heat.js";
import { offerLabels } from "./model.js";
import { go, link, route } from "./route.js";
import { dayOf, dayOrToday, formatDay, HOUR_MS, midnightOf, now, startOf } from "./time.js";
import { drawWeek, makeWeekCard, toReports } from "./week.js";

const REFRESH_MS = 10_000;
/** A span in which the camera was online for less is marked. */
const WHOLE_SHARE = 0.98;

const charts = new Map();
let query = null;
let [fetchedAt, shownRows] = [-Infinity, ""];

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

/** With offsets, which tell apart the hour that comes twice. */
function hourRange(start, next) {
  const end = new Date(Date.parse(`${start.slice(0, 19)}Z`) + HOUR_MS).toISOString().slice(0, 19) + start.slice(19);
  return { since: start, until: next?.length === start.length ? next : end };
}

function makeSpan(start, next, rows, { chart, series, highest, firstOnline, hasEvents }) {
  const isHour = query.step === "hour";
  const tick = isHour ? start.slice(11, 13) : start.slice(8, 10);
  const end = isHour ? Date.parse(start) + HOUR_MS : midnightOf(startOf("day", start.slice(0, 10), 1));
  // Before the camera was installed it was not offline.
  if (!rows.length || (rows[0].count === null && end <= firstOnline)) return html("button", { disabled: "", "data-tick": tick });
  const [{ name, direction, online_share: share, count }] = rows;
  const counts = series.map(([key]) => rows.find((row) => row.direction === key)?.count ?? 0);
  const text = [
    isHour ? start.slice(11, 16) : formatDay(start, { weekday: "short", day: "numeric", month: "short" }),
    ...(count === null ? ["camera offline"] : series.map(([, caption], index) => `${counts[index]} ${caption}`)),
    ...(count !== null && share < WHOLE_SHARE ? [`watched for ${Math.round(100 * share)}% of it`] : []),
  ].join(" · ");
  const bars = counts.map((value) => {
    const bar = html("span", { "data-count": value || "" });
    bar.style.height = `${100 * value / highest}%`;
    return bar;
  });
  const span = html("button", { "data-tick": tick, "aria-label": text, title: text, value: start }, ...bars);
  if (share < WHOLE_SHARE) span.style.setProperty("--offline", `${100 * (1 - share)}%`);
  const target = isHour
    ? { view: "history", camera: query.camera, label: query.label, name, type: direction ? "line_cross" : "zone_enter", ...hourRange(start, next) }
    : { ...route(), period: "day", date: start.slice(0, 10) };
  const anchor = isHour && !hasEvents ? [] : [" · ", html("a", { href: link(target) }, isHour ? "Show the events" : "Show the hours")];
  const explainSpan = () => chart.lastChild.replaceChildren(text, ...anchor);
  // Only a choice changes the readout, or the way to its link would.
  span.addEventListener("click", () => {
    markChoice(span.parentElement, chart.dataset.chosen = start);
    explainSpan();
  });
  if (start === chart.dataset.chosen) explainSpan();
  return span;
}

const makeChart = () => html("section", { class: "card chart" },
  html("div", { class: "bar" }, html("h2"), html("div", { class: "legend" })),
  html("div", { class: "spans" }),
  html("p", { class: "hint", role: "status" }, "Pick a bar for its counts. Stripes show for how long the camera was offline."));

function drawChart(chart, rows, starts, drawing, firstOnline) {
  const [{ name, direction }] = rows;
  const shape = new Map(Object.entries(direction ? drawing.lines : drawing.zones)).get(name);
  const series = direction ? Object.entries(directionNames(shape)) : [[null, "entries"]];
  const total = (key) => rows.reduce((sum, row) => sum + (row.direction === key ? row.count : 0), 0);
  const hasEvents = shape?.alert !== false && document.body.dataset.role !== "counts";
  const parts = { chart, series, highest: Math.max(1, ...rows.map(({ count }) => count)), firstOnline, hasEvents };
  write(chart.querySelector("h2"), name);
  chart.querySelector(".legend").replaceChildren(...series.map(([key, caption]) =>
    html("span", {}, html("strong", {}, total(key).toLocaleString()), ` ${caption}`)));
  chart.querySelector(".spans").replaceChildren(...starts.map((start, index) =>
    makeSpan(start, starts[index + 1], rows.filter((row) => row.start === start), parts)));
  markChoice(chart.querySelector(".spans"), chart.dataset.chosen);
}

/** Whether `answer` is for what is in sight, and differs from that. */
const isNews = (asked, answer) => asked === query && shownRows !== (shownRows = JSON.stringify(answer));

async function showSpans(asked, isFormer) {
  const drawn = isFormer ? { drawing: { lines: {}, zones: {} } } : json("drawing", { camera: asked.camera });
  const [response, { drawing }] = await Promise.all([request("counts", asked), drawn]);
  const rows = await response.json();
  if (!isNews(asked, [rows, drawing])) return;
  const firstOnline = Date.parse(response.headers.get("flowsentry-first-online")) || Infinity;
  // A line and a zone may share a name.
  const keyOf = ({ name, direction }) => `${direction ? "line" : "zone"} ${name}`;
  setChildren(byId("charts"), reuse(charts, [...new Set(rows.map(keyOf))].sort(), makeChart));
  const starts = startsOf(rows);
  for (const [key, chart] of charts) drawChart(chart, rows.filter((row) => keyOf(row) === key), starts, drawing, firstOnline);
}

async function showWeek(asked) {
  const reports = toReports(await json("week", { camera: asked.camera, label: asked.label, day: asked.since }));
  if (!isNews(asked, reports)) return;
  setChildren(byId("charts"), reuse(charts, reports.map(({ key }) => key), makeWeekCard));
  for (const report of reports) drawWeek(charts.get(report.key), report, asked.since);
}

async function fetchCharts(period, isFormer) {
  const asked = query;
  fetchedAt = performance.now();
  try {
    await (period === "week" ? showWeek : showSpans)(asked, isFormer);
    if (asked !== query) return;
    tell(byId("counts-problem"), "");
    byId("no-counts").hidden = charts.size > 0;
    await showHeat(asked, () => asked === query);
  } catch (error) {
    if (asked === query) tell(byId("counts-problem"), `${sentence(explain(error))}.`);
  }
}

export function showCounts({ cameras, former_cameras: former }, here) {
  const { view, period = "day", date, label } = here;
  if (view !== "counts") return void (query = null);
  const names = [...cameras.map(({ name }) => name), ...former];
  const counting = cameras.find(({ lines, zones }) => Object.keys({ ...lines, ...zones }).length);
  const chosen = here.camera ?? counting?.name ?? names[0];
  const day = dayOrToday(date);
  const [since, until] = [startOf(period, day), startOf(period, day, 1)];
  const wanted = { camera: chosen, label, since, until, step: period === "day" ? "hour" : "day" };
  setOptions(byId("counts-camera"), names.map((name) => [name, name]), chosen ?? "");
  byId("counts-camera").hidden = names.length < 2;
  offerLabels(byId("counts-label"), cameras.filter(({ name }) => name === chosen), label);
  byId("later").disabled = until > dayOf(now());
  markChoice(byId("period"), period);
  if (byId("date").value !== day && !byId("date").matches(":focus")) byId("date").value = day;
  if (JSON.stringify(wanted) !== JSON.stringify(query)) {
    [query, fetchedAt, shownRows] = [wanted, -Infinity, ""];
    charts.clear();
    byId("charts").replaceChildren();
    hideHeat();
  }
  if (!chosen) byId("no-counts").hidden = false;
  else if (performance.now() - fetchedAt > REFRESH_MS) fetchCharts(period, former.includes(chosen));
}

async function download() {
  try {
    const href = URL.createObjectURL(await blob("counts", { ...query, step: route().period === "month" ? "day" : "hour", format: "csv" }));
    html("a", { href, download: `counts ${query.camera} ${query.since}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), REFRESH_MS);
  } catch (error) {
    tell(byId("counts-problem"), `${sentence(explain(error))}.`);
  }
}

const change = (keys, options) => go({ ...route(), ...keys }, options);
const move = (offset) => change({ date: startOf(route().period, query.since, offset) });

onChoice(byId("period"), (period) => change({ period }));
byId("counts-camera").addEventListener("change", ({ target }) => change({ camera: target.value, label: null }));
byId("counts-label").addEventListener("change", ({ target }) => change({ label: target.value }));
byId("date").addEventListener("change", ({ target }) => change({ date: target.value }, { replace: true }));
byId("earlier").addEventListener("click", () => move(-1));
byId("later").addEventListener("click", () => move(1));
byId("csv").addEventListener("click", download);
