// Forms that call an RPC.
//   data-rpc      the method, such as "IssueService/CreateIssue"
//   data-request  its fixed fields, as JSON; the form's controls add theirs, by dotted name
//   data-as       on a control, how to read its text: see READERS
//   data-confirm  a question to ask first
//   data-then     where to go afterwards; {issue.number} stands for that field of the answer
import { on, toast } from "./dom.js";
import { refresh, visit } from "./live.js";
import { rpc } from "./rpc.js";

const READERS = {
  request: JSON.parse,
  list: (text) => [text],
  lines: (text) => text.split("\n").filter(Boolean),
  repository: (text) => [/[/:]/.test(text) ? { url: text.trim() } : { name: text.trim() }],
};

// Sending the same thing again after a failure reuses its request ID, so it cannot happen twice.
const requestIds = new Map();
const sending = new WeakSet();

function merge(old, added) {
  if (Array.isArray(old)) return [...old, ...added];
  if (typeof old !== "object") return added;
  return { ...old, ...Object.fromEntries(Object.entries(added).map(([key, value]) => [key, merge(old[key], value)])) };
}

function requestOf(form) {
  let request = JSON.parse(form.dataset.request ?? "{}");
  for (const control of form.querySelectorAll("[name], [data-as]")) {
    if (!control.value || (control.type === "checkbox" && !control.checked)) continue;
    const value = READERS[control.dataset.as]?.(control.value) ?? control.value;
    const path = control.name.split(".").filter(Boolean);
    request = merge(request, path.reduceRight((inner, key) => ({ [key]: inner }), value));
  }
  return request;
}

async function send(form) {
  const { rpc: method, then } = form.dataset;
  const request = requestOf(form);
  const key = method + JSON.stringify(request);
  if (!requestIds.has(key)) requestIds.set(key, crypto.getRandomValues(new BigUint64Array(2)).join("-"));
  const answer = await rpc(method, { ...request, requestId: requestIds.get(key) });
  requestIds.delete(key);

  if (key === method + JSON.stringify(requestOf(form))) form.reset(); // unless the user has typed on
  form.closest("dialog")?.close();
  if (answer.warnings?.length) toast(answer.warnings.join(" "));
  if (then) visit(then.replace(/\{(\w+)\.(\w+)\}/, (_, record, field) => encodeURIComponent(answer[record][field])));
  else refresh();
}

on("submit", "form[data-rpc]", async (form, event) => {
  event.preventDefault();
  if (sending.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  sending.add(form);
  try {
    await send(form);
  } catch (error) {
    toast(error.message);
  } finally {
    sending.delete(form);
  }
});

on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("click", "[data-closes]", (button) => button.closest("dialog").close());
