// How each kind of value is written in a control. `show(value)` gives the text, and `read(text, old)` gives
// the value back, or throws an Error that says how to write it. Reading what was shown gives the same value.

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** An item that a plain line would change, such as one with a line break, is written as a JSON string. */
const quoted = (item) => (item === item.trim() && /^[^"]/.test(item) && !/[\r\n]/.test(item) ? item : JSON.stringify(item));

function unquoted(text) {
  try {
    return text.startsWith('"') ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

function readPair(line, place) {
  const [, key, value] = line.match(/^("(?:[^"\\]|\\.)*"|[^=]+?)\s*=\s*(.*)$/s) ?? [];
  if (!key) throw new Error(`Write entry ${place + 1} as key=value.`);
  return [unquoted(key), unquoted(value)];
}

const WORD_PART = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)/gs;
const WORD = new RegExp(`(?:${WORD_PART.source})+`, "gs");
const shellWord = (word) => (/^[\w@%+=:,./~-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** Splits a command line as a POSIX shell does, but expands nothing. */
function readCommand(text) {
  const joined = text.replace(/('[^']*')|(?<=\s)\\\n/g, "$1");
  if (joined.replace(WORD, "").trim()) throw new Error("A quotation mark is not closed.");
  const words = joined.match(WORD) ?? [];
  const operator = words.find((word) => /^[|&;<>]+$/.test(word));
  if (operator) throw new Error(`No shell reads this, so ${operator} would not work; write sh -c '…'.`);
  const plain = (_, single, double, escaped, bare) => single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? bare;
  return words.map((word) => word.replace(WORD_PART, plain));
}

const SECONDS = { d: 86_400, h: 3600, m: 60, s: 1, ms: 0.001 };
const DURATION_PART = /(\d+(?:\.\d+)?)\s*(ms|[dhms])\s*/g;

function showDuration(duration) {
  const seconds = parseFloat(duration);
  const unit = ["d", "h", "m"].find((each) => seconds % SECONDS[each] === 0) ?? "s";
  return seconds ? `${seconds / SECONDS[unit]}${unit}` : "";
}

function readDuration(text) {
  const typed = text.trim().toLowerCase();
  if (typed.replace(DURATION_PART, "")) throw new Error("Write it like 45s, 10m or 1h30m.");
  const seconds = [...typed.matchAll(DURATION_PART)].reduce((sum, [, count, unit]) => sum + count * SECONDS[unit], 0);
  return seconds ? `${Number(seconds.toFixed(3))}s` : undefined;
}

function localMoment(timestamp) {
  const moment = new Date(timestamp);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function readIssues(text) {
  if (/[^\d\s,#]/.test(text)) throw new Error("Write issues' numbers, like #12, #15.");
  return text.match(/\d+/g) ?? [];
}

const repositoryLine = ({ name, url }) => url || name;
const newRepository = (line) => (/[/:]/.test(line) ? { url: line } : { name: line });
const readNumber = (text) => (text ? Number(text) : undefined);

export const NOTATIONS = {
  line: { show: (value) => value ?? "", read: (text) => text.trim() },
  text: {
    show: (value) => value ?? "",
    // A browser turns every line end into LF, so text that had only CRLF gets that back.
    read: (text, old = "") => (old.includes("\r\n") && !/(?<!\r)\n/.test(old) ? text.replaceAll("\n", "\r\n") : text),
  },
  number: { show: (value) => (Number(value) ? String(value) : ""), read: readNumber },
  optionalNumber: { show: (value) => String(value ?? ""), read: readNumber },
  lines: { show: (items = []) => items.map(quoted).join("\n"), read: (text) => lines(text).map(unquoted) },
  issues: { show: (numbers = []) => numbers.map((number) => `#${number}`).join(", "), read: readIssues },
  pairs: {
    show: (map = {}) =>
      Object.keys(map).sort()
        .map((key) => `${key.includes("=") ? JSON.stringify(key) : quoted(key)}=${map[key] && quoted(map[key])}`)
        .join("\n"),
    read: (text) => Object.fromEntries(lines(text).map(readPair)),
  },
  command: { show: (words = []) => words.map(shellWord).join(" "), read: readCommand },
  duration: { show: showDuration, read: readDuration },
  moment: {
    show: (timestamp) => (timestamp ? localMoment(timestamp) : ""),
    read: (text) => (text ? new Date(text).toISOString() : undefined),
  },
  repositories: {
    show: (list = []) => list.map(repositoryLine).join("\n"),
    // A line that stays keeps what it does not show, such as its host and its start commit.
    read: (text, old = []) => lines(text).map((line) => old.find((each) => repositoryLine(each) === line) ?? newRepository(line)),
  },
};
