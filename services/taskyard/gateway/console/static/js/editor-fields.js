// Moves values between the editor's forms and a workflow in its JSON form.
import { element } from "./dom.js";

const PERSON = "a person"; // no agent's name has a space

const TEXT = { show: (value) => value ?? "", read: (text) => text };
const COUNT = { show: TEXT.show, read: (text) => (text ? Math.trunc(text) : undefined) };
const FIELDS = {
  maxParallel: COUNT,
  maxRetries: COUNT,
  timeout: {
    show: (duration) => (duration ? parseFloat(duration) / 60 : ""),
    read: (minutes) => (minutes ? `${Math.round(minutes * 60)}s` : undefined),
  },
  review: {
    show: (review) => (review?.by === "REVIEWER_PERSON" ? PERSON : (review?.agent ?? "")),
    read(choice, old) {
      if (choice === PERSON) return { ...old, by: "REVIEWER_PERSON", agent: "" };
      return choice ? { ...old, by: "REVIEWER_AGENT", agent: choice } : undefined;
    },
  },
};

export function show(form, record) {
  for (const control of form.querySelectorAll(":is(input, select, textarea)[name]")) {
    if (control.type === "checkbox") control.checked = Boolean(record[control.name]);
    else control.value = (FIELDS[control.name] ?? TEXT).show(record[control.name]);
  }
}

export function read({ type, name, value, checked }, record) {
  record[name] = type === "checkbox" ? checked : (FIELDS[name] ?? TEXT).read(value, record[name]);
}

/** A box for each other node: the way to draw edges without a pointer. */
export function showNeeds(form, node, nodes) {
  const boxes = nodes.filter((other) => other !== node).map(({ id }) => {
    const box = element("input", { type: "checkbox", value: id });
    box.checked = node.needs.includes(id);
    return element("label", { class: "check" }, box, id);
  });
  form.elements.needs.lastElementChild.replaceChildren(...boxes);
  form.elements.needs.hidden = !boxes.length;
}

/** Puts each problem under the control that it is about. */
export function showProblems(form, problems) {
  for (const old of form.querySelectorAll(".problem")) old.remove();
  for (const { field, message } of problems) {
    const name = field.split(".")[0].replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    form.elements[name]?.closest("label, fieldset").append(element("span", { class: "problem" }, message));
  }
}
