// Keeps the page true to its address. It watches first and reads afterwards, at every connection, so no
// outage can leave it behind.
import { on } from "./dom.js";
import { morph } from "./morph.js";
import { goToStart, leavePlace, returnToPlace } from "./places.js";
import { isAiming, mindingThePointer } from "./pointer.js";
import { get } from "./rpc.js";
import { follow } from "./stream.js";

// Some things, such as why a task waits, change without an event.
const POLL_MILLISECONDS = 15_000;
const RETRY_MILLISECONDS = 1000;
const AIM_CHECK_MILLISECONDS = 50;

const app = document.getElementById("app");
const root = document.documentElement;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const addressOf = (url) => url.pathname + url.search;

let stale = false;
let reading = false;
let asked = false; // whether the user waits for the next read, which then does not wait for the pointer
let arrive = null; // what to do once the page shows a new address
let shown = { address: addressOf(location), html: null };
let watching = null;

/** Shows at once what the user has just done. */
export function refresh() {
  asked = true;
  return update();
}

async function update() {
  stale = true;
  if (reading) return;
  reading = true;
  while (stale) {
    stale = false;
    const began = performance.now();
    if (await read()) {
      if (stale && !asked) await pause((performance.now() - began) / 2); // a busy workspace must not hog the gateway
    } else {
      stale = true;
      await pause(RETRY_MILLISECONDS);
    }
    if (root.dataset.held) await waitForPointer();
  }
  reading = false;
}

/** Fetches the page and shows it. Returns false if the gateway could not give it. */
async function read() {
  const [address, wasAsked] = [addressOf(location), asked];
  asked = false;
  // A page that must not change under its reader says what it shows; see changes.py.
  const headers = { "taskyard-shown": document.querySelector("[data-shown]")?.dataset.shown ?? "" };
  const response = await get(address, { headers }).catch(() => null);
  const html = response && response.status < 500 && (await response.text().catch(() => null));
  if (!html) {
    asked ||= wasAsked;
    return false;
  }
  if (response.redirected) location.assign(response.url);
  else if (address !== addressOf(location)) return true;
  else if (wasAsked) show(address, html);
  else if (!isAiming()) mindingThePointer(() => show(address, html));
  else if (html !== shown.html) root.dataset.held = "pointer";
  return true;
}

async function waitForPointer() {
  while (isAiming() && !asked) await pause(AIM_CHECK_MILLISECONDS);
  delete root.dataset.held;
  stale = true;
}

function show(address, html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const fresh = page.getElementById("app");
  // Under an open dialog the page stands still, so that a verdict covers the commit that the user saw.
  if (!fresh || document.querySelector("dialog[open]")) return;
  document.title = page.title;
  morph(app, fresh);
  shown = { address, html };
  arrive?.();
  arrive = null;
  watch();
}

function watch() {
  const query = app.dataset.watch;
  if (query === watching?.query) return;
  watching?.stop();
  const connected = (state) => () => {
    root.dataset.connection = state;
    update();
  };
  const handlers = { ready: connected("live"), error: connected("lost"), message: update };
  watching = query ? { query, stop: follow(() => `/api/events?${query}`, handlers) } : null;
}

/**
 * Goes to an address; without a reload if only its query differs. It then calls `then` once the page has
 * changed. With `replace`, the history gets no new entry.
 */
export function visit(address, { replace = false, then = null } = {}) {
  const url = new URL(address, location.href);
  if (url.pathname !== location.pathname) return location.assign(url);
  if (replace || addressOf(url) === addressOf(location)) history.replaceState(history.state, "", url);
  else history.pushState(null, "", url);
  leavePlace();
  arrive = then;
  refresh();
}

on("click", "a[href^='?']", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // Another page of a list opens at its start. Any other link opens something in place.
  const list = link.closest(".pager")?.closest("[data-list], #content");
  visit(link.href, { then: list && (() => goToStart(list)) });
});

addEventListener("popstate", () => {
  leavePlace();
  if (addressOf(location) === shown.address) return returnToPlace();
  document.querySelector("dialog[open]")?.close();
  arrive = () => {
    document.querySelector("form[data-filters]")?.reset();
    returnToPlace();
  };
  refresh();
});

document.addEventListener("close", refresh, { capture: true });
setInterval(() => watching && !document.hidden && update(), POLL_MILLISECONDS);
returnToPlace();
watch();
