// A record as a row. Its text only ever becomes text nodes.

const PREVIEW_LENGTH = 300;
const OPEN_LEVELS = 3;
const HEX_BYTES = 2048;

/** @param {string} tag @param {string} className @param {...(Node|string)} children */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** A number as it was written, since JavaScript would round a 64-bit one. */
class Literal {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** @param {string} text @returns {object|undefined} */
function parseStructure(text) {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    return JSON.parse(text, (_, value, context) =>
      typeof value === "number" ? new Literal(context?.source ?? String(value)) : value,
    );
  } catch {
    return undefined;
  }
}

/** Fills `details` on its first opening. @param {HTMLDetailsElement} details @param {() => Node} make */
function fillWhenOpened(details, make) {
  if (details.open) details.append(make());
  else details.addEventListener("toggle", () => details.append(make()), { once: true });
  return details;
}

/** @param {string} label @param {*} value @param {number} level @returns {HTMLElement} */
function tree(label, value, level) {
  if (value instanceof Literal)
    return element("div", "", label, element("span", "number", value.text));
  if (value === null || typeof value !== "object") {
    const kind = typeof value === "string" ? "string" : "number";
    return element("div", "", label, element("span", kind, JSON.stringify(value)));
  }
  const members = Object.entries(value);
  const size = Array.isArray(value) ? `[${members.length}]` : `{${members.length}}`;
  const details = element(
    "details",
    "",
    element("summary", "", label, element("span", "faint", size)),
  );
  details.open = level < OPEN_LEVELS;
  return fillWhenOpened(details, () =>
    element(
      "div",
      "members",
      ...members.map(([name, member]) => tree(`${name}: `, member, level + 1)),
    ),
  );
}

/** @param {string} base64 */
function asHex(base64) {
  const bytes = atob(base64);
  const digits = [...bytes.slice(0, HEX_BYTES)].map(byte =>
    byte.charCodeAt(0).toString(16).padStart(2, "0"),
  );
  return digits.join(" ") + (bytes.length > HEX_BYTES ? ` … of ${bytes.length} bytes` : "");
}

/** A key or a value: its marks, and then its text. @param {object} holder @param {string} name */
function field(holder, name, longest = Infinity) {
  const text = holder[name];
  const cutFrom = holder[`${name}_cut_from`];
  const isBinary = holder[`${name}_encoding`] === "base64";
  if (!text) return [element("span", "faint", text === null ? "null" : "empty")];
  const marks = [isBinary && "binary", cutFrom && `cut from ${cutFrom.toLocaleString()} bytes`];
  return [
    ...marks.filter(Boolean).map(mark => element("span", "mark", mark)),
    (isBinary ? asHex(text) : text).slice(0, longest),
  ];
}

/** @param {object} record */
function body(record) {
  const line = (label, ...parts) => element("div", "", element("span", "faint", label), ...parts);
  const isWholeText = record.value && !record.value_encoding && !record.value_cut_from;
  const structure = isWholeText ? parseStructure(record.value) : undefined;
  return element(
    "div",
    "body",
    line("time      ", timeOf(record)?.toISOString() ?? "unknown"),
    line("position  ", `partition ${record.partition}, offset ${record.offset}`),
    line("key       ", ...field(record, "key")),
    ...record.headers.map(each =>
      line("header    ", ...field(each, "key"), ": ", ...field(each, "value")),
    ),
    record.headers_cut_from
      ? line("", element("span", "mark", `cut from ${record.headers_cut_from} headers`))
      : "",
    structure ? tree("", structure, 0) : element("div", "", ...field(record, "value")),
  );
}

/** @param {object} record @returns {Date|undefined} */
function timeOf(record) {
  const time = new Date(record.timestamp);
  return record.timestamp >= 0 && !Number.isNaN(time.getTime()) ? time : undefined;
}

const clock = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

/** @param {object} record */
export function recordRow(record) {
  const summary = element(
    "summary",
    "",
    element("span", "faint", timeOf(record) ? clock.format(timeOf(record)) : ""),
    element("span", "faint position", `${record.partition}:${record.offset}`),
    element("span", "key", ...field(record, "key", PREVIEW_LENGTH)),
    element("span", "value", ...field(record, "value", PREVIEW_LENGTH)),
  );
  return element(
    "li",
    "",
    fillWhenOpened(element("details", "record", summary), () => body(record)),
  );
}

const SKIP_REASONS = {
  jump: "skipped to reach the newest",
  sample: "skipped by sampling",
  retention: "deleted by the topic's retention before their turn",
  page: "too fast for this page to draw",
};

/** @param {{count: number, reason: string}} skip */
export function skipRow({ count, reason }) {
  return element("li", "notice", `${count.toLocaleString()} ${SKIP_REASONS[reason]}`);
}
