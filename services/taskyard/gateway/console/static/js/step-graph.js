// <step-graph data-steps="JSON" data-open="NODE">: an issue's steps, each a link that opens it.
import { element } from "./dom.js";
import { drawGraph, nodeFace } from "./graph.js";

class StepGraph extends HTMLElement {
  static observedAttributes = ["data-steps", "data-open"];
  #board = element("div", { class: "graph" });

  attributeChangedCallback(changed) {
    if (!this.contains(this.#board)) this.append(this.#board);
    drawGraph(this.#board, JSON.parse(this.dataset.steps), ({ id, tone, caption }) => {
      const link = { class: "node", href: `?${new URLSearchParams({ step: id })}`, title: caption };
      return element("a", { ...link, "aria-current": id === this.dataset.open }, ...nodeFace(tone, id, caption));
    });
    const open = this.querySelector("[aria-current=true]");
    if (open && changed === "data-open") {
      const [left, top] = [open.offsetLeft - this.clientWidth / 3, open.offsetTop - this.clientHeight / 3];
      this.scrollTo({ left, top });
    }
  }
}

customElements.define("step-graph", StepGraph);
