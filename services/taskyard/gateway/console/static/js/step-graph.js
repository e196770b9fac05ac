// <step-graph data-steps="JSON" data-open="NODE">: an issue's steps, each a link that opens it. A node with an
// `address` and a `name` stands for something else, such as an issue.
import { element } from "./dom.js";
import { drawGraph, nodeFace } from "./graph.js";

class StepGraph extends HTMLElement {
  static observedAttributes = ["data-steps", "data-open"];
  #board = element("div", { class: "graph" });

  attributeChangedCallback(changed) {
    if (!this.contains(this.#board)) this.append(this.#board);
    drawGraph(this.#board, JSON.parse(this.dataset.steps), ({ id, tone, caption, needs, address, name = id }) => {
      const href = address ?? `?${new URLSearchParams({ step: id })}`;
      // The title says in words what the arrows show, for a screen reader.
      const title = `${name}: ${caption}.${needs.length ? ` Needs ${needs.join(", ")}.` : ""}`;
      const link = { class: "node", href, title, "aria-current": id === this.dataset.open };
      return element("a", link, ...nodeFace(tone, name, caption));
    });
    const open = this.querySelector("[aria-current=true]");
    if (open && changed === "data-open") {
      const [left, top] = [open.offsetLeft - this.clientWidth / 3, open.offsetTop - this.clientHeight / 3];
      this.scrollTo({ left, top });
    }
  }
}

customElements.define("step-graph", StepGraph);
