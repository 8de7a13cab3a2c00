// DOM and formatting helpers. Strings become text nodes, so they are never parsed as markup.

/** h("a.title", {href}, "Emma"). `on…` adds a listener, and `--name` sets a CSS variable. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false)
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Arrays are flattened; null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const heading = (title, lead) => h("div", h("h1", title), h("p.muted", lead));
export const card = (title, ...body) => h("section.card.stack", title && h("h2", title), body);
export const empty = (message) => h("p.state", message);
export const field = (label, control) => h("label.field", h("span", label), control);
export const inputField = (label, name, attributes) =>
  field(label, h("input", { name, autocomplete: "off", ...attributes }));

/** `options` is a list of values, or an object of {value: label}. */
export function select(options, attributes = {}) {
  const entries = Array.isArray(options) ? options.map((v) => [v, v]) : Object.entries(options);
  const children = entries.map(([value, label]) => h("option", { value }, label));
  return h("select", attributes, children);
}

/** Large numbers with a label each, from [label, value, note] triples. */
export function figures(...entries) {
  const figure = ([label, value, note]) =>
    h("div", h("dt", label), h("dd", value, note && h("small", note)));
  return h("dl.figures", entries.filter(Boolean).map(figure));
}

/** Rows of {heading: cell}. A column that is empty throughout is left out. */
export function table(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))].filter((c) =>
    rows.some((row) => row[c] != null),
  );
  const numbers = (column) => rows.map((row) => row[column]).filter((v) => typeof v === "number");
  const numeric = columns.filter((column) => numbers(column).length);
  const align = (column) => (numeric.includes(column) ? ".number" : "");
  // A column with any fraction gets four decimal places throughout, so that the points line up.
  const fractional = columns.filter((column) => numbers(column).some((value) => value % 1));
  const content = (value, column) => {
    if (value instanceof Node) return value;
    if (typeof value === "number" && fractional.includes(column)) return value.toFixed(4);
    return formatValue(value);
  };
  const header = columns.map((column) => h(`th${align(column)}`, column));
  const cells = (row) => columns.map((c) => h(`td${align(c)}`, content(row[c], c)));
  const body = rows.map((row) => h("tr", cells(row)));
  return h("div.scroll", h("table", h("thead", h("tr", header)), h("tbody", body)));
}

export function formatValue(value) {
  if (value == null) return "–";
  if (typeof value !== "number") return String(value);
  const digits =
    Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en", digits);
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const humanize = (s) => s.charAt(0).toUpperCase() + s.slice(1).replaceAll("_", " ");

export function ago(unixSeconds) {
  const seconds = Date.now() / 1000 - unixSeconds;
  const [unit, size] =
    Object.entries({ day: 86400, hour: 3600, minute: 60 }).find(([, s]) => seconds >= s) ?? [];
  if (!unit) return "just now";
  const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
  return relative.format(-Math.floor(seconds / size), unit);
}

export function debounced(action, milliseconds = 180) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

/** A part of the page that `load(render)` fills, with its loading and error states. */
export function region(render) {
  const element = h("div.stack.tight", { "aria-live": "polite" });
  let latestLoadId;
  element.load = async (draw) => {
    const loadId = (latestLoadId = Symbol());
    element.ariaBusy = "true";
    if (!element.firstChild) fill(element, empty("Loading…"));
    const retry = h("button", { onclick: () => element.load(draw) }, "Try again");
    const content = await draw().catch((error) =>
      h("p.state.error", { role: "alert" }, error.message, retry),
    );
    // Discard the result if a later load has started.
    if (loadId !== latestLoadId) return;
    fill(element, content);
    element.ariaBusy = "false";
  };
  if (render) element.load(render);
  return element;
}
