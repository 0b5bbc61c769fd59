// The list of all events, with its filters.

import { byId, setOptions } from "./dom.js";
import { EventList, EVENTS } from "./events.js";
import { offerLabels } from "./model.js";
import { go, route } from "./route.js";

const ALERTS = ["line_cross", "zone_enter", "loiter", "obstacle_start", "tamper", "camera_offline", "camera_online"];
/** The choices of type whose events have a track, with the shapes at which they happen. */
const SHAPES_OF = new Map([
  ["", ["lines", "zones"]], ["all", ["lines", "zones"]], ["line_cross", ["lines"]],
  ["zone_enter", ["zones"]], ["loiter", ["zones"]], ["track_start", []],
]);

const form = byId("history-filter");
const all = new EventList(byId("history-events"), EVENTS);
let [cameras, shownFilter] = [[], null];

/** Where a camera has no line or zone, any movement is its alert. */
function typesOf(choice, cameras) {
  if (choice === "all") return "";
  if (choice) return choice;
  const isBare = ({ lines, zones }) => !Object.keys({ ...lines, ...zones }).length;
  return [...ALERTS, ...(cameras.every(isBare) ? ["track_start"] : [])].join();
}

/** What a camera and a type leave to be chosen. */
function choicesOf({ camera, type = "" }) {
  const chosen = cameras.filter(({ name }) => !camera || name === camera);
  const shapes = chosen.flatMap((each) => (SHAPES_OF.get(type) ?? []).flatMap((kind) => Object.keys(each[kind])));
  return { chosen, shapes, labelled: SHAPES_OF.has(type) ? chosen : [] };
}

function showFilter(names, { shapes, labelled }, { camera = "", type = "", name = "", label = "", since = "", until = "" }) {
  const options = (anything, names) =>
    [["", anything], ...[...new Set(names)].filter(Boolean).map((each) => [each, each])];
  setOptions(form.elements.camera, options("All cameras", [...names, camera]), camera);
  setOptions(form.elements.name, options("Any", [...shapes, name]), name);
  form.elements.name.disabled = !shapes.length && !name;
  offerLabels(form.elements.label, labelled, label);
  // Only on a change of the address, or a date that is half typed would be wiped.
  if (shownFilter === [type, since, until].join()) return;
  shownFilter = [type, since, until].join();
  // The address may add an offset, which tells apart the hour that comes twice.
  for (const [key, value] of Object.entries({ type, since: since.slice(0, 16), until: until.slice(0, 16) })) {
    if (form.elements[key].value !== value) form.elements[key].value = value;
  }
}

/** Returns the list, if it is in sight. */
export function showHistory(state, here) {
  const { view, camera, type, name, label, since, until } = here;
  if (view !== "history") return null;
  ({ cameras } = state);
  const choices = choicesOf(here);
  showFilter([...cameras.map((each) => each.name), ...state.former_cameras], choices, here);
  all.show({ camera, name, label, type: typesOf(type, choices.chosen), since, until }, state.events[0]?.id);
  return all;
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("change", ({ target }) => {
  const keys = { ...route(), [target.name]: target.value };
  if (target.name === "camera" || target.name === "type") {
    const { shapes, labelled } = choicesOf(keys);
    if (!shapes.includes(keys.name)) delete keys.name;
    if (!labelled.some(({ labels }) => labels.includes(keys.label))) delete keys.label;
  }
  // A date changes with every digit, and those are no steps to go back to.
  go(keys, { replace: target.matches("input") });
});
