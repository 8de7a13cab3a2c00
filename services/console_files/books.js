// Book components: covers, lists and the search box.

import { get, post } from "./api.js";
import { debounced, fill, h } from "./dom.js";

export const bookUrl = (id) => `#/book?${new URLSearchParams({ id })}`;
export const byline = ({ authors }) => authors.slice(0, 3).join(", ");

/** A placeholder cover: the title's initial, on a hue hashed from the first author. */
export function cover({ title, authors }) {
  const letters = [...(authors[0] ?? title).toLowerCase()];
  const hue = letters.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 359, 7);
  const initial = title.replace(/^(the|an?) /i, "").match(/[\p{L}\p{N}]/u)?.[0] ?? "";
  return h("span.cover", { "--hue": hue, "aria-hidden": "true" }, initial.toUpperCase());
}

/** The title, with a trailing parenthesis such as "(Dune, #1)" in lighter type. */
export function styledTitle({ title }) {
  const [, main, suffix] = title.match(/^(.+?)( \((?:[^()]|\([^()]*\))*\))?$/s) ?? [];
  return [main, suffix && h("span.title-suffix", suffix)];
}

export function bookRow(book, { before, below, after } = {}) {
  const title = h("a.title", { href: bookUrl(book.book_id) }, styledTitle(book));
  const about = h("div.about", title, h("small", byline(book)), below);
  return h("li", before, cover(book), about, after);
}

/** Items as the recommendation routes give them, each with its reason. */
export function rankedBooks(items, after = () => null) {
  const row = (item, index) =>
    bookRow(item, {
      before: h("span.rank", index + 1),
      below: h("small.reason", item.reason),
      after: after(item),
    });
  return h("ol.books", items.map(row));
}

export async function popularBooks(n, max_per_author) {
  return (await post("/v1/recommendations", { model: "popular", n, max_per_author })).items;
}

/** A view's default book: one by the most frequent author among the 30 most popular books. */
export async function exampleBook() {
  const books = await popularBooks(30).catch(() => []);
  const count = (book) =>
    books.filter(({ authors }) => authors[0] && authors[0] === book.authors[0]).length;
  return books.toSorted((a, b) => count(b) - count(a))[0];
}

let pickerCount = 0;

/** A combobox over /v1/search: arrows move, Enter picks, Escape closes. */
export function picker(label, onPick) {
  const id = `picker-${pickerCount++}`;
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
    onblur: () => showOptions([]),
    onkeydown: onKeyDown,
  });
  let results = [];

  async function search() {
    const q = input.value.trim();
    const response = q && (await get("/v1/search", { q, n: 8 }).catch((error) => ({ error })));
    if (q !== input.value.trim() || document.activeElement !== input) return;
    const message = q && (response.error?.message ?? "No book matches.");
    showOptions(response.items ?? [], message);
  }

  function showOptions(books, message) {
    results = books;
    const option = (book, index) =>
      h(
        "li",
        { id: `${id}-${index}`, role: "option", onclick: () => pick(book) },
        book.title,
        h("small", byline(book)),
      );
    fill(list, books.length ? books.map(option) : message && h("li.muted", message));
    list.hidden = !list.firstChild;
    input.ariaExpanded = String(!list.hidden);
    highlight(0);
  }

  function highlight(index) {
    results.forEach((_, i) => (list.children[i].ariaSelected = String(i === index)));
    input.setAttribute("aria-activedescendant", results.length ? `${id}-${index}` : "");
  }

  function onKeyDown(event) {
    if (event.key === "Escape") showOptions([]);
    if (!results.length || event.isComposing) return;
    const index = [...list.children].findIndex((option) => option.ariaSelected === "true");
    const step = { ArrowDown: 1, ArrowUp: results.length - 1 }[event.key];
    if (step !== undefined) highlight((index + step) % results.length);
    else if (event.key === "Enter") pick(results[index]);
    else return;
    event.preventDefault();
  }

  function pick(book) {
    input.value = "";
    showOptions([]);
    onPick(book);
  }

  return h("div.picker", input, list);
}
