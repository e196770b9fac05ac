// <mention-box data-names="a b c">: offers those names after an @ in the textarea inside it.
import { element, on } from "./dom.js";

const MOST_OFFERS = 8;

class MentionBox extends HTMLElement {
  #field;
  #list = element("ul", { id: "mentions", role: "listbox", "aria-label": "Agents" });
  #offers = [];
  #chosen = 0;

  connectedCallback() {
    if (this.#field) return;
    this.#field = this.querySelector("textarea");
    this.#field.setAttribute("aria-controls", this.#list.id);
    this.#field.addEventListener("input", () => this.#offer(this.#matches()));
    this.#field.addEventListener("blur", () => this.#offer([]));
    this.#field.addEventListener("keydown", (event) => this.#steer(event));
    on("pointerdown", "li", (item, event) => (event.preventDefault(), this.#complete(item.textContent)), this.#list);
    this.append(this.#list);
  }

  /** The part of a name that stands between an @ and the caret, if any. */
  #typed() {
    const caret = this.#field.selectionStart;
    return this.#field.value.slice(Math.max(0, caret - 70), caret).match(/(?:^|[\s(])@([\w-]*)$/)?.[1];
  }

  #matches() {
    const typed = this.#typed()?.toLowerCase();
    if (typed === undefined) return [];
    const names = this.dataset.names.split(" ");
    return names.filter((name) => name && name.toLowerCase().startsWith(typed)).slice(0, MOST_OFFERS);
  }

  #offer(names, chosen = 0) {
    [this.#offers, this.#chosen] = [names, chosen];
    const item = (name, place) =>
      element("li", { id: `mention-${place}`, role: "option", "aria-selected": place === chosen }, name);
    this.#list.replaceChildren(...names.map(item));
    this.#field.setAttribute("aria-activedescendant", names.length ? `mention-${chosen}` : "");
  }

  #steer(event) {
    const count = this.#offers.length;
    const turn = (by) => this.#offer(this.#offers, (this.#chosen + by + count) % count);
    const take = () => this.#complete(this.#offers[this.#chosen]);
    const keys = { ArrowDown: () => turn(1), ArrowUp: () => turn(-1), Enter: take, Tab: take, Escape: () => this.#offer([]) };
    if (!count || !keys[event.key]) return;
    event.preventDefault();
    keys[event.key]();
  }

  #complete(name) {
    const caret = this.#field.selectionStart;
    const typed = this.#typed();
    if (typed !== undefined) this.#field.setRangeText(`${name} `, caret - typed.length, caret, "end");
    this.#offer([]);
  }
}

customElements.define("mention-box", MentionBox);
