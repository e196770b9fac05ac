// <task-transcript data-task="ID">: opens at the end of a task's log, however long, and follows it.
import { element, toast } from "./dom.js";
import { LogView } from "./log-view.js";
import { rpc } from "./rpc.js";
import { follow } from "./stream.js";

const PAGE_ENTRIES = 300;
const MOST_FOLLOWED_ENTRIES = 5000;
const RETRY_MILLISECONDS = 1000;

class Transcript extends HTMLElement {
  #scroller = element("div", { class: "scroller", tabindex: 0, role: "log", "aria-label": "Transcript" });
  #earlier = element("button", { class: "quiet" }, "Show earlier");
  #earlierToken = "";
  #opening = 0;
  #stop = () => {};

  connectedCallback() {
    this.#earlier.onclick = () => this.#showEarlier().catch((error) => toast(error.message));
    this.replaceChildren(this.#scroller);
    this.#open();
  }

  disconnectedCallback() {
    this.#stop();
  }

  #page(pageToken = "") {
    return rpc("LogService/ListTaskLog", { task: this.dataset.task, fromEnd: true, pageSize: PAGE_ENTRIES, pageToken });
  }

  #draw({ entries, nextPageToken }) {
    const view = new LogView();
    for (const entry of entries) view.add(entry);
    this.#earlierToken = nextPageToken;
    this.#earlier.hidden = !nextPageToken;
    return view;
  }

  async #open() {
    this.#stop();
    const opening = ++this.#opening;
    const page = await this.#page().catch(() => null);
    if (!this.isConnected || opening !== this.#opening) return;
    if (!page) return void setTimeout(() => this.#open(), RETRY_MILLISECONDS);
    const view = this.#draw(page);
    // The scroller runs in reverse, so it stays at its end until the reader scrolls up.
    this.#scroller.replaceChildren(element("div", {}, this.#earlier, view.rows));
    this.#follow(view, page.entries.at(-1)?.cursor ?? "");
  }

  #follow(view, cursor) {
    let followed = 0;
    this.#stop = follow(() => `/api/tasks/${this.dataset.task}/log?${new URLSearchParams({ cursor })}`, {
      message: (entry) => {
        cursor = entry.cursor;
        view.add({ ...entry, toolName: entry.tool_name, toolCallId: entry.tool_call_id, isError: entry.is_error });
        // A flood would slow the page down: start again from the end, unless the reader is elsewhere.
        if (++followed % MOST_FOLLOWED_ENTRIES === 0 && this.#scroller.scrollTop > -20) this.#open();
      },
      end: () => this.#stop(),
    });
  }

  async #showEarlier() {
    const token = this.#earlierToken;
    const page = await this.#page(token);
    if (token === this.#earlierToken) this.#earlier.after(this.#draw(page).rows);
  }
}

customElements.define("task-transcript", Transcript);
