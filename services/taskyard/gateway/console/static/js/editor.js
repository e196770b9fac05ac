// <workflow-editor data-workflow="JSON">: edits a workflow. The server judges whether it is valid.
import { debounce, element, on, shape, toast } from "./dom.js";
import { Draft } from "./editor-draft.js";
import { Fields, flag } from "./fields.js";
import { curve, drawGraph, nodeFace } from "./graph.js";
import { same, StoredRecord } from "./records.js";
import { post, rpc } from "./rpc.js";

const PERSON = "a person"; // No agent's name has a space.

class WorkflowEditor extends HTMLElement {
  #stored;
  #saved;
  #draft;
  #box;
  #problems = [];
  #board;
  #forms;
  #fields = {};
  #busy = false;

  connectedCallback() {
    this.#board = this.querySelector(".graph");
    this.#forms = { workflow: document.forms.workflow, node: document.forms.node };
    this.#listen();
    this.#open(JSON.parse(this.dataset.workflow));
    if (this.#saved.id) this.#validateSoon();
  }

  #open(workflow) {
    this.#stored = new StoredRecord("workflow", workflow);
    this.#draft = new Draft(structuredClone(workflow));
    this.#fields.workflow = new Fields(this.#forms.workflow, this.#draft.settings);
    const { boxes } = this.#draft;
    this.#select(boxes.find(({ node }) => node.id === this.#box?.node.id) ?? boxes[0] ?? this.#draft.add(this.dataset.firstAgent));
    this.#saved = this.#draft.workflow();
  }

  #listen() {
    const handle = (type, selector, act) => on(type, selector, act, this);
    const commands = { add: this.#add, remove: this.#remove, save: this.#save, export: this.#export };
    handle("click", "[data-does]", (button) => this.#run(commands[button.dataset.does]));
    handle("click", ".node", (drawn) => this.#run(() => (this.#readForms(), this.#select(this.#boxOf(drawn)))));
    handle("submit", "form", (_, event) => (event.preventDefault(), this.#run(this.#save)));
    if ("readOnly" in this.dataset) return;
    handle("input", "[name=needs] input", (tick) => this.#draft.link(this.#draft.boxes[tick.value], this.#box, tick.checked));
    handle("input", "[name=reviewer]", ({ value }) => {
      const reviewer = value === PERSON ? { by: "REVIEWER_PERSON", agent: "" } : { by: "REVIEWER_AGENT", agent: value };
      this.#box.reviewer = value ? reviewer : undefined;
    });
    handle("input", "form", () => {
      try {
        this.#readForms();
      } catch {
        return; // The text is half typed. Saving, or leaving the node, says so.
      }
      this.#changed();
    });
    handle("pointerdown", ".port", (port, event) => this.#dragEdge(port, event));
    handle("click", ".edge", ({ dataset }) => this.#link(this.#draft.boxes[dataset.source], this.#draft.boxes[dataset.target], false));
    addEventListener("beforeunload", (event) => same(this.#draft.workflow(), this.#saved) || event.preventDefault());
  }

  async #run(command) {
    try {
      await command.call(this);
    } catch (error) {
      error.control?.focus();
      toast(error.message);
    }
  }

  #boxOf = (drawn) => this.#draft.boxes[drawn.dataset.index];

  /** Takes what the forms hold into the draft. It throws if a control's text cannot be read. */
  #readForms() {
    this.#draft.settings = this.#fields.workflow.read();
    if (this.#box) this.#box.node = this.#fields.node.read();
  }

  #select(box) {
    this.#box = box;
    this.#forms.node.hidden = !box;
    if (box) {
      this.#fields.node = new Fields(this.#forms.node, box.node);
      this.#showReviewer(box.reviewer);
      this.#showNeeds();
    }
    this.#draw();
  }

  #showReviewer(reviewer) {
    const select = this.#forms.node.elements.reviewer;
    const chosen = reviewer ? reviewer.agent || PERSON : "";
    if (![...select.options].some(({ value }) => value === chosen)) select.append(new Option(chosen));
    select.value = chosen;
  }

  /** A tick box for each other node: the way to draw edges without a pointer. */
  #showNeeds() {
    const ticks = this.#draft.boxes.flatMap((other, place) => {
      const tick = Object.assign(element("input", { type: "checkbox", value: place }), { checked: this.#box.needs.includes(other) });
      return other === this.#box ? [] : [element("label", { class: "check" }, tick, other.node.id)];
    });
    this.#forms.node.elements.needs.lastElementChild.replaceChildren(...ticks);
    this.#forms.node.elements.needs.hidden = !ticks.length;
  }

  #changed() {
    this.#draw();
    this.#validateSoon();
  }

  #add() {
    this.#readForms();
    this.#select(this.#draft.add(this.#box?.node.agent ?? this.dataset.firstAgent));
    this.#changed();
  }

  #remove() {
    this.#draft.remove(this.#box);
    this.#select(this.#draft.boxes.at(-1));
    this.#changed();
  }

  #link(source, target, linked) {
    this.#draft.link(source, target, linked);
    this.#showNeeds();
    this.#changed();
  }

  #dragEdge(port, start) {
    const source = this.#boxOf(port.parentElement);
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
      const drawn = document.elementFromPoint(clientX, clientY)?.closest(".node");
      const target = drawn && this.#boxOf(drawn);
      if (!target || target === source) return;
      this.#link(source, target, true);
      this.#run(() => (this.#readForms(), this.#select(target)));
    });
  }

  #draw() {
    const { boxes } = this.#draft;
    const about = (id) => this.#problems.filter((problem) => problem.node === id);
    const graph = boxes.map((box, place) => ({ id: place, needs: box.needs.map((need) => boxes.indexOf(need)), box }));
    drawGraph(this.#board, graph, ({ box }) => {
      const { id, agent, check } = box.node;
      const caption = [agent, check && "check", box.reviewer && "review"].filter(Boolean).join(" · ");
      const wrong = about(id).length > 0;
      const state = { class: "node", "aria-current": box === this.#box, "aria-invalid": wrong };
      const port = "readOnly" in this.dataset ? "" : element("span", { class: "port" });
      return element("button", state, ...nodeFace(wrong ? "failed" : "waiting", id, caption), port);
    });
    this.querySelector("#review").hidden = !this.#box?.reviewer;
    for (const [fields, id] of [[this.#fields.workflow, ""], [this.#fields.node, this.#box?.node.id]]) {
      fields?.clearProblems();
      for (const { field, message } of about(id)) if (fields.control(field)) flag(fields.control(field), message);
    }
    this.querySelector(".problems").replaceChildren(...this.#problems.map(({ message }) => element("li", {}, message)));
  }

  async #validate() {
    const workflow = this.#draft.workflow();
    const { problems } = await rpc("WorkflowService/ValidateWorkflow", { workflow });
    if (same(workflow, this.#draft.workflow())) {
      this.#problems = problems;
      this.#draw();
    }
    return problems;
  }

  #validateSoon = debounce(250, () => this.#run(this.#validate));

  async #save() {
    if (this.#busy || !Object.values(this.#forms).every((form) => form.hidden || form.reportValidity())) return;
    this.#readForms();
    // The editor opens again on what was stored, so nothing may be typed meanwhile.
    const focused = document.activeElement;
    this.#busy = this.querySelector("aside").inert = true;
    try {
      const [problem] = await this.#validate();
      if (problem) throw new Error(`Not saved. ${problem.message}`);
      const isNew = !this.#saved.id;
      const { workflow } = await this.#stored.save(this.#draft.workflow());
      this.#open(workflow);
      if (isNew) location.replace(`/workflows/${encodeURIComponent(workflow.name)}`);
      else toast("Saved.");
    } finally {
      this.#busy = this.querySelector("aside").inert = false;
      focused.focus();
    }
  }

  async #export() {
    this.#readForms();
    const workflow = this.#draft.workflow();
    const file = await (await post("/export/workflow", JSON.stringify(workflow))).blob();
    element("a", { href: URL.createObjectURL(file), download: `${workflow.name || "workflow"}.yaml` }).click();
  }
}

customElements.define("workflow-editor", WorkflowEditor);
