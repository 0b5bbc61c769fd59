// The list of a camera's shapes, in which they are named, set and deleted.

import { byId, html, setChildren, write } from "./dom.js";
import { NOUNS } from "./draft.js";
import { countOf } from "./figures.js";

const MAX_NAME = 64;

/** Rows last as long as their shapes, so that typing is not disturbed. */
const rows = new WeakMap();

function setting(shape, key, caption, attributes, changed) {
  const input = html("input", { name: key, ...attributes });
  input.value = shape.settings[key] ?? "";
  input.addEventListener("input", () => {
    const text = input.value.trim();
    if (text) shape.settings[key] = input.type === "number" ? Number(text) : text;
    else delete shape.settings[key];
    changed();
  });
  return html("label", {}, caption, input);
}

function zoneSettings(shape, camera, changed) {
  const fields = [["loiter", "Loiter after", { placeholder: "e.g. 20s", autocapitalize: "off" }]];
  const metres = { type: "number", min: 0, step: "any", placeholder: "metres" };
  if (camera.calibrated) fields.push(["nearest", "Nearest", metres], ["farthest", "Farthest", metres]);
  return fields.map((field) => setting(shape, ...field, changed));
}

function makeRow(shape, draft, camera, changed) {
  const noun = NOUNS[shape.kind];
  const name = html("input", {
    name: "name", "aria-label": `The ${noun}'s name`, maxlength: MAX_NAME, autocapitalize: "off",
  });
  name.value = shape.name;
  name.addEventListener("input", () => {
    shape.name = name.value.trim();
    changed();
  });
  const remove = html("button", { class: "delete", "aria-label": `Delete this ${noun}` }, "Delete");
  remove.addEventListener("click", (event) => {
    event.stopPropagation();
    draft.remove(shape);
    changed();
  });
  const settings = shape.kind === "zones" ? zoneSettings(shape, camera, changed) : [];
  const details = html("div", {}, html("span", { class: "counts" }), ...settings);
  const row = html("li", { class: shape.kind }, name, details, remove);
  const select = () => {
    draft.select(shape);
    changed();
  };
  row.addEventListener("click", select);
  name.addEventListener("focus", select);
  return row;
}

function describeCount(shape, camera) {
  const count = countOf(shape, camera);
  if (shape.kind === "ignore") return "Motion here starts no track";
  if (count === null) return "Not saved yet";
  if (shape.kind === "zones") return `${count} inside`;
  return `${count.left_to_right} left to right · ${count.right_to_left} right to left`;
}

export function showShapes(draft, camera, changed) {
  setChildren(byId("shapes"), draft.shapes.map((shape) => {
    if (!rows.has(shape)) rows.set(shape, makeRow(shape, draft, camera, changed));
    const row = rows.get(shape);
    row.classList.toggle("selected", shape === draft.selected);
    write(row.querySelector(".counts"), describeCount(shape, camera));
    return row;
  }));
}
