// Records in their JSON form: reading and writing a field, and saving an edit without undoing anyone else's.
import { change, rpc } from "./rpc.js";

const isObject = (value) => typeof value === "object" && value !== null;
const isMessage = (value) => isObject(value) && !Array.isArray(value);
const keysOf = (...values) => [...new Set(values.flatMap(Object.keys))];
const isBlank = (value) => (isObject(value) ? Object.values(value).every(isBlank) : !value || value === "0");

export const valueAt = (record, path) => path.split(".").reduce((value, key) => value?.[key], record);

/** Sets the field with this dotted path. A message that this leaves with nothing in it is removed. */
export function setAt(record, path, value) {
  const [key, ...inner] = path.split(".");
  if (!inner.length) return void (record[key] = value);
  setAt((record[key] ??= {}), inner.join("."), value);
  if (isBlank(record[key])) delete record[key];
}

export const same = (a, b) => (isObject(a) && isObject(b) ? keysOf(a, b).every((key) => same(a[key], b[key])) : a === b);

/** Makes the changes from `base` to `mine` in `theirs`. Where both differ, mine wins, and `clashes` is told. */
function merge(base, mine, theirs, clashes, path = []) {
  if (same(base, mine)) return theirs;
  if (same(base, theirs) || same(mine, theirs)) return mine;
  const all = [base ?? {}, mine, theirs];
  const inner = (key, name) => merge(base?.[key], mine[key], theirs[key], clashes, [...path, name]);
  if (all.every(isMessage)) return Object.fromEntries(keysOf(...all).map((key) => [key, inner(key, key)]));
  // Lists are merged item by item while they hold the same items, such as a workflow's nodes.
  const names = all.map((list) => Array.isArray(list) && list.map((item) => item.id ?? item.name ?? item.path));
  if (names.every((each) => each && each.every(Boolean) && same(each, names[0]))) return names[0].map((name, place) => inner(place, name));
  clashes.push({ path: path.join("."), theirs });
  return mine;
}

/** A record as a form opened on it. `kind` is its word, such as "agent". */
export class StoredRecord {
  #kind;
  #opened;
  #latest;

  constructor(kind, record) {
    [this.#kind, this.#opened, this.#latest] = [kind, record, record];
  }

  #method(verb) {
    const noun = this.#kind[0].toUpperCase() + this.#kind.slice(1);
    return `${noun}Service/${verb}${noun}`;
  }

  /**
   * Creates the record, or sends the fields in which `edited` differs from it, with the etag. Another person's
   * change to other fields is kept. One to the same field throws an Error with `clashes`; saving again replaces it.
   */
  async save(edited) {
    const { id } = this.#opened;
    if (!id) return change(this.#method("Create"), { [this.#kind]: edited });
    const changed = keysOf(this.#opened, edited).filter((key) => !same(this.#opened[key], edited[key]));
    while (changed.length) {
      const merged = merge(this.#opened, edited, this.#latest, []);
      const fields = { id, ...Object.fromEntries(changed.map((key) => [key, merged[key]])) };
      try {
        return await change(this.#method("Update"), { [this.#kind]: fields, updateMask: changed.join(), etag: this.#latest.etag });
      } catch (error) {
        if (error.reason !== "STALE_ETAG") throw error;
        await this.#catchUp(merged, error);
      }
    }
    return { [this.#kind]: this.#latest };
  }

  async #catchUp(merged, refusal) {
    const [before, clashes] = [this.#latest, []];
    this.#latest = (await rpc(this.#method("Get"), { [this.#kind]: before.id }))[this.#kind];
    if (this.#latest.etag === before.etag) throw refusal;
    merge(before, merged, this.#latest, clashes);
    if (!clashes.length) return;
    const where = clashes.map(({ path }) => path).join(", ");
    const message = `Not saved: this ${this.#kind} was edited after you opened it, also in ${where}. Save again to replace that edit.`;
    throw Object.assign(new Error(message), { clashes });
  }
}
