// Which events are listed: the latest beside the live picture, and the history with its filters.

import { byId, markChoice, onChoice, setOptions } from "./dom.js";
import { EventList } from "./events.js";
import { offerLabels } from "./model.js";
import { go, route } from "./route.js";

const ALERTS = ["line_cross", "zone_enter", "loiter", "tamper", "camera_offline", "camera_online"];

const form = byId("history-filter");
const [recent, all] = [new EventList(byId("events")), new EventList(byId("history-events"))];
let recentType = "alerts";
let shownFilter = null;

/** Where a camera has no line or zone, any movement is its alert. */
function typesOf(choice, cameras) {
  if (choice === "all") return "";
  if (choice && choice !== "alerts") return choice;
  const isBare = ({ lines, zones }) => !Object.keys({ ...lines, ...zones }).length;
  return [...ALERTS, ...(cameras.every(isBare) ? ["track_start"] : [])].join();
}

/** The fields are in the browser's time zone, which may not be the box's. */
const toInstant = (local) => (Date.parse(local) ? new Date(local).toISOString() : "");

function showFilter(names, chosen, { camera = "", type = "", name = "", label = "", since = "", until = "" }) {
  const options = (anything, names) =>
    [["", anything], ...[...new Set(names)].filter(Boolean).map((each) => [each, each])];
  const shapes = chosen.flatMap(({ lines, zones }) => Object.keys({ ...lines, ...zones }));
  setOptions(form.elements.camera, options("All cameras", [...names, camera]), camera);
  setOptions(form.elements.name, options("Any", [...shapes, name]), name);
  offerLabels(form.elements.label, chosen, label);
  // Only on a change of the address, or a date that is half typed would be wiped.
  if (shownFilter === [type, since, until].join()) return;
  shownFilter = [type, since, until].join();
  for (const [key, value] of Object.entries({ type, since, until })) {
    if (form.elements[key].value !== value) form.elements[key].value = value;
  }
}

/** Returns the list that is in sight, if any. */
export function showHistory({ cameras, former_cameras: former, events }, here) {
  const { view, camera, type, name, label, since, until } = here;
  if (view === "live" || view === "wall") {
    recent.show({ type: typesOf(recentType, cameras) }, events[0]?.id);
    return recent;
  }
  if (view !== "history") return null;
  const chosen = cameras.filter((each) => !camera || each.name === camera);
  showFilter([...cameras.map((each) => each.name), ...former], chosen, here);
  all.show({ camera, name, label, type: typesOf(type, chosen), since: toInstant(since), until: toInstant(until) }, events[0]?.id);
  return all;
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", ({ target }) => {
  // A date changes with every digit, and those are no steps to go back to.
  go({ view: "history", ...Object.fromEntries(new FormData(form)) }, { replace: target.matches("input") });
});
onChoice(byId("filter"), (choice) => {
  recentType = choice;
  markChoice(byId("filter"), choice);
  go(route(), { replace: true });
});
