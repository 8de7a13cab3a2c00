// One book: its editions and series, similar books, and its online features.

import { behind, get, post } from "../api.js";
import {
  bookRow,
  bookUrl,
  byline,
  cover,
  picker,
  popularBooks,
  rankedBooks,
  titled,
} from "../books.js";
import { ago, card, empty, figures, h, heading, region, show, table, words } from "../dom.js";

const MOST_TAGS = 12;

export default async function book(_, query) {
  const search = picker("Search by title or author", (found) =>
    location.assign(bookUrl(found.book_id)),
  );
  if (!query.has("id")) {
    const popular = async () =>
      h(
        "ul.books",
        (await popularBooks(8, 1)).map((item) => bookRow(item)),
      );
    return [
      heading("A book", "Its editions, its neighbours, and every feature that the models see."),
      search,
      card("Or start with a popular one", region(popular)),
    ];
  }
  return [search, region(() => details(query.get("id")))];
}

async function details(book_id) {
  const answer = await get("/v1/console/book", { book_id });
  const similar = async () => {
    const found = await post("/v1/similar", { book_id, n: 8 });
    return [
      found.items.length ? rankedBooks(found.items) : empty("Nothing in the catalogue is like it."),
      behind(found),
    ];
  };
  return h(
    "div.stack",
    card(null, hero(answer)),
    h(
      "div.columns",
      card("Similar books", region(similar)),
      h(
        "div.stack",
        answer.volumes.length > 1 && card(answer.series, volumes(answer)),
        card("Editions", editions(answer)),
      ),
    ),
    card("Online features", answer.views.map(view), behind(answer)),
  );
}

function hero(book) {
  const work = book.views.find(({ name }) => name === "work");
  const value = (name) => work?.features.find((feature) => feature.name === name)?.value;
  const facts = {
    "Average rating": value("average_rating")?.toFixed(2),
    Ratings: value("ratings_count"),
    "Written reviews": value("text_reviews_count"),
    "Readers here": value("reader_count") || null,
  };
  const series =
    book.series &&
    [book.series, book.series_position != null && `book ${book.series_position}`]
      .filter(Boolean)
      .join(", ");
  const tags = Object.entries(book.tags).filter(([, names]) => names.length);
  const tagRow = ([kind, names]) =>
    h(
      "div.chips.tags",
      h("small", words(kind)),
      names.slice(0, MOST_TAGS).map((name) => h("span.chip", name)),
      names.length > MOST_TAGS && h("small", `and ${names.length - MOST_TAGS} more`),
    );
  return [
    h(
      "div.hero",
      cover(book),
      h(
        "div.stack.tight",
        heading(titled(book), [byline(book), series].filter(Boolean).join(" · ")),
        tags.map(tagRow),
      ),
    ),
    figures(
      ...Object.entries(facts).map(([label, number]) => number != null && [label, show(number)]),
    ),
  ];
}

function volumes({ volumes, work_id }) {
  const row = (volume) =>
    bookRow(volume, {
      before: h("span.rank", volume.series_position),
      after: volume.work_id === work_id && h("span.chip.good", "this book"),
    });
  return h("ol.books.shelf", volumes.map(row));
}

function editions({ editions, book_id }) {
  const row = (edition) => ({
    Edition:
      edition.book_id === book_id
        ? h("strong", book_id)
        : h("a", { href: bookUrl(edition.book_id), title: edition.title }, edition.book_id),
    Publisher: edition.publisher,
    Format: edition.format,
    Language: edition.language,
    Year: edition.year?.toString(),
    Pages: edition.pages,
  });
  return h("div.shelf", table(editions.map(row)));
}

function view({ name, description, entity_id, changed_at, features }, place) {
  const text = (feature, value) =>
    /years?$/.test(feature) && value != null ? String(value) : show(value);
  const row = ({ name, value, description }) => ({
    Feature: h("code", name),
    Value:
      value == null
        ? h("span.muted", "missing")
        : [value]
            .flat()
            .map((item) => text(name, item))
            .join(", "),
    Meaning: h("span.muted", description),
  });
  return h(
    "details.fold.view",
    { open: place === 0 },
    h(
      "summary",
      h("strong", name),
      h(
        "small",
        description,
        changed_at ? ` Last changed ${ago(changed_at)}.` : " No values for this book.",
      ),
    ),
    entity_id && h("small", "Key: ", h("code", entity_id)),
    table(features.map(row)),
  );
}
