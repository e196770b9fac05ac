// Server-sent events that outlast outages. A hidden tab lets go of its streams, because a browser
// opens only six connections to a host for all its tabs together.
import { inWorkspace } from "./workspace.js";

const RETRY_MILLISECONDS = 500;

/** Calls `handlers[type](data)` for each event, asking `address()` before each dial. Returns a way to stop. */
export function follow(address, handlers) {
  const stopped = new AbortController();
  let source, timer;

  function hangUp() {
    source?.close();
    clearTimeout(timer);
  }

  function dial() {
    hangUp();
    if (document.hidden) return;
    source = new EventSource(inWorkspace(address()));
    source.addEventListener("error", () => {
      hangUp();
      timer = setTimeout(dial, RETRY_MILLISECONDS);
    });
    for (const [type, handle] of Object.entries(handlers)) {
      source.addEventListener(type, (event) => handle(event.data && JSON.parse(event.data)));
    }
  }

  document.addEventListener("visibilitychange", dial, { signal: stopped.signal });
  dial();
  return () => {
    stopped.abort();
    hangUp();
  };
}
