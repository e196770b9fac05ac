// What follows a form's successful call. Its attributes say what; in each, {issue.number} stands for that
// field of the answer, and {origin} for the console's own address.
//   data-done     words for a toast
//   data-then     where to go
//   data-reveals  secrets to show once, as JSON: {heading, note, values: {label: text}}
// The form also fires a `sent` event, whose detail is the answer.
import { element, showDialog, toast } from "./dom.js";
import { refresh, visit } from "./live.js";
import { valueAt } from "./records.js";

const filled = (text, answer, escape = String) =>
  text.replace(/\{([\w.]+)\}/g, (_, path) => (path === "origin" ? location.origin : escape(valueAt(answer, path))));

function reveal({ heading, note, values }, answer) {
  const line = ([label, text]) =>
    element("div", { class: "secret" },
      element("label", {}, label, element("input", { readonly: "", value: filled(text, answer) })),
      element("button", { "data-copies": filled(text, answer), "aria-label": `Copy: ${label}` }, "Copy"));
  const done = element("div", { class: "cluster end" }, element("button", { class: "primary", "data-closes": "" }, "Done"));
  const parts = [element("h2", {}, heading), element("p", { class: "muted" }, note), ...Object.entries(values).map(line), done];
  showDialog(element("dialog", { "aria-label": heading }, element("div", { class: "stack" }, ...parts)));
}

/** `said` is the form's dataset as it was at the click: a live update may have changed the form since. */
export function conclude(form, said, answer) {
  form.dispatchEvent(new CustomEvent("sent", { bubbles: true, detail: answer }));
  form.closest("dialog")?.close();
  const words = [said.done && filled(said.done, answer), ...(answer.warnings ?? [])].filter(Boolean);
  if (words.length) toast(words.join(" "));
  if (said.reveals) reveal(JSON.parse(said.reveals), answer);
  if (said.then) visit(filled(said.then, answer, encodeURIComponent));
  else refresh();
}
