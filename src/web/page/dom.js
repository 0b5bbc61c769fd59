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

/** Leaves the same children alone, so that the focus stays where it is. */
export function setChildren(parent, children) {
  const same = parent.children.length === children.length &&
    children.every((child, index) => parent.children[index] === child);
  if (!same) parent.replaceChildren(...children);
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
