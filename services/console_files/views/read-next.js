// Read next: a shelf of rated books, and what one or two models make of it.

import { behind, post } from "../api.js";
import { bookRow, picker, rankedBooks } from "../books.js";
import { card, debounced, empty, field, fill, h, heading, region, select, show } from "../dom.js";

const MOST_SHOWN = 50;

// In memory only: they outlast a visit to another view, but no shelf is ever stored.
const shelf = new Map();
const givenUp = new Set();
const chosen = { model: "ranker", rival: "" };

export default function readNext({ models, rating_scale }) {
  const books = h("div");
  const lists = h("div.columns.lists");
  const results = { model: region(), rival: region() };
  const options = controls(models, debounced(recommend));

  function add(book) {
    shelf.set(book.work_id, { ...book, rating: null, ...shelf.get(book.work_id) });
    changed();
  }

  function changed() {
    const remove = (book) => () => (shelf.delete(book.work_id), changed());
    const row = (book) =>
      bookRow(book, {
        below: stars(book, rating_scale ?? [1, 5], recommend),
        after: h(
          "button.quiet",
          { onclick: remove(book), "aria-label": `Remove ${book.title}` },
          "×",
        ),
      });
    const clear = h(
      "button.quiet",
      { onclick: () => (shelf.clear(), givenUp.clear(), changed()) },
      "Clear",
    );
    const count =
      shelf.size > MOST_SHOWN
        ? `The last ${MOST_SHOWN} of ${show(shelf.size)} books`
        : `${shelf.size} on the shelf`;
    fill(
      books,
      shelf.size
        ? [
            h("ul.books.shelf", [...shelf.values()].slice(-MOST_SHOWN).map(row)),
            h("div.row.apart", h("small", count), clear),
          ]
        : empty("Nothing here yet. Search above, or mark a book in the list as read."),
    );
    recommend();
  }

  function recommend() {
    const shown = chosen.rival ? ["model", "rival"] : ["model"];
    if (lists.children.length !== shown.length)
      fill(
        lists,
        shown.map((side) => results[side]),
      );
    for (const side of shown) results[side].load(() => list(chosen[side], add));
  }

  changed();
  return [
    heading("Read next", "Pick a few books you have read, rate them, and watch the list change."),
    h(
      "div.split",
      card("Your shelf", picker("Search by title or author", add), books, dropZone(changed)),
      card(null, options, lists),
    ),
  ];
}

function controls(models, onChange) {
  const text = (label, name, more) =>
    field(label, h("input", { name, autocomplete: "off", ...more }));
  const year = { type: "number", step: 1 };
  const form = h(
    "form.stack.tight",
    { oninput: () => (Object.assign(chosen, Object.fromEntries(new FormData(form))), onChange()) },
    h(
      "div.row",
      field("Model", select(models, { name: "model" })),
      field(
        "Compare with",
        select(
          { "": "nothing", ...Object.fromEntries(models.map((name) => [name, name])) },
          { name: "rival" },
        ),
      ),
    ),
    h(
      "details",
      { open: Object.values(wishes()).some((wish) => wish !== undefined) },
      h("summary", "Filters"),
      h(
        "div.row",
        text("With the tags", "tags", { placeholder: "Fantasy; Dragons" }),
        text("Without the tags", "exclude_tags"),
        text("Languages", "languages", { placeholder: "en; fr" }),
        text("From the year", "min_year", year),
        text("Up to the year", "max_year", year),
        text("Most by one author", "max_per_author", { type: "number", min: 1 }),
      ),
    ),
  );
  for (const [name, value] of Object.entries(chosen)) form.elements[name].value = value;
  return form;
}

function wishes() {
  const several = (name) =>
    chosen[name]?.trim()
      ? chosen[name]
          .split(";")
          .map((item) => item.trim())
          .filter(Boolean)
      : undefined;
  const number = (name) => (chosen[name] ? Number(chosen[name]) : undefined);
  return Object.fromEntries([
    ...["tags", "exclude_tags", "languages"].map((name) => [name, several(name)]),
    ...["min_year", "max_year", "max_per_author"].map((name) => [name, number(name)]),
  ]);
}

async function list(model, onRead) {
  const history = [...shelf.values()].map(({ book_id, rating }) => ({
    book_id,
    rating: rating ?? undefined,
  }));
  const exclude_work_ids = givenUp.size ? [...givenUp] : undefined;
  const answer = await post("/v1/recommendations", {
    history,
    model,
    n: 10,
    exclude_work_ids,
    ...wishes(),
  });
  const read = (book) =>
    !chosen.rival &&
    h(
      "button.chip",
      { onclick: () => onRead(book), "aria-label": `I have read ${book.title}` },
      "Read it",
    );
  const title = answer.fallback
    ? "Popular, until you like a book"
    : chosen.rival
      ? model
      : "For you";
  return [
    h(
      "div.row",
      h("h2", title),
      answer.model !== model && h("span.chip", `answered by ${answer.model}`),
    ),
    answer.items.length ? rankedBooks(answer.items, read) : empty("No book passes these filters."),
    behind(answer),
  ];
}

/** Five stars, spread over the catalogue's scale. Pressing the chosen one takes the rating back. */
function stars(book, [lowest, highest], onChange) {
  const step = (highest - lowest) / 4;
  const given = () => (book.rating == null ? 0 : Math.round(1 + (book.rating - lowest) / step));
  const buttons = [1, 2, 3, 4, 5].map((star) => {
    const onclick = () => {
      book.rating = given() === star ? null : Math.min(lowest + (star - 1) * step, highest);
      paint();
      onChange();
    };
    return h("button", { onclick, "aria-label": `Rate ${star} of 5` });
  });
  function paint() {
    buttons.forEach((button, place) => {
      button.classList.toggle("lit", place < given());
      button.ariaPressed = String(place + 1 === given());
      button.textContent = place < given() ? "★" : "☆";
    });
  }
  paint();
  return h("div.stars", { role: "group", "aria-label": `Your rating of ${book.title}` }, buttons);
}

function dropZone(onChange) {
  const outcome = region();
  async function read(file) {
    const { history, given_up_work_ids, unmatched } = await post("/v1/console/export", {
      text: await file.text(),
    });
    for (const book of history) shelf.set(book.work_id, book);
    for (const id of given_up_work_ids) givenUp.add(id);
    onChange();
    const missed = h(
      "ul.shelf",
      unmatched.map(({ title }) => h("li", h("small", title))),
    );
    return [
      h("small", `Read books found in the catalogue: ${show(history.length)}.`),
      unmatched.length > 0 &&
        h("details", h("summary", `${show(unmatched.length)} not found`), missed),
    ];
  }
  const onchange = ({ target }) => {
    const [file] = target.files;
    if (file) outcome.load(() => read(file));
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
