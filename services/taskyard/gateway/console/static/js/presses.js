// One press of a button does one thing. A second press that follows at once would repeat it, or land on
// whatever has taken the button's place.

const BUTTONS = "button, .button";
const REST_MILLISECONDS = 700;
const resting = new Map();

/** Keeps a button from being pressed until `work` is done, and for a moment after. It keeps the focus. */
export async function rest(button, work) {
  resting.set(button, (resting.get(button) ?? 0) + 1);
  button.ariaDisabled = "true";
  await Promise.allSettled([work]);
  setTimeout(() => {
    if (resting.get(button) > 1) return void resting.set(button, resting.get(button) - 1);
    resting.delete(button);
    button.ariaDisabled = null;
  }, REST_MILLISECONDS);
}

function ignore(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// The second click of a double click may also land on a dialog, or on a link, that the first one has opened.
let firstClickWasOnButton = true; // That click may have been on the page before this one.
addEventListener("click", (event) => {
  const button = event.target.closest?.(BUTTONS);
  if (event.detail === 1) firstClickWasOnButton = Boolean(button);
  if (resting.has(button) || (event.detail > 1 && (button || firstClickWasOnButton))) ignore(event);
}, { capture: true });

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches?.(BUTTONS)) ignore(event);
}, { capture: true });

// A live update can give the button that has the focus another meaning, and can undo the mark of a resting one.
new MutationObserver((changes) => {
  const focused = document.activeElement;
  const isRedefined = ({ target, attributeName }) => attributeName !== "aria-disabled" && target === focused.form;
  if (focused?.matches(".action button") && changes.some(isRedefined)) rest(focused);
  for (const button of resting.keys()) if (!button.ariaDisabled) button.ariaDisabled = "true";
}).observe(document.body, { subtree: true, attributeFilter: ["data-rpc", "data-request", "aria-disabled"] });
