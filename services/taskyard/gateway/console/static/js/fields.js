// The controls of a record's form, as templates/parts/fields.html draws them. Each has these attributes:
//   data-field     the dotted path of its value in the record
//   data-as        one of NOTATIONS, or of the kinds of control below
//   data-default   in a choice, what an unset value means
//   data-excludes  the field that a choice here empties
// Only a control that the user has changed is ever read, so no other value can be altered by being shown.
import { element, on } from "./dom.js";
import { NOTATIONS } from "./notations.js";
import { same, setAt, valueAt } from "./records.js";

const MOST_ROWS = 14;
let lastId = 0;

function fit(box) {
  box.dataset.rows ??= box.rows;
  box.rows = Math.max(box.dataset.rows, Math.min(MOST_ROWS, box.value.split("\n").length));
}

/** Each kind of control shows a value and gives `state`, which changes when the user does anything, and `read`. */
const KINDS = {
  flag(box, value) {
    box.checked = Boolean(value);
    return { state: () => box.checked, read: () => box.checked };
  },
  choice(select, value) {
    const chosen = !value || String(value).endsWith("_UNSPECIFIED") ? (select.dataset.default ?? "") : value;
    // What the record names may be gone, and must not turn into the first of the others.
    if (![...select.options].some((option) => option.value === chosen)) select.append(new Option(chosen, chosen));
    select.value = chosen;
    return { state: () => select.value, read: () => select.value || undefined };
  },
  ticks(group, items = []) {
    const names = new Set([...JSON.parse(group.dataset.choices), ...items]);
    const boxes = [...names].map((name) => Object.assign(element("input", { type: "checkbox", value: name }), { checked: items.includes(name) }));
    group.querySelector(".ticks").replaceChildren(...boxes.map((box) => element("label", { class: "check" }, box, box.value)));
    const state = () => boxes.filter((box) => box.checked).map((box) => box.value);
    return { state, read: () => [...new Set([...items.filter((item) => state().includes(item)), ...state()])] };
  },
  rows(group, items = []) {
    const [list, template, adder] = ["ol", "template", "button"].map((tag) => group.querySelector(`:scope > ${tag}`));
    const rows = new Map();
    function add(item) {
      const row = list.appendChild(template.content.firstElementChild.cloneNode(true));
      row.querySelector(":scope > button").onclick = () => (rows.delete(row), row.remove(), adder.focus());
      // Bytes that are not text stay as they are.
      if (item.data) Object.assign(row.querySelector("[data-field=text]"), { disabled: true, placeholder: "Binary" });
      rows.set(row, new Fields(row, item));
      return row;
    }
    items.forEach(add);
    adder.onclick = () => add({}).querySelector("[data-field]").focus();
    const read = () => [...rows.values()].map((fields) => fields.read());
    return { state: read, read };
  },
};

function written(box, value) {
  const notation = NOTATIONS[box.dataset.as];
  box.value = notation.show(value);
  if (box.rows) fit(box);
  return { state: () => box.value, read: () => notation.read(box.value, value) };
}

/** An input would drop the line breaks of a value that has some, so a text box takes its place. */
function ableToHold(control, value) {
  if (control.tagName !== "INPUT" || !/[\r\n]/.test(NOTATIONS[control.dataset.as]?.show(value) ?? "")) return control;
  const box = element("textarea", Object.fromEntries([...control.attributes].map(({ name, value }) => [name, value])));
  box.dataset.as = "text";
  control.replaceWith(box);
  return box;
}

/** Ties the hint and the problem under a control to it, for screen readers. */
function describe(control) {
  const notes = [...control.closest(".field").querySelectorAll(":scope > :is(.hint, .problem)")];
  for (const note of notes) note.id ||= `note-${++lastId}`;
  control.setAttribute("aria-describedby", notes.map(({ id }) => id).join(" "));
}

/** Says what is wrong under a control; nothing, if the message is empty. */
export function flag(control, message) {
  control.closest(".field").querySelector(":scope > .problem").textContent = message;
  control.ariaInvalid = message ? "true" : null;
  if (message) control.closest("details")?.setAttribute("open", "");
}

/** The controls inside `root`, showing `record`. */
export class Fields {
  #record;
  #controls;

  constructor(root, record) {
    this.#record = record;
    const isOwn = (control) => !root.contains(control.parentElement.closest("[data-as=rows]"));
    this.#controls = [...root.querySelectorAll("[data-field]")].filter(isOwn).map((found) => {
      const path = found.dataset.field;
      const control = ableToHold(found, valueAt(record, path));
      const { state, read } = (KINDS[control.dataset.as] ?? written)(control, valueAt(record, path));
      describe(control);
      flag(control, "");
      return { path, control, state, read, shown: state() };
    });
  }

  /** A copy of the record with the user's changes. If a control cannot be read, it says why and this throws. */
  read() {
    const edited = structuredClone(this.#record);
    for (const { path, control, state, read, shown } of this.#controls) {
      try {
        if (!same(state(), shown)) setAt(edited, path, read());
      } catch (error) {
        if (!error.control) flag(control, error.message);
        throw Object.assign(error, { control: error.control ?? control });
      }
    }
    return edited;
  }

  /** The control of a field, or of the first part of it, whose path is in either spelling. */
  control(field) {
    const wanted = field.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    const matches = ({ path }) => `${path}.`.startsWith(`${wanted}.`) || wanted.startsWith(`${path}.`);
    return this.#controls.find(matches)?.control;
  }

  clearProblems() {
    for (const { control } of this.#controls) flag(control, "");
  }
}

on("input", "[data-field]", (control) => {
  flag(control, "");
  if (control.rows) fit(control);
  const excluded = control.value && control.form?.querySelector(`[data-field="${control.dataset.excludes}"]`);
  if (excluded) excluded.value = "";
});
