// Keyboard shortcuts. Elements claim theirs with data-key, and with data-go for those that follow G.

let afterG = false;

function move(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const place = items.indexOf(document.activeElement);
  items[place < 0 ? 0 : place + by]?.focus();
}

const ACTIONS = {
  j: () => move(1),
  k: () => move(-1),
  g: () => (afterG = true),
  "/": () => document.querySelector("[type=search], #composer textarea")?.focus(),
};

function inField(field, event) {
  const sends = event.ctrlKey || event.metaKey || ("enterSends" in field.dataset && !event.shiftKey);
  if (event.key === "Enter" && sends) {
    event.preventDefault();
    field.form?.requestSubmit();
  } else if (event.key === "Escape" && !field.closest("dialog")) {
    field.blur();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing) return;
  if (event.target.matches("input, textarea, select")) return inField(event.target, event);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const claimant = document.querySelector(`[data-${afterG ? "go" : "key"}="${CSS.escape(event.key)}"]`);
  const act = claimant ? () => claimant.click() : ACTIONS[event.key];
  afterG = false;
  if (act) {
    event.preventDefault();
    act();
  }
});
