// @ts-check
// A second tap at the same place means the same thing, so it never presses what has come to lie there since.

/** Nobody finds a new control, reads it and decides on it in less. */
const SECOND_TAP_MS = 700;
/** CSS pixels, about half a fingertip. */
const SAME_PLACE = 16;
const CONTROLS = "label, button, a, summary, li";

/** @type {{control: Element | null, x: number, y: number, time: number} | null} */
let last = null;

addEventListener("click", (event) => {
  // The keyboard's clicks have no place.
  if (!event.detail) return;
  const { target, clientX: x, clientY: y, timeStamp: time } = event;
  const isSecond = last && time - last.time < SECOND_TAP_MS && Math.hypot(x - last.x, y - last.y) < SAME_PLACE;
  if (isSecond && document.elementFromPoint(last.x, last.y)?.closest(CONTROLS) !== last.control) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    last = { control: /** @type {Element} */ (target).closest(CONTROLS), x, y, time };
  }
}, { capture: true });
