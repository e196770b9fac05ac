// A form with data-filters puts its values in the address as they change, so that Back undoes a filter.
import { debounce, on } from "./dom.js";
import { visit } from "./live.js";
import { goToStart } from "./places.js";

// The keystrokes of one search share one entry of the history. This is the address that the last one led to.
let searched = null;

function apply(form, isTyping) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const then = () => goToStart(document.getElementById("content"));
  visit(`${location.pathname}${query.size ? "?" : ""}${query}`, { replace: isTyping && searched === location.href, then });
  searched = isTyping ? location.href : null;
}

const applySoon = debounce(120, (form) => apply(form, true));

on("input", "form[data-filters]", (form, { target }) => (target.type === "search" ? applySoon(form) : apply(form, false)));
on("submit", "form[data-filters]", (form, event) => {
  event.preventDefault();
  apply(form, false);
});
