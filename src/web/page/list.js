// The list of a camera's shapes, in which they are named, set and deleted.

import { explain, request } from "./api.js";
import { byId, reuse, sentence, setChildren, tell, write } from "./dom.js";
import { directionNames, NOUNS } from "./draft.js";
import { blame, fieldsIn, fill, read } from "./fields.js";
import { countOf } from "./figures.js";
import { coveredShare } from "./geometry.js";
import { describePause } from "./hours.js";

/** A mask that covers less of a shape only touches it. */
const COVERED_SHARE = 0.1;

/** Rows last as long as their shapes, so that typing is not disturbed. */
const rows = new Map();

async function resetTotals({ name }, camera) {
  if (!confirm(`Set both totals of “${name}” to 0? The counts by hour stay.`)) return;
  await request("DELETE totals", { camera: camera.name, line: name })
    .catch((error) => alert(`Not reset: ${explain(error)}.`));
}

function makeRow(shape, draft, camera, { changed, save }) {
  const row = document.importNode(byId("shape-row").content.firstElementChild, true);
  const on = (css, type, handle) => row.querySelector(css)?.addEventListener(type, handle);
  row.className = shape.kind;
  for (const part of row.querySelectorAll("[data-kinds]")) {
    const { kinds, needs } = part.dataset;
    const isOfUse = !needs || camera[needs] || part.control.name in shape.settings;
    if (!kinds.includes(shape.kind) || !isOfUse) part.remove();
  }
  const noun = NOUNS[shape.kind];
  row.querySelector(".pick").ariaLabel = `Move this ${noun} with the keys`;
  row.querySelector(".delete").ariaLabel = `Delete this ${noun}`;
  const name = row.querySelector("[name=name]");
  if (name) Object.assign(name, { value: shape.name, ariaLabel: `The ${noun}'s name` });
  for (const field of fieldsIn(row)) fill(field, shape.settings);

  const edit = ({ target }) => {
    if (target === name) {
      shape.name = name.value.trim();
    } else {
      shape.settings[target.name] = read(target, shape.settings);
      if (shape.settings[target.name] === null) delete shape.settings[target.name];
      delete shape.settings.metres;
    }
    changed(target);
  };
  row.addEventListener("input", edit);
  // A choice that is made by a script or an assistive tool may raise only this.
  row.addEventListener("change", (event) => event.target.matches("select") && edit(event));
  row.addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target.matches("input")) save();
  });
  // Not on focus: the keyboard passes through other rows on its way to the picture.
  row.addEventListener("click", () => {
    if (draft.selected !== shape) draft.select(shape);
    changed();
  });
  on(".pick", "click", () => byId("stage").focus());
  on(".reset", "click", () => resetTotals(shape, camera));
  on(".delete", "click", (event) => {
    event.stopPropagation();
    if (event.detail > 1) return;
    draft.remove(shape);
    changed();
  });
  return row;
}

function describeCount(shape, count) {
  if (shape.kind === "ignore") return "Motion here starts no track";
  if (shape.kind === "ground") return "Gives speeds in km/h";
  if (count === null) return "Not saved yet";
  if (shape.kind === "zones") return `${count} inside`;
  return Object.entries(directionNames(shape.settings)).map(([direction, name]) => `${count[direction]} ${name}`).join(" · ");
}

/** The settings that hold alerts back, which should be seen without opening the row. */
function describeLimits({ settings }) {
  const { alert, direction, active, cooldown, labels, "min-stay": stay } = settings;
  if (alert === false) return "Counts only";
  const limits = [
    direction && `only ${directionNames(settings)[direction]}`, active?.join("; "), labels?.join(", "),
    stay && `after ${stay}`, cooldown && `pause of ${cooldown}`,
  ].filter(Boolean);
  return limits.length ? `Alerts: ${limits.join(" · ")}` : "";
}

function describeCover({ kind, points }, shapes) {
  if (kind !== "lines" && kind !== "zones") return "";
  const masks = shapes.filter((shape) => shape.kind === "ignore").map((mask) => mask.points);
  const share = coveredShare(points, masks);
  if (share < COVERED_SHARE) return "";
  return `${Math.round(100 * share)}% of it is under a mask, where it may count nothing.`;
}

/** `actions` are { changed(group), save() }. */
export function showShapes(draft, camera, actions) {
  const list = reuse(rows, draft.shapes, (shape) => makeRow(shape, draft, camera, actions));
  const isNew = draft.selected && !rows.get(draft.selected).isConnected;
  setChildren(byId("shapes"), list);
  for (const [shape, row] of rows) {
    const count = countOf(shape, camera);
    row.classList.toggle("selected", shape === draft.selected);
    write(row.querySelector(".counts"), describeCount(shape, count));
    tell(row.querySelector(".limits"), describeLimits(shape));
    tell(row.querySelector(".pause"), shape.settings.alert === false ? "" : describePause(shape.settings.active));
    for (const [direction, name] of Object.entries(directionNames(shape.settings))) {
      row.querySelectorAll(`option[value=${direction}]`).forEach((option) => write(option, `only ${name}`));
    }
    tell(row.querySelector(".warning"), describeCover(shape, draft.shapes));
    row.querySelector(".reset")?.toggleAttribute("hidden", !count);
  }
  // Not under a finger: the tap that made the shape would go on to press what had scrolled there.
  if (isNew && matchMedia("(pointer: fine)").matches) {
    rows.get(draft.selected).querySelector(".pick").scrollIntoView({ block: "nearest" });
  }
  byId("no-shapes").hidden = list.length > 0 || !draft.isLoaded;
}

/** Puts a draft's problem in the words of the list, and marks the field at fault. */
export function describeProblem({ shape, text }) {
  if (!shape) return text;
  const name = shape.name && ` “${shape.name}”`;
  return `${sentence(NOUNS[shape.kind])}${name}. ${blame(rows.get(shape), text)}`;
}
