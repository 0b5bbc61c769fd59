// Building elements. Text only ever becomes text nodes, so no name can turn into markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves equal text alone, so that a selection survives and a screen reader does not repeat it. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Shows the element while there is text for it. */
export function tell(element, text) {
  write(element, text);
  element.hidden = !text;
}

const TOAST_MS = 8000;
let toastTimer = null;

/** For the outcome of something whose own place may be out of sight. */
export function announce(text) {
  tell(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(tell, TOAST_MS, byId("toast"), "");
}

/** Leaves alone the children that stay, so that the focus and a click under way survive. */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Calls `choose` with the value of the button that is clicked in a group. */
export function onChoice(group, choose) {
  group.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) choose(button.value);
  });
}

export function markChoice(group, value) {
  for (const button of group.children) button.setAttribute("aria-pressed", button.value === value);
}

/** `options` are pairs of value and text. An open list stays open while they are the same. */
export function setOptions(select, options, value) {
  const shown = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(shown) !== JSON.stringify(options)) {
    select.replaceChildren(...options.map(([value, text]) => html("option", { value }, text)));
  }
  if (select.value !== value) select.value = value;
}

/** The elements of `cache` for `keys`, made where there is none. The others are forgotten. */
export function reuse(cache, keys, make) {
  const wanted = new Set(keys);
  for (const key of cache.keys()) if (!wanted.has(key)) cache.delete(key);
  return keys.map((key) => cache.get(key) ?? cache.set(key, make(key)).get(key));
}

/** Shows a picture or a video, or with null nothing, and frees the one before. */
export function showBlob(media, content) {
  URL.revokeObjectURL(media.src);
  if (content) media.src = URL.createObjectURL(content);
  else media.removeAttribute("src");
  media.hidden = !content;
}

export const sentence = (text) => text.replace(/^(?!flowsentry)./, (first) => first.toUpperCase());
