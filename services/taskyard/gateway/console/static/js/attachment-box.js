// <attachment-box>: uploads the files that are picked with its button, or pasted or dropped on its page.
// templates/parts/attachments.html draws it. Its hidden control lists the uploads as JSON, so that they are
// sent, cleared and kept as a draft together with the form's text.
import { element } from "./dom.js";
import "./drafts.js"; // A draft must be back in its form before the box is first drawn.
import { post } from "./rpc.js";

class AttachmentBox extends HTMLElement {
  #control;
  #uploading = [];
  #queue = Promise.resolve();
  #waitsToSend = false;

  connectedCallback() {
    if (this.#control) return;
    this.#control = this.querySelector("[data-as=attachments]");
    const [form, picker] = [this.#control.form, this.querySelector("[type=file]")];
    this.#button.onclick = () => picker.click();
    picker.onchange = () => {
      this.upload([...picker.files]);
      picker.value = "";
    };
    form.addEventListener("submit", (event) => this.#holdBack(event));
    form.addEventListener("reset", () => {
      this.#say("");
      this.files = [];
    });
    this.#draw();
  }

  get #button() {
    return this.querySelector(".pick");
  }

  /** The finished uploads, each with its `id` and `name`. */
  get files() {
    return JSON.parse(this.#control.value || "[]");
  }

  set files(files) {
    this.#control.value = files.length ? JSON.stringify(files) : "";
    this.#draw();
  }

  /** Uploads files one after another. One that is refused does not hold up the others. */
  upload(files) {
    const problems = [];
    this.#say("");
    for (const file of files) {
      this.#uploading.push(file);
      this.#queue = this.#queue.then(async () => {
        try {
          const { id, name } = await this.#store(file);
          this.files = [...this.files, { id, name }];
        } catch (error) {
          problems.push(`“${file.name}” was not attached. ${error.message}`);
          this.#say(problems.join(" "));
          this.#waitsToSend = false;
        }
        this.#uploading.shift();
        this.#draw();
        if (this.#waitsToSend && !this.#uploading.length) {
          this.#waitsToSend = false;
          this.#control.form.requestSubmit();
        }
      });
    }
    this.#draw();
  }

  async #store(file) {
    if (file.size > Number(this.dataset.limit)) throw new Error(`It is over the limit of ${this.dataset.limitWords}.`);
    const data = await file.arrayBuffer().catch(() => {
      throw new Error("It cannot be read. If it is a folder, attach an archive of it.");
    });
    const address = `/api/attachments?${new URLSearchParams({ name: file.name })}`;
    return (await post(address, data, "application/octet-stream")).json();
  }

  /** A form that is sent during an upload leaves when that has finished, and stays if it fails. */
  #holdBack(event) {
    if (!this.#uploading.length) return;
    event.preventDefault();
    event.stopPropagation();
    this.#waitsToSend = true;
  }

  #say(problem) {
    this.querySelector(".problem").textContent = problem;
  }

  #draw() {
    const row = (name, beside) => element("li", {}, element("span", { class: "clip" }, name), beside);
    const finished = this.files.map(({ id, name }) => {
      const remove = element("button", { type: "button", class: "quiet", "aria-label": `Remove ${name}` }, "Remove");
      remove.onclick = () => {
        this.files = this.files.filter((file) => file.id !== id);
        this.#button.focus();
      };
      return row(name, remove);
    });
    const unfinished = this.#uploading.map(({ name }) => row(name, element("span", { class: "faint" }, "Uploading…")));
    this.querySelector("ul").replaceChildren(...finished, ...unfinished);
    // A comment may consist of files alone.
    const { body } = this.#control.form.elements;
    if (body) body.required = !finished.length && !unfinished.length;
  }
}

customElements.define("attachment-box", AttachmentBox);

/** The page's box, if these are files and no dialog covers it. A drop beside the form must not leave the page. */
function boxFor(transfer) {
  const isCovered = document.querySelector("dialog[open]");
  return transfer?.types.includes("Files") && !isCovered ? document.querySelector("attachment-box") : null;
}

function take(event, transfer) {
  const box = boxFor(transfer);
  if (!box) return;
  event.preventDefault();
  box.upload([...transfer.files]);
  box.scrollIntoView({ block: "nearest" });
}

document.addEventListener("dragover", (event) => boxFor(event.dataTransfer) && event.preventDefault());
document.addEventListener("drop", (event) => take(event, event.dataTransfer));
document.addEventListener("paste", (event) => {
  // Office programs put a picture of the copied text beside it, and the text is what the user means.
  const isText = ["text/plain", "text/html"].every((type) => event.clipboardData?.types.includes(type));
  if (!isText) take(event, event.clipboardData);
});
