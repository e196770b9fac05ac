// Knows what the pointer aims at, so that an update of the page never changes what a click does.
import { toast } from "./dom.js";

const AIMING_MILLISECONDS = 400;
// A person needs about this long to notice that the page has changed.
const NOTICING_MILLISECONDS = 800;
const BUTTONS = "main :is(button, .button)";

let point = null;
let movedAt = null; // null once the user has clicked, or has turned to the keyboard
let intruder = null;

const under = (selector) => point && document.elementFromPoint(point.x, point.y)?.closest(selector);

/** Whether the pointer is on its way somewhere, or has come to rest on a button that it has not pressed yet. */
export function isAiming() {
  return movedAt !== null && (performance.now() - movedAt < AIMING_MILLISECONDS || Boolean(under(BUTTONS)));
}

/** Makes a change to the page. If that puts another button under a pointer that lies still, it ignores a hasty click. */
export function mindingThePointer(change) {
  const before = under(BUTTONS);
  const label = before?.textContent;
  change();
  const button = under(BUTTONS);
  if (button && (button !== before || button.textContent !== label)) intruder = { button, since: performance.now() };
}

function aim({ type, clientX, clientY }) {
  point = { x: clientX, y: clientY };
  movedAt = performance.now();
  if (type === "pointermove") intruder = null;
}

function refuseHastyClick(event) {
  const isHasty = intruder?.button.contains(event.target) && performance.now() - intruder.since < NOTICING_MILLISECONDS;
  intruder = null;
  if (!isHasty || !event.detail) return; // A click that a key made has no detail.
  event.preventDefault();
  event.stopImmediatePropagation();
  toast("The page changed just as you clicked, so nothing was done.");
}

const listen = (type, handle) => addEventListener(type, handle, { capture: true });
listen("pointermove", aim);
listen("pointerdown", aim);
for (const type of ["click", "keydown", "input", "pointercancel"]) listen(type, () => (movedAt = null));
listen("click", refuseHastyClick);
document.documentElement.addEventListener("mouseleave", () => (point = movedAt = null));
