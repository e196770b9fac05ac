// The dialog in which a record is created or edited. A button with data-form="ADDRESS" fetches it, so it
// opens on the record as it is stored now, and it is thrown away when it closes.
import { on, showDialog, toast } from "./dom.js";
import { Fields, flag } from "./fields.js";
import { NOTATIONS } from "./notations.js";
import { conclude } from "./outcome.js";
import { setAt, StoredRecord } from "./records.js";
import { get } from "./rpc.js";

let opening = false;

async function fetchDialog(address) {
  const response = await get(address).catch(() => {
    throw new Error("Cannot reach Taskyard; try again in a moment.");
  });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok && !response.redirected) return document.adoptNode(page.querySelector("dialog"));
  throw new Error(page.querySelector(".empty p")?.textContent ?? "You are signed out; reload the page.");
}

/** Offers the zones that the browser knows. A new schedule starts in the browser's own. */
function offerZones(form, record) {
  for (const input of form.querySelectorAll("[list=zones]")) {
    // Firefox gives an input no `list` until its form is in the page.
    form.querySelector("#zones").replaceChildren(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));
    if (!record.id) setAt(record, input.dataset.field, Intl.DateTimeFormat().resolvedOptions().timeZone);
  }
}

/** Puts an error beside the fields that it is about. The store's errors start with a field's name. */
function explain(error, fields) {
  const [, field = "", cause] = error.message.match(/^([\w.]+): (.*)/s) ?? [];
  const named = fields.control(field);
  if (named) flag(named, cause[0].toUpperCase() + cause.slice(1));
  for (const { path, theirs } of error.clashes ?? []) {
    const control = fields.control(path);
    const notation = control?.dataset.field === path && NOTATIONS[control.dataset.as];
    if (control) flag(control, `Someone else has changed this to: ${(notation ? notation.show(theirs) : JSON.stringify(theirs)) || "nothing"}`);
  }
  (error.control ?? named)?.focus();
  toast(error.message);
}

function attach(form, overrides) {
  const record = JSON.parse(form.dataset.record);
  offerZones(form, record);
  const [fields, stored] = [new Fields(form, record), new StoredRecord(form.dataset.kind, record)];
  let saving = false;
  // The browser cannot point at a control in a folded section.
  form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), { capture: true });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (saving) return;
    saving = true;
    fields.clearProblems();
    try {
      conclude(form, { ...form.dataset, ...overrides }, await stored.save(fields.read()));
    } catch (error) {
      explain(error, fields);
      saving = false;
    }
  });
}

on("click", "[data-form]", async (button) => {
  if (opening) return;
  opening = true;
  const { form: address, ...overrides } = button.dataset;
  try {
    const dialog = await fetchDialog(address);
    attach(dialog.querySelector("form"), overrides);
    showDialog(dialog);
  } catch (error) {
    toast(error.message);
  } finally {
    opening = false;
  }
});
