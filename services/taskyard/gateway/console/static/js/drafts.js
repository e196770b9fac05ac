// Keeps what was typed into a form with data-draft="KEY" while the tab visits other pages.
// A link with data-discards inside the form throws the draft away.
import { on } from "./dom.js";

const forms = () => document.querySelectorAll("form[data-draft]");
const keyOf = (form) => `draft ${document.getElementById("app").dataset.user} ${form.dataset.draft}`;
const nameOf = (control) => (control.name || control.dataset.as) + (control.type === "checkbox" ? ` ${control.value}` : "");
const controlsOf = (form) => [...form.querySelectorAll("input:not([type=file], [type=hidden]), textarea, select")];
const propertyOf = (control) => (control.type === "checkbox" ? "checked" : "value");

function isChanged(control) {
  if (control.type === "checkbox") return control.checked !== control.defaultChecked;
  if (!control.options) return control.value !== control.defaultValue;
  return control.value !== (control.querySelector("[selected]") ?? control.options[0])?.value;
}

function save(form) {
  const changes = controlsOf(form).filter(isChanged).map((control) => [nameOf(control), control[propertyOf(control)]]);
  if (changes.length) sessionStorage.setItem(keyOf(form), JSON.stringify(changes));
  else sessionStorage.removeItem(keyOf(form));
}

function restore(form) {
  const changes = new Map(JSON.parse(sessionStorage.getItem(keyOf(form))));
  for (const control of controlsOf(form)) {
    if (changes.has(nameOf(control))) control[propertyOf(control)] = changes.get(nameOf(control));
  }
}

on("click", "[data-discards]", (link) => link.closest("form").reset());
addEventListener("pagehide", () => forms().forEach(save));
forms().forEach(restore);
