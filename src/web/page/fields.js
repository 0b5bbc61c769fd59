// Between fields and the config's keys. A field's `name` is its key, and its attributes say more:
//
//   data-default   the value that stands for no key
//   data-list      a list, with this between its items
//   data-index     one item of a pair
//   data-number    a number, from a field that is not of that type
//   data-percent   a share, shown in percent

import { sentence } from "./dom.js";
import "./hours.js";

export const fieldsIn = (parent) => [...parent.querySelectorAll("fieldset [name]")];

/** Without the noise of binary fractions, as in 0.07 * 100. */
const rounded = (number) => Number(number.toPrecision(10));

export function fill(field, keys) {
  const { default: preset = "", list, index, percent } = field.dataset;
  let value = keys[field.name];
  if (value === undefined) value = preset;
  else if (index) value = value[index];
  else if (list) value = [value].flat().join(`${list} `);
  else if (percent !== undefined) value = rounded(value * 100);
  if (field.type === "checkbox") field.checked = String(value) === "true";
  else field.value = field.options ? String(value).toLowerCase() : value;
  if (field.selectedIndex < 0) field.selectedIndex = 0;
}

/** The value of the field's key, or null for none. `keys` has the other item of a pair. */
export function read(field, keys = {}) {
  const { default: preset = "", list, index, percent, number } = field.dataset;
  if (field.type === "checkbox") return String(field.checked) === preset ? null : field.checked;
  // The daemon names the field whose text is no number.
  if (field.validity.badInput) return "no number";
  const text = field.type === "password" ? field.value : field.value.trim();
  if (index) {
    const pair = (keys[field.name] ?? ["", ""]).with(index, text);
    return pair.some(Boolean) ? pair : null;
  }
  if (text === preset) return null;
  if (list) return text.split(list).map((item) => item.trim()).filter(Boolean);
  if (percent !== undefined) return rounded(text / 100);
  return number !== undefined || ["number", "range"].includes(field.type) ? Number(text) : text;
}

/** Marks the field whose key begins the daemon's `message`, and puts its caption in the key's place. */
export function blame(parent, message) {
  const [, key, reason] = message.match(/^([a-z-]+)(?:\[\d+\])*: (.*)$/s) ?? [];
  const field = fieldsIn(parent).find(({ name }) => name === key);
  if (!field) return sentence(reason ?? message);
  field.closest("details")?.setAttribute("open", "");
  field.setAttribute("aria-invalid", true);
  field.addEventListener("input", () => field.removeAttribute("aria-invalid"), { once: true });
  field.focus();
  // By then the message has taken its room at the foot of the window.
  requestAnimationFrame(() => field.scrollIntoView({ block: "center" }));
  return `${field.closest("label, .field").querySelector("span").textContent}: ${inFieldsTerms(field, reason)}`;
}

function inFieldsTerms(field, reason) {
  if (field.validity.badInput) return "give a number";
  if (field.dataset.percent === undefined) return reason;
  return reason.replace(/\d+(\.\d+)?/g, (share) => `${rounded(share * 100)}%`);
}
