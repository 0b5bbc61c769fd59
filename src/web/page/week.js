// @ts-check
// The shop's week: each line and zone by weekday and hour, beside last week.

import { html, markChoice, onChoice, sentence, write } from "./dom.js";
import { link, route } from "./route.js";
import { describeSpan, formatDay, startOf } from "./time.js";

/** @typedef {(number | null)[][]} Grid By weekday from Monday, and by hour. Null is not watched. */
/** @typedef {{caption: string, now: Grid, before: Grid | null, isLevel?: boolean}} Series A level is not added up. */
/** @typedef {{key: string, name: string, series: Series[], remark: string}} Report */

/** An hour with anything in it is at least this strong, so that it differs from one with nothing. */
const FAINTEST = 0.2;

/** @type {(counts: (number | null)[]) => number} */
const sum = (counts) => counts.reduce((total, count) => total + count, 0);
/** @type {(counts: (number | null)[]) => number} */
const peak = (counts) => Math.max(0, ...counts);

/** @type {(week: {lines: any[], zones: any[]}) => Report[]} */
export function toReports({ lines, zones }) {
  const oneWay = (grid, way) => grid.map((day) => day.map((pair) => pair && pair[way]));
  const stay = (seconds, words) => (seconds ? `${words} ${describeSpan(seconds)}.` : "");
  return [
    ...lines.map(({ name, directions, hours, last_week: before, occupancy }) => ({
      key: `line ${name}`,
      name,
      series: [
        ...directions.map((caption, way) => ({ caption, now: oneWay(hours, way), before: oneWay(before, way) })),
        { caption: "inside", now: occupancy, before: null, isLevel: true },
      ],
      remark: `Inside is ${directions.join(" minus ")}, and starts at 0 each night.`,
    })),
    ...zones.map(({ name, hours, last_week: before, median_stay: median, last_median_stay: lastMedian }) => ({
      key: `zone ${name}`,
      name,
      series: [{ caption: "entries", now: hours, before }],
      remark: `${stay(median, "The median stay is")} ${stay(lastMedian, "The week before it was")}`,
    })),
  ];
}

/** @type {(series: Series) => string} Only hours that were watched in both weeks are compared. */
function describeChange({ now, before }) {
  const earlier = before?.flat() ?? [];
  const pairs = now.flat().map((count, hour) => [count, earlier[hour] ?? null]).filter((pair) => !pair.includes(null));
  const [total, lastTotal] = [0, 1].map((week) => sum(pairs.map((pair) => pair[week])));
  const change = (total / lastTotal - 1).toLocaleString([], { style: "percent", signDisplay: "always" });
  return lastTotal ? `${change} on the same hours of the week before.` : "";
}

/** @type {(title: string, monday: string, grid: Grid, series: Series, highest: number) => HTMLElement} */
function makeTable(title, monday, grid, { caption, isLevel }, highest) {
  const hourOf = (/** @type {number} */ hour) => String(hour).padStart(2, "0");
  const rows = grid.map((counts, weekday) => {
    const date = startOf("day", monday, weekday);
    const name = formatDay(date, { weekday: "short" });
    const cells = counts.map((count, hour) => {
      const title = `${name} ${hourOf(hour)}:00 · ${count === null ? "not watched" : `${count} ${caption}`}`;
      const cell = html("td", { title, class: count === null ? "unwatched" : "" }, html("span", {}, String(count || "")));
      cell.style.setProperty("--share", String(count > 0 ? FAINTEST + (1 - FAINTEST) * count / highest : 0));
      return cell;
    });
    const total = counts.some((count) => count !== null) ? (isLevel ? peak : sum)(counts).toLocaleString() : "";
    const day = html("a", { href: link({ ...route(), period: "day", date }) }, name);
    return html("tr", {}, html("th", { scope: "row" }, day), ...cells, html("th", {}, total));
  });
  const ticks = [0, 3, 6, 9, 12, 15, 18, 21].map((hour) => html("th", { colspan: 3 }, hourOf(hour)));
  const head = html("tr", {}, html("th"), ...ticks, html("th", {}, isLevel ? "Most" : "Sum"));
  return html("table", {}, html("caption", {}, title), html("thead", {}, head), html("tbody", {}, ...rows));
}

export const makeWeekCard = () => html("section", { class: "card week" });

/** @type {(card: HTMLElement, report: Report, monday: string) => void} The card keeps its choice of series. */
export function drawWeek(card, report, monday) {
  const chosen = card.dataset.series ?? "0";
  const series = report.series[Number(chosen)];
  const choice = html("div", { class: "choice" }, ...report.series.map(({ caption, now, isLevel }, value) =>
    html("button", { value }, isLevel ? sentence(caption) : `${sum(now.flat()).toLocaleString()} ${caption}`)));
  markChoice(choice, chosen);
  onChoice(choice, (value) => {
    card.dataset.series = value;
    drawWeek(card, report, monday);
    card.querySelector("[aria-pressed=true]").focus();
  });
  const highest = peak([series.now, series.before ?? []].flat(2));
  const tables = html("div", { class: "tables" },
    makeTable(`Week of ${formatDay(monday, { day: "numeric", month: "long" })}`, monday, series.now, series, highest),
    series.before ? makeTable("The week before", startOf("week", monday, -1), series.before, series, highest) : "");
  const hint = html("p", { class: "hint", role: "status" }, series.isLevel || !report.series[1] ? report.remark : "");
  hint.prepend(describeChange(series), " ");
  const readout = html("p", { class: "hint readout", role: "status" }, "Pick an hour for its count.");
  tables.addEventListener("click", ({ target }) => target.closest("td") && write(readout, target.closest("td").title));
  card.replaceChildren(html("div", { class: "bar" }, html("h2", {}, report.name), choice), hint, tables, readout);
}
