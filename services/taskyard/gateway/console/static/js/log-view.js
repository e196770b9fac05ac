// Turns log entries into rows: pieces of text are joined, and a tool's result goes under its call.
import { element } from "./dom.js";

const GIST_FIELDS = ["command", "cmd", "file_path", "filePath", "path", "pattern", "query", "url"];

/** The part of a call's input that says most. */
function gist(input) {
  try {
    const fields = JSON.parse(input);
    return String(fields[GIST_FIELDS.find((name) => fields[name])] ?? input).slice(0, 200);
  } catch {
    return input.slice(0, 200);
  }
}

function folded(kind, name, text) {
  const summary = element("summary", {}, element("strong", {}, name), element("span", {}, gist(text)));
  return element("details", { class: kind }, summary, element("pre", {}, text));
}

/** A section for each attempt, since a lost attempt's last lines can arrive after its successor's. */
export class LogView {
  rows = element("div");
  #attempts = new Map();

  add(entry) {
    if (!this.#attempts.has(entry.attempt)) {
      const added = new AttemptView(entry.attempt);
      const next = Math.min(...[...this.#attempts.keys()].filter((number) => number > entry.attempt));
      this.rows.insertBefore(added.rows, this.#attempts.get(next)?.rows ?? null);
      this.#attempts.set(entry.attempt, added);
      if (this.#attempts.size > 1) for (const each of this.#attempts.values()) each.showHeading();
    }
    this.#attempts.get(entry.attempt).add(entry);
  }
}

class AttemptView {
  rows = element("div");
  #heading;
  #calls = new Map();
  #unfinished = null;
  #said = false;

  constructor(number) {
    this.#heading = element("p", { class: "attempt" }, `Attempt ${number}`);
  }

  showHeading() {
    this.rows.prepend(this.#heading);
  }

  add(entry) {
    const kind = String(entry.kind).replace("LOG_KIND_", "").toLowerCase();
    const row = this.#rowFor(kind, entry);
    if (!row) return;
    row.classList.toggle("error", entry.isError);
    if (!row.parentNode) this.rows.append(row);
  }

  #rowFor(kind, { text, toolName, toolCallId, isError, partial }) {
    switch (kind) {
      case "text": {
        const row = this.#unfinished ?? element("p", { class: kind });
        row.append(text);
        [this.#unfinished, this.#said] = [partial ? row : null, true];
        return row;
      }
      case "thinking": {
        const last = this.rows.lastChild;
        if (last?.className !== kind) return folded(kind, "Thinking", text);
        last.lastChild.append(text);
        return last;
      }
      case "tool_call":
        this.#unfinished = null;
        return this.#calls.set(toolCallId, folded("tool", toolName, text)).get(toolCallId);
      case "tool_result": {
        const call = this.#calls.get(toolCallId);
        call?.append(element("pre", {}, text));
        return call ?? folded("tool", "Result", text);
      }
      case "result": // it repeats what the agent said, unless it is an error
        return this.#said && !isError ? folded(kind, "Answer", text) : element("p", { class: "text" }, text);
      case "session":
        return element("p", { class: "notice" }, `Session ${text}`);
      default:
        return element("p", { class: kind }, text);
    }
  }
}
