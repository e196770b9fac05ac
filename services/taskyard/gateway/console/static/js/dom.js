// Builds elements. Strings become text nodes, so nothing here can turn text into markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Handles an event on whatever matches `selector`, now or after the page has changed. */
export function on(type, selector, handle, root = document) {
  root.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

export function debounce(milliseconds, act) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds, ...values);
  };
}

/** Shows a dialog that is not part of the page, and removes it when it closes. */
export function showDialog(dialog) {
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

const toastBox = document.getElementById("toast");
const hideToast = debounce(7000, () => toastBox.hidePopover());

export function toast(text) {
  // A screen reader ignores everything outside an open dialog.
  const place = document.querySelector("dialog[open]") ?? document.body;
  if (toastBox.parentNode !== place) place.append(toastBox);
  toastBox.showPopover();
  toastBox.textContent = text;
  hideToast();
}
