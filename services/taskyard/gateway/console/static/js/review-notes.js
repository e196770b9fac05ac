// Comments on the lines of a diff. This browser keeps them until they go to the agent, all in one request.
//   <diff-view data-notes="KEY">  its line numbers open a box for a comment
//   <note-list>                   lists them in the form that sends them; <note-count> counts them
import { element, on } from "./dom.js";

const QUOTED_CHARACTERS = 300;
const LINE_BUTTON = ".diff button[data-side]";

const owner = () => document.querySelector("diff-view")?.dataset.notes;
const storageKey = () => `taskyard-notes-${owner()}`;
const stored = () => (owner() ? JSON.parse(localStorage.getItem(storageKey()) ?? "[]") : []);
const isSameLine = (a, b) => ["path", "side", "line", "code"].every((field) => a[field] === b[field]);
const placeOf = (note) => `${note.side === "old" ? "removed line" : "line"} ${note.line}`;
const boxes = new WeakMap(); // For each box's row, the line that it is about.

function store(notes) {
  if (notes.length) localStorage.setItem(storageKey(), JSON.stringify(notes));
  else localStorage.removeItem(storageKey());
  drawSummaries();
}

/** Sets the comment on a line. One without text is dropped. */
function keep(line, text) {
  const others = stored().filter((note) => !isSameLine(note, line));
  const notes = text.trim() ? [...others, { ...line, text }] : others;
  store(notes.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line));
}

function remove(line) {
  keep(line, "");
  for (const row of document.querySelectorAll("tr.note")) if (isSameLine(boxes.get(row), line)) row.remove();
}

function lineOf(button) {
  let cell = button.closest("td");
  while (!cell.matches(".code")) cell = cell.nextElementSibling;
  const code = [...cell.childNodes].filter((node) => !node.matches?.(".ending")).map((node) => node.textContent).join("");
  return { path: button.closest(".diff").dataset.path, side: button.dataset.side, line: Number(button.textContent), code: code.slice(0, QUOTED_CHARACTERS) };
}

/** The text field under a line, which is made if it is not there. */
function boxFor(button) {
  const line = lineOf(button);
  const above = button.closest("tr");
  const found = [...above.parentNode.querySelectorAll("tr.note")].find((row) => isSameLine(boxes.get(row), line));
  if (found) return found.querySelector("textarea");
  const text = stored().find((note) => isSameLine(note, line))?.text ?? "";
  const field = element("textarea", { rows: 2, "aria-label": `Your comment on ${placeOf(line)}`, placeholder: "What should change here?" }, text);
  const drop = element("button", { type: "button", class: "quiet" }, "Remove");
  const footer = element("div", { class: "cluster" }, element("span", { class: "faint grow" }, "Kept here until you send your review."), drop);
  const columns = above.closest("table").querySelectorAll("col").length;
  const row = element("tr", { class: "note" }, element("td", { colspan: columns }, element("div", {}, field, footer)));
  const leave = () => (field.value.trim() || row.remove(), button.focus());
  field.oninput = () => keep(line, field.value);
  field.onkeydown = (event) => {
    if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    leave();
  };
  drop.onclick = () => (remove(line), button.focus());
  boxes.set(row, line);
  above.after(row);
  return field;
}

/** Markdown code, between more backticks than the text has in a row. */
function quoted(text, least, gap) {
  const fence = "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)));
  return fence + gap + text + gap + fence;
}

const asMarkdown = (note) => `${quoted(note.path, 1, note.path.includes("`") ? " " : "")}, ${placeOf(note)}:\n${quoted(note.code, 3, "\n")}\n${note.text.trim()}`;

function drawSummaries() {
  const notes = stored();
  for (const count of document.querySelectorAll("note-count")) count.textContent = notes.length || "";
  for (const list of document.querySelectorAll("note-list")) {
    list.closest("form").querySelector("[data-summary]").required = !notes.length;
    list.replaceChildren(...notes.map((note) => {
      const drop = element("button", { type: "button", class: "quiet", "aria-label": `Remove the comment on ${note.path}, ${placeOf(note)}` }, "Remove");
      drop.onclick = () => remove(note);
      const heading = element("div", { class: "cluster" }, element("strong", { class: "grow" }, `${note.path}, ${placeOf(note)}`), drop);
      return element("div", {}, heading, element("pre", {}, note.code), element("p", {}, note.text));
    }));
  }
}

on("lines", ".diff", (file) => {
  // Tab stops at one line of each file, and the arrow keys reach the others.
  file.querySelector(LINE_BUTTON)?.setAttribute("tabindex", 0);
  for (const note of stored().filter((each) => each.path === file.dataset.path)) {
    const numbered = [...file.querySelectorAll(LINE_BUTTON)].filter((button) => button.textContent === String(note.line));
    for (const button of numbered) if (isSameLine(note, lineOf(button))) boxFor(button);
  }
});

on("click", LINE_BUTTON, (button) => owner() && boxFor(button).focus());

on("keydown", LINE_BUTTON, (button, event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const buttons = step ? [...button.closest("table").querySelectorAll(LINE_BUTTON)] : [];
  const next = buttons[buttons.indexOf(button) + step];
  if (!next) return;
  event.preventDefault();
  [button.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
});

on("click", "[data-opens=send-back]", drawSummaries);

// This runs before actions.js reads the form.
document.addEventListener("submit", (event) => {
  const form = event.target;
  const feedback = form.querySelector("[data-feedback]");
  if (feedback) {
    feedback.value = [form.querySelector("[data-summary]").value.trim(), ...stored().map(asMarkdown)].filter(Boolean).join("\n\n");
  } else if (form.closest(".verdict") && stored().length && !confirm("Your comments on lines have not been sent. Approve without them?")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });

on("sent", "form:has([data-feedback]), .verdict form", () => stored().forEach(remove));

customElements.define("note-count", class extends HTMLElement {
  connectedCallback() {
    queueMicrotask(drawSummaries); // The diff, which says whose comments these are, comes later in the page.
  }
});
