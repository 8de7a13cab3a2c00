// Books on the page: covers, lists, and the search box that picks one.

import { get, post } from "./api.js";
import { debounced, fill, h } from "./dom.js";

export const bookUrl = (id) => `#/book?${new URLSearchParams({ id })}`;
export const byline = ({ authors }) => authors.slice(0, 3).join(", ");

/** A catalogue has no pictures, so a cover is the title's initial in the author's colour. */
export function cover({ title, authors }) {
  const hue = [...(authors[0] ?? title).toLowerCase()].reduce(
    (sum, letter) => (sum * 31 + letter.codePointAt(0)) % 359,
    7,
  );
  const initial = title.replace(/^(the|an?) /i, "").match(/[\p{L}\p{N}]/u)?.[0] ?? "";
  return h("span.cover", { "--hue": hue, "aria-hidden": "true" }, initial.toUpperCase());
}

/** A closing bracket, as in "Dune (Dune, #1)", is set in lighter type. */
export function titled({ title }) {
  const [, main, aside] = title.match(/^(.+?)( \((?:[^()]|\([^()]*\))*\))?$/s) ?? [];
  return [main, aside && h("span.aside", aside)];
}

export function bookRow(book, { before, below, after } = {}) {
  const title = h("a.title", { href: bookUrl(book.book_id) }, titled(book));
  return h(
    "li",
    before,
    cover(book),
    h("div.about", title, h("small", byline(book)), below),
    after,
  );
}

/** Items as the recommendation routes give them, each with its reason. */
export function rankedBooks(items, after = () => null) {
  const row = (item, place) =>
    bookRow(item, {
      before: h("span.rank", place + 1),
      below: h("small.reason", item.reason),
      after: after(item),
    });
  return h("ol.books", items.map(row));
}

export async function popularBooks(n, max_per_author) {
  return (await post("/v1/recommendations", { model: "popular", n, max_per_author })).items;
}

/** A book by the author who has most of the popular ones: an example to open a view with. */
export async function exampleBook() {
  const books = await popularBooks(30).catch(() => []);
  const count = (book) =>
    books.filter(({ authors }) => authors[0] && authors[0] === book.authors[0]).length;
  return books.toSorted((a, b) => count(b) - count(a))[0];
}

let pickers = 0;

/** A combobox over /v1/search: arrows move, Enter picks, Escape closes. */
export function picker(label, onPick) {
  const id = `picker-${pickers++}`;
  const list = h("ul", {
    id,
    role: "listbox",
    hidden: true,
    onmousedown: (event) => event.preventDefault(),
  });
  const input = h("input", {
    type: "search",
    role: "combobox",
    placeholder: label,
    autocomplete: "off",
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": "false",
    oninput: debounced(search),
    onblur: () => offer([]),
    onkeydown: press,
  });
  let found = [];

  async function search() {
    const q = input.value.trim();
    const answer =
      q && (await get("/v1/search", { q, n: 8 }).catch((error) => ({ items: [], error })));
    if (q !== input.value.trim() || document.activeElement !== input) return;
    offer(answer.items ?? [], q && (answer.error?.message ?? "No title or author matches."));
  }

  function offer(books, otherwise) {
    found = books;
    const option = (book, place) =>
      h(
        "li",
        { id: `${id}-${place}`, role: "option", onclick: () => pick(book) },
        book.title,
        h("small", byline(book)),
      );
    fill(list, books.length ? books.map(option) : otherwise && h("li.muted", otherwise));
    list.hidden = !list.firstChild;
    input.ariaExpanded = String(!list.hidden);
    highlight(0);
  }

  function highlight(place) {
    found.forEach((_, at) => (list.children[at].ariaSelected = String(at === place)));
    input.setAttribute("aria-activedescendant", found.length ? `${id}-${place}` : "");
  }

  function press(event) {
    if (event.key === "Escape") offer([]);
    if (!found.length || event.isComposing) return;
    const place = [...list.children].findIndex((option) => option.ariaSelected === "true");
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[event.key];
    if (step !== undefined) highlight((place + step) % found.length);
    else if (event.key === "Enter") pick(found[place]);
    else return;
    event.preventDefault();
  }

  function pick(book) {
    input.value = "";
    offer([]);
    onPick(book);
  }

  return h("div.picker", input, list);
}
