// Buttons and forms that call an RPC. Those that edit a stored record are in record-form.js.
//   data-rpc      the method, such as "IssueService/CreateIssue"
//   data-request  its fixed fields, as JSON; the form's controls add theirs, by dotted name
//   data-as       on a control, how to read its text: see READERS
//   data-confirm  a question to ask first
//   data-clears   empty the text box at once, so that the next message can be typed while this one is sent
// outcome.js has the attributes that say what follows.
import { on, toast } from "./dom.js";
import { NOTATIONS } from "./notations.js";
import { conclude } from "./outcome.js";
import { rest } from "./presses.js";
import { agrees } from "./questions.js";
import { change } from "./rpc.js";

const READERS = {
  request: JSON.parse,
  attachments: (text) => ({ attachmentIds: JSON.parse(text).map(({ id }) => id) }),
  list: (text) => [text],
  lines: NOTATIONS.lines.read,
  duration: NOTATIONS.duration.read,
  repository: NOTATIONS.repositories.read,
};

const sending = new WeakSet();
let lastMessage = Promise.resolve();

function merge(old, added) {
  if (Array.isArray(old)) return [...old, ...added];
  if (typeof old !== "object") return added;
  return { ...old, ...Object.fromEntries(Object.entries(added).map(([key, value]) => [key, merge(old[key], value)])) };
}

function requestOf(form) {
  let request = JSON.parse(form.dataset.request ?? "{}");
  for (const control of form.querySelectorAll("[name], [data-as]")) {
    const isUnticked = ["checkbox", "radio"].includes(control.type) && !(control.checked && control.checkVisibility());
    if (!control.value || isUnticked) continue;
    const value = READERS[control.dataset.as]?.(control.value) ?? control.value;
    const path = control.name.split(".").filter(Boolean);
    request = merge(request, path.reduceRight((inner, key) => ({ [key]: inner }), value));
  }
  return request;
}

async function send(form) {
  const [said, request] = [{ ...form.dataset }, requestOf(form)];
  if (!(await agrees(said.rpc, request, said.confirm))) return;
  const answer = await change(said.rpc, request);
  const hasTypedOn = JSON.stringify(request) !== JSON.stringify(requestOf(form));
  if (!hasTypedOn) form.reset();
  conclude(form, said, answer);
}

/** Messages leave in the order that they were written. One that is refused returns to the box. */
function sendMessage(form) {
  const box = form.querySelector("textarea");
  const [said, request, text] = [{ ...form.dataset }, requestOf(form), box.value];
  const attached = form.querySelector("attachment-box");
  const files = attached?.files;
  form.reset();
  lastMessage = lastMessage.then(async () => {
    try {
      conclude(form, said, await change(said.rpc, request));
    } catch (error) {
      box.value = [text, box.value].filter(Boolean).join("\n");
      box.dispatchEvent(new Event("input", { bubbles: true }));
      if (attached) attached.files = [...files, ...attached.files];
      toast(error.message);
    }
  });
}

on("submit", "form[data-rpc]", (form, event) => {
  event.preventDefault();
  if ("clears" in form.dataset) return sendMessage(form);
  if (sending.has(form)) return;
  sending.add(form);
  const sent = send(form).catch((error) => toast(error.message)).finally(() => sending.delete(form));
  if (form.matches(".action") && event.submitter) rest(event.submitter, sent);
});

// What was typed into a dialog and then abandoned must not return with its next opening.
on("click", "[data-opens]", (button) => {
  const dialog = document.getElementById(button.dataset.opens);
  for (const form of dialog.querySelectorAll("form")) form.reset();
  dialog.showModal();
});
on("click", "[data-closes]", (button) => button.closest("dialog").close());
