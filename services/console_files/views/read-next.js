// Read next: the user's rated books, and the recommendations of one or two models.

import { apiCall, post } from "../api.js";
import { bookRow, picker, rankedBooks } from "../books.js";
import {
  card,
  debounced,
  empty,
  field,
  fill,
  formatValue,
  h,
  heading,
  inputField,
  region,
  select,
} from "../dom.js";

const MAX_SHOWN = 50;

// This state survives navigation between views, but is never written to storage.
const shelf = new Map(); // the books that the user has read, by work_id
const abandonedWorkIds = new Set();
const formValues = { model: "ranker", comparison: "" };

export default function readNext({ models, rating_scale }) {
  const books = h("div");
  const lists = h("div.columns.lists");
  const results = { model: region(), comparison: region() };
  const options = controls(models, debounced(recommend));

  function add(book) {
    shelf.set(book.work_id, { ...book, rating: null, ...shelf.get(book.work_id) });
    renderShelf();
  }

  function renderShelf() {
    const button = (label, change, name) => {
      const onclick = () => (change(), renderShelf());
      return h("button.borderless", { onclick, "aria-label": name }, label);
    };
    const row = (book) =>
      bookRow(book, {
        below: stars(book, rating_scale ?? [1, 5], recommend),
        after: button("×", () => shelf.delete(book.work_id), `Remove ${book.title}`),
      });
    const clear = button("Clear", () => (shelf.clear(), abandonedWorkIds.clear()));
    const count =
      shelf.size > MAX_SHOWN
        ? `The last ${MAX_SHOWN} of ${formatValue(shelf.size)} books`
        : `${shelf.size} on the shelf`;
    fill(
      books,
      shelf.size
        ? [
            h("ul.books.scroll-y", [...shelf.values()].slice(-MAX_SHOWN).map(row)),
            h("div.row.space-between", h("small", count), clear),
          ]
        : empty("Nothing here yet. Search above, or mark a book in the list as read."),
    );
    recommend();
  }

  function recommend() {
    const shown = formValues.comparison ? ["model", "comparison"] : ["model"];
    const regions = shown.map((side) => results[side]);
    if (lists.children.length !== shown.length) fill(lists, regions);
    for (const side of shown) results[side].load(() => recommendations(formValues[side], add));
  }

  renderShelf();
  return [
    heading("Read next", "Pick a few books you have read, rate them, and watch the list change."),
    h(
      "div.split",
      card("Your shelf", picker("Search by title or author", add), books, dropZone(renderShelf)),
      card(null, options, lists),
    ),
  ];
}

function controls(models, onChange) {
  const comparisons = { "": "nothing", ...Object.fromEntries(models.map((name) => [name, name])) };
  const year = { type: "number", step: 1 };
  const oninput = () => {
    Object.assign(formValues, Object.fromEntries(new FormData(form)));
    onChange();
  };
  const form = h(
    "form.stack.tight",
    { oninput },
    h(
      "div.row",
      field("Model", select(models, { name: "model" })),
      field("Compare with", select(comparisons, { name: "comparison" })),
    ),
    h(
      "details",
      { open: Object.values(filters()).some((value) => value !== undefined) },
      h("summary", "Filters"),
      h(
        "div.row",
        inputField("With the tags", "tags", { placeholder: "Fantasy; Dragons" }),
        inputField("Without the tags", "exclude_tags"),
        inputField("Languages", "languages", { placeholder: "en; fr" }),
        inputField("From the year", "min_year", year),
        inputField("Up to the year", "max_year", year),
        inputField("Most by one author", "max_per_author", { type: "number", min: 1 }),
      ),
    ),
  );
  for (const [name, value] of Object.entries(formValues)) form.elements[name].value = value;
  return form;
}

/** The request's filter fields. An empty field is undefined, so that JSON omits it. */
function filters() {
  const strings = (name) => {
    const items = formValues[name]?.split(";").map((item) => item.trim());
    return formValues[name]?.trim() ? items.filter(Boolean) : undefined;
  };
  const number = (name) => (formValues[name] ? Number(formValues[name]) : undefined);
  return Object.fromEntries([
    ...["tags", "exclude_tags", "languages"].map((name) => [name, strings(name)]),
    ...["min_year", "max_year", "max_per_author"].map((name) => [name, number(name)]),
  ]);
}

async function recommendations(model, onRead) {
  const history = [...shelf.values()].map(({ book_id, rating }) => ({
    book_id,
    rating: rating ?? undefined,
  }));
  const exclude_work_ids = abandonedWorkIds.size ? [...abandonedWorkIds] : undefined;
  const request = { history, model, n: 10, exclude_work_ids, ...filters() };
  const response = await post("/v1/recommendations", request);
  const readButton = (book) =>
    !formValues.comparison &&
    h(
      "button.chip",
      { onclick: () => onRead(book), "aria-label": `I have read ${book.title}` },
      "Read it",
    );
  const title = formValues.comparison ? model : "For you";
  return [
    h(
      "div.row",
      h("h2", response.fallback ? "Popular, until you like a book" : title),
      response.model !== model && h("span.chip", `answered by ${response.model}`),
    ),
    response.items.length
      ? rankedBooks(response.items, readButton)
      : empty("No book passes these filters."),
    apiCall(response),
  ];
}

/** Five stars that span the catalogue's rating scale. Pressing the selected star clears it. */
function stars(book, [lowest, highest], onChange) {
  const step = (highest - lowest) / 4;
  const selected = () => (book.rating == null ? 0 : Math.round(1 + (book.rating - lowest) / step));
  const buttons = [1, 2, 3, 4, 5].map((star) => {
    const onclick = () => {
      book.rating = selected() === star ? null : Math.min(lowest + (star - 1) * step, highest);
      render();
      onChange();
    };
    return h("button", { onclick, "aria-label": `Rate ${star} of 5` });
  });
  function render() {
    buttons.forEach((button, index) => {
      button.classList.toggle("filled", index < selected());
      button.ariaPressed = String(index + 1 === selected());
      button.textContent = index < selected() ? "★" : "☆";
    });
  }
  render();
  return h("div.stars", { role: "group", "aria-label": `Your rating of ${book.title}` }, buttons);
}

function dropZone(onChange) {
  const outcome = region();
  async function importFile(file) {
    const { history, abandoned_work_ids, unmatched } = await post("/v1/console/export", {
      text: await file.text(),
    });
    for (const book of history) shelf.set(book.work_id, book);
    for (const id of abandoned_work_ids) abandonedWorkIds.add(id);
    onChange();
    const summary = h("summary", `${formatValue(unmatched.length)} not found`);
    const titles = unmatched.map(({ title }) => h("li", h("small", title)));
    return [
      h("small", `Read books found in the catalogue: ${formatValue(history.length)}.`),
      unmatched.length > 0 && h("details", summary, h("ul.scroll-y", titles)),
    ];
  }
  const onchange = ({ target }) => {
    const [file] = target.files;
    if (file) outcome.load(() => importFile(file));
    target.value = "";
  };
  const input = h("input", { type: "file", accept: ".csv,text/csv", onchange });
  return [
    h(
      "label.drop",
      "Drop a Goodreads or StoryGraph export",
      h("small", "It is matched to the catalogue, and not stored."),
      input,
    ),
    outcome,
  ];
}
