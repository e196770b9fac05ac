// <diff-view data-lines="ADDRESS">: fetches the lines of its open files, those in sight first, and switches
// between one column and two. <file-tree>: leads to those files, and filters them.
import { element, on } from "./dom.js";
import "./review-notes.js"; // It must be listening by the time that a file announces its lines.
import { get } from "./rpc.js";

const LINES_PER_FETCH = 1200;
const FILES_PER_FETCH = 40;
const LINE_PIXELS = 20;
const YEAR_SECONDS = 365 * 86400;

const linesOf = (file) => file.querySelector(".lines");
const isWanted = (file) => file.open && linesOf(file).getAttribute("aria-busy") === "true";

class DiffView extends HTMLElement {
  #fetching = false;
  #layout = "unified";
  #started = false;

  connectedCallback() {
    if (this.#started) return;
    this.#started = true;
    this.#layout = this.querySelector("[data-layout][aria-pressed=true]")?.dataset.layout ?? this.#layout;
    // Room is kept for the lines that have yet to come, so that a jump to a later file lands near it.
    for (const file of this.#files().filter(isWanted)) linesOf(file).style.minHeight = `${file.dataset.size * LINE_PIXELS}px`;
    this.addEventListener("toggle", (event) => event.target.matches(".diff") && isWanted(event.target) && this.#fill(), { capture: true });
    on("click", "[data-layout]", (button) => this.#lay(button.dataset.layout), this);
    on("click", "[data-fetches-again]", (button) => this.#fetchAgain([button.closest(".diff")]), this);
    for (const file of this.#files()) this.#announce(file);
    requestAnimationFrame(() => setTimeout(() => this.#fill())); // The first screen is drawn before more is asked for.
  }

  #files() {
    return [...this.querySelectorAll(".diff")];
  }

  #announce(file) {
    file.dispatchEvent(new Event("lines", { bubbles: true }));
  }

  #lay(layout) {
    if (layout === this.#layout) return;
    this.#layout = layout;
    document.cookie = `taskyard-diff=${layout}; path=/; max-age=${YEAR_SECONDS}; samesite=lax`;
    for (const button of this.querySelectorAll("[data-layout]")) button.setAttribute("aria-pressed", button.dataset.layout === layout);
    this.#fetchAgain(this.#files());
  }

  #fetchAgain(files) {
    for (const file of files) linesOf(file).setAttribute("aria-busy", "true");
    this.#fill();
  }

  /** The next files to fetch: from the first that is not above the window, and then from the top. */
  #batch() {
    const wanted = this.#files().filter(isWanted);
    const first = Math.max(0, wanted.findIndex((file) => file.getBoundingClientRect().bottom > 0));
    let room = LINES_PER_FETCH;
    return wanted.slice(first, first + FILES_PER_FETCH).filter((file, place) => (room -= file.dataset.size) > 0 || !place);
  }

  async #fill() {
    if (this.#fetching) return;
    this.#fetching = true;
    for (let files; this.isConnected && (files = this.#batch()).length; ) {
      const layout = this.#layout;
      const found = await this.#fetch(files, layout);
      if (layout === this.#layout) for (const file of files) this.#show(file, found(file));
    }
    this.#fetching = false;
  }

  /** Gives a function from each of the files to the nodes that show its lines, or that say why they are missing. */
  async #fetch(files, layout) {
    const query = new URLSearchParams({ layout, files: files.map((file) => file.dataset.index) });
    const response = await get(`${this.dataset.lines}&${query}`).catch(() => null);
    const html = response?.ok && !response.redirected && (await response.text().catch(() => ""));
    const answer = new DOMParser().parseFromString(html || "", "text/html");
    const why = response?.status === 400 ? "This version is no longer stored. " : "These lines could not be fetched. ";
    const failure = () => [element("p", {}, why, element("button", { class: "link", "data-fetches-again": "" }, "Try again"))];
    return (file) => answer.querySelector(`[data-index="${file.dataset.index}"]`)?.childNodes ?? failure();
  }

  #show(file, nodes) {
    const lines = linesOf(file);
    lines.replaceChildren(...nodes);
    lines.removeAttribute("aria-busy");
    lines.style.minHeight = "";
    this.#announce(file);
  }
}

class FileTree extends HTMLElement {
  connectedCallback() {
    // On a phone the tree stands above the diff, and would push it out of sight.
    if (matchMedia("(width < 1000px)").matches) this.querySelector("details")?.removeAttribute("open");
    this.oninput = (event) => this.#filter(event.target.value.trim().toLowerCase());
  }

  #filter(words) {
    for (const item of this.querySelectorAll("li[data-path]")) item.hidden = !item.dataset.path.toLowerCase().includes(words);
    for (const folder of this.querySelectorAll("li:not([data-path])")) folder.hidden = !folder.querySelector("li[data-path]:not([hidden])");
  }
}

on("click", "file-tree a", (link, event) => {
  event.preventDefault();
  const file = document.getElementById(link.hash.slice(1));
  file.open = true;
  file.scrollIntoView();
  file.querySelector("summary").focus({ preventScroll: true });
});

// A page that is loaded anew shows the newest work. Comments on lines are stored, and so come back.
on("click", "[data-shows-newer]", () => location.reload());

customElements.define("diff-view", DiffView);
customElements.define("file-tree", FileTree);
