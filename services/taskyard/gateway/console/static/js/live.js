// Keeps the page true. It watches first and reads afterwards, at every connection, so no outage can
// leave it behind.
import { debounce, on } from "./dom.js";
import { morph } from "./morph.js";
import { get } from "./rpc.js";
import { follow } from "./stream.js";

// Some things, such as why a task waits, change without an event.
const POLL_MILLISECONDS = 15_000;
const RETRY_MILLISECONDS = 1000;

const app = document.getElementById("app");
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let stale = false;
let reading = false;
let watching = null;

export async function refresh() {
  stale = true;
  if (reading) return;
  reading = true;
  while (stale) {
    stale = false;
    const began = performance.now();
    if (await read()) {
      if (stale) await pause((performance.now() - began) / 2); // a busy workspace must not hog the gateway
    } else {
      stale = true;
      await pause(RETRY_MILLISECONDS);
    }
  }
  reading = false;
}

async function read() {
  const address = location.href;
  // A page that must not change under its reader says what it shows; see changes.py.
  const headers = { "taskyard-shown": document.querySelector("[data-shown]")?.dataset.shown ?? "" };
  const response = await get(address, { headers }).catch(() => null);
  const html = response && response.status < 500 && (await response.text().catch(() => null));
  if (!html) return false;
  if (response.redirected) location.assign(response.url);
  else if (address === location.href) show(new DOMParser().parseFromString(html, "text/html"));
  return true;
}

function show(page) {
  const fresh = page.getElementById("app");
  // Under an open dialog the page stands still, so that a verdict covers the commit that the user saw.
  if (!fresh || document.querySelector("dialog[open]")) return;
  document.title = page.title;
  morph(app, fresh);
  watch();
}

function watch() {
  const query = app.dataset.watch;
  if (query === watching?.query) return;
  watching?.stop();
  const connected = (state) => () => {
    document.documentElement.dataset.connection = state;
    refresh();
  };
  const handlers = { ready: connected("live"), error: connected("lost"), message: refresh };
  watching = query ? { query, stop: follow(() => `/api/events?${query}`, handlers) } : null;
}

/** Goes to an address; without a reload if only its query differs. */
export function visit(address) {
  const url = new URL(address, location.href);
  if (url.pathname !== location.pathname) return location.assign(url);
  history.replaceState(null, "", url);
  refresh();
}

on("click", "a[href^='?']", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.href);
});

const filter = (form) => visit(`?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`);
on("input", "form[data-filters]", debounce(120, filter));

document.addEventListener("close", refresh, { capture: true });
setInterval(() => watching && !document.hidden && refresh(), POLL_MILLISECONDS);
watch();
