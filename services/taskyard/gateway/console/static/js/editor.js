// <workflow-editor data-workflow="JSON">: edits a workflow. The server judges whether it is valid.
import { debounce, element, on, shape, toast } from "./dom.js";
import * as fields from "./editor-fields.js";
import { curve, drawGraph, nodeFace } from "./graph.js";
import { post, rpc } from "./rpc.js";

class WorkflowEditor extends HTMLElement {
  #workflow;
  #node;
  #problems = [];
  #saved;
  #savedEtag;
  #board;
  #forms;

  connectedCallback() {
    this.#workflow = { nodes: [], ...JSON.parse(this.dataset.workflow) };
    this.#board = this.querySelector(".graph");
    this.#forms = { workflow: document.forms.workflow, node: document.forms.node };
    for (const node of this.#workflow.nodes) node.needs ??= [];
    this.#listen();
    fields.show(this.#forms.workflow, this.#workflow);
    if (this.#workflow.nodes.length) this.#select(this.#workflow.nodes[0]);
    else this.#add();
    this.#saved = this.#json();
    if (this.#workflow.id) this.#validateSoon();
  }

  #listen() {
    const handle = (type, selector, act) => on(type, selector, act, this);
    const commands = { add: this.#add, remove: this.#remove, save: this.#save, export: this.#export };
    handle("click", "[data-does]", async (button) => {
      try {
        await commands[button.dataset.does].call(this);
      } catch (error) {
        toast(error.message);
      }
    });
    handle("click", ".node", (box) => this.#select(this.#nodeOf(box)));
    handle("submit", "form", (_, event) => event.preventDefault());
    if ("readOnly" in this.dataset) return;
    handle("input", "form[name=workflow] [name]", (control) => this.#set(control, this.#workflow));
    handle("input", "form[name=node] :is(input, select, textarea)", (control) => {
      if (control.name) this.#set(control, this.#node);
      else this.#link(control.value, this.#node, control.checked);
    });
    handle("pointerdown", ".port", (port, event) => this.#dragEdge(port, event));
    handle("click", ".edge", ({ dataset }) => {
      this.#link(dataset.source, this.#workflow.nodes[dataset.target], false);
      this.#select(this.#node);
    });
    addEventListener("beforeunload", (event) => this.#json() !== this.#saved && event.preventDefault());
  }

  #json = () => JSON.stringify(this.#workflow);
  #nodeOf = (box) => this.#workflow.nodes[box.dataset.index];

  #select(node) {
    this.#node = node;
    this.#forms.node.hidden = !node;
    if (node) {
      fields.show(this.#forms.node, node);
      fields.showNeeds(this.#forms.node, node, this.#workflow.nodes);
    }
    this.#draw();
  }

  #changed() {
    this.#draw();
    this.#validateSoon();
  }

  #add() {
    const { nodes } = this.#workflow;
    let number = nodes.length + 1;
    while (nodes.some(({ id }) => id === `step-${number}`)) number += 1;
    const agent = this.#node?.agent ?? this.#forms.node.elements.agent.options[0]?.value ?? "";
    nodes.push({ id: `step-${number}`, agent, needs: [] });
    this.#select(nodes.at(-1));
    if (nodes.length > 1) this.#changed();
  }

  #remove() {
    const gone = this.#node;
    this.#workflow.nodes = this.#workflow.nodes.filter((node) => node !== gone);
    for (const node of this.#workflow.nodes) node.needs = node.needs.filter((id) => id !== gone.id);
    this.#select(this.#workflow.nodes.at(-1));
    this.#changed();
  }

  #set(control, record) {
    if (control.name === "id" && !this.#rename(control.value)) return;
    fields.read(control, record);
    this.#changed();
  }

  /** Edges follow a node to its new ID. One that is taken is not applied, or two nodes' edges would mix. */
  #rename(newId) {
    const { nodes } = this.#workflow;
    if (nodes.some((node) => node !== this.#node && node.id === newId)) {
      fields.showProblems(this.#forms.node, [{ field: "id", message: "Another node has this ID." }]);
      return false;
    }
    for (const node of nodes) node.needs = node.needs.map((id) => (id === this.#node.id ? newId : id));
    return true;
  }

  #link(source, target, linked) {
    target.needs = [...target.needs.filter((id) => id !== source), ...(linked ? [source] : [])];
    this.#changed();
  }

  #dragEdge(port, start) {
    const source = this.#nodeOf(port.parentElement);
    const corner = this.#board.getBoundingClientRect();
    const point = ({ clientX, clientY }) => ({ x: clientX - corner.left, y: clientY - corner.top });
    const line = shape("path", { class: "drawing" });
    const done = new AbortController();
    const follow = (type, act) => addEventListener(type, act, { signal: done.signal });
    const end = () => (done.abort(), line.remove());
    follow("pointermove", (event) => {
      line.setAttribute("d", curve(point(start), point(event)));
      this.#board.firstChild.append(line);
    });
    follow("pointercancel", end);
    follow("pointerup", ({ clientX, clientY }) => {
      end();
      const box = document.elementFromPoint(clientX, clientY)?.closest(".node");
      if (!box || this.#nodeOf(box) === source) return;
      const target = this.#nodeOf(box);
      this.#link(source.id, target, true);
      this.#select(target);
    });
  }

  #draw() {
    const about = (id) => this.#problems.filter((problem) => problem.node === id);
    drawGraph(this.#board, this.#workflow.nodes, (node) => {
      const caption = [node.agent, node.check && "check", node.review && "review"].filter(Boolean).join(" · ");
      const wrong = about(node.id).length > 0;
      const state = { class: "node", "aria-current": node === this.#node, "aria-invalid": wrong };
      const port = "readOnly" in this.dataset ? "" : element("span", { class: "port" });
      return element("button", state, ...nodeFace(wrong ? "failed" : "waiting", node.id, caption), port);
    });
    fields.showProblems(this.#forms.workflow, about(""));
    fields.showProblems(this.#forms.node, about(this.#node?.id));
    this.querySelector(".problems").replaceChildren(...this.#problems.map(({ message }) => element("li", {}, message)));
  }

  async #validate() {
    const judged = this.#json();
    const { problems } = await rpc("WorkflowService/ValidateWorkflow", { workflow: this.#workflow });
    if (judged === this.#json()) {
      this.#problems = problems;
      this.#draw();
    }
    return problems;
  }

  #validateSoon = debounce(250, () => this.#validate().catch((error) => toast(error.message)));

  async #save() {
    const [problem] = await this.#validate();
    if (problem) throw new Error(`Not saved. ${problem.message}`);
    const [workflow, saving] = [this.#workflow, this.#json()];
    if (workflow.id) {
      const change = { workflow, etag: this.#savedEtag ?? workflow.etag, updateMask: "description,nodes,maxParallel,approval" };
      this.#savedEtag = (await rpc("WorkflowService/UpdateWorkflow", change)).workflow.etag;
    } else await rpc("WorkflowService/CreateWorkflow", { workflow });
    this.#saved = saving;
    if (workflow.id) toast("Saved.");
    else location.replace(`/workflows/${encodeURIComponent(workflow.name)}`);
  }

  async #export() {
    const file = await (await post("/export/workflow", this.#json())).blob();
    element("a", { href: URL.createObjectURL(file), download: `${this.#workflow.name || "workflow"}.yaml` }).click();
  }
}

customElements.define("workflow-editor", WorkflowEditor);
