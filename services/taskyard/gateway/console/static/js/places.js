// Remembers, for each entry of the tab's history, how far the page was scrolled and which item had the focus.
// Browsers do this only for the window, which the console never scrolls.

let entry = currentEntry();

function currentEntry() {
  if (!history.state?.entry) history.replaceState({ entry: `${Date.now()} ${Math.random()}` }, "");
  return `place ${history.state.entry}`;
}

/** Stores the place of the entry that the page still shows, and moves on to the one that is now current. */
export function leavePlace() {
  const scrolled = [...document.querySelectorAll("main [id]")].filter((box) => box.scrollTop || box.scrollLeft);
  const scrolls = scrolled.map((box) => [box.id, box.scrollLeft, box.scrollTop]);
  const item = document.activeElement?.matches("[data-item]") && document.activeElement.closest("[id]").id;
  sessionStorage.setItem(entry, JSON.stringify({ scrolls, item }));
  entry = currentEntry();
}

/** Puts the page back as the current entry was left, if it has been seen before. */
export function returnToPlace() {
  const place = JSON.parse(sessionStorage.getItem(entry));
  if (!place) return;
  document.getElementById("content")?.scrollTo(0, 0);
  for (const [id, left, top] of place.scrolls) document.getElementById(id)?.scrollTo(left, top);
  const row = place.item && document.getElementById(place.item);
  if (row) (row.querySelector("[data-item]") ?? row).focus({ preventScroll: true });
}

/** Shows the start of a list whose content has been replaced. `list` is the part of the page that holds it. */
export function goToStart(list) {
  list.scrollTo(0, 0);
  list.scrollIntoView({ block: "start" });
}

addEventListener("pagehide", leavePlace);
