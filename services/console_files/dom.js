// Building the page. Strings only ever become text nodes, so no title or tag is read as markup.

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

export function select(options, attributes = {}) {
  const entries = Array.isArray(options)
    ? options.map((name) => [name, name])
    : Object.entries(options);
  return h(
    "select",
    attributes,
    entries.map(([value, label]) => h("option", { value }, label)),
  );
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
  const kind = (column) => (rows.some((row) => typeof row[column] === "number") ? ".number" : "");
  // Decimal points line up where a column's numbers all have as many places.
  const fractional = columns.filter((c) =>
    rows.some((row) => typeof row[c] === "number" && row[c] % 1),
  );
  const cell = (value, column) => {
    if (value instanceof Node) return value;
    return fractional.includes(column) && typeof value === "number"
      ? value.toFixed(4)
      : show(value);
  };
  return h(
    "div.scroll",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          columns.map((column) => h(`th${kind(column)}`, column)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            columns.map((c) => h(`td${kind(c)}`, cell(row[c], c))),
          ),
        ),
      ),
    ),
  );
}

export function show(value) {
  if (value == null) return "–";
  if (typeof value !== "number") return String(value);
  const digits =
    Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return value.toLocaleString("en", digits);
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

export function ago(unixSeconds) {
  const seconds = Date.now() / 1000 - unixSeconds;
  const [unit, size] =
    Object.entries({ day: 86400, hour: 3600, minute: 60 }).find(([, s]) => seconds >= s) ?? [];
  return unit
    ? new Intl.RelativeTimeFormat("en", { style: "short" }).format(
        -Math.floor(seconds / size),
        unit,
      )
    : "just now";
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
  let latest;
  element.load = async (draw) => {
    const turn = (latest = Symbol());
    element.ariaBusy = "true";
    if (!element.firstChild) fill(element, empty("Loading…"));
    const retry = h("button", { onclick: () => element.load(draw) }, "Try again");
    const content = await draw().catch((error) =>
      h("p.state.error", { role: "alert" }, error.message, retry),
    );
    // A slow answer to an earlier question must not replace a newer one.
    if (turn !== latest) return;
    fill(element, content);
    element.ariaBusy = "false";
  };
  if (render) element.load(render);
  return element;
}
