// One book: its editions and series, similar books, and its online features.

import { apiCall, get, post } from "../api.js";
import {
  bookRow,
  bookUrl,
  byline,
  cover,
  picker,
  popularBooks,
  rankedBooks,
  styledTitle,
} from "../books.js";
import {
  ago,
  card,
  empty,
  figures,
  formatValue,
  h,
  heading,
  humanize,
  region,
  table,
} from "../dom.js";

const MAX_TAGS = 12;

export default async function book(_, query) {
  const search = picker("Search by title or author", (found) =>
    location.assign(bookUrl(found.book_id)),
  );
  if (!query.has("id")) {
    const row = (item) => bookRow(item);
    const popular = async () => h("ul.books", (await popularBooks(8, 1)).map(row));
    return [
      heading("A book", "Its editions, similar books, and every feature that the models use."),
      search,
      card("Or start with a popular one", region(popular)),
    ];
  }
  return [search, region(() => details(query.get("id")))];
}

async function details(book_id) {
  const response = await get("/v1/console/book", { book_id });
  const similar = async () => {
    const list = await post("/v1/similar", { book_id, n: 8 });
    return [
      list.items.length ? rankedBooks(list.items) : empty("Nothing in the catalogue is like it."),
      apiCall(list),
    ];
  };
  return h(
    "div.stack",
    card(null, overview(response)),
    h(
      "div.columns",
      card("Similar books", region(similar)),
      h(
        "div.stack",
        response.volumes.length > 1 && card(response.series, volumes(response)),
        card("Editions", editions(response)),
      ),
    ),
    card("Online features", response.views.map(featureView), apiCall(response)),
  );
}

function overview(book) {
  const work = book.views.find(({ name }) => name === "work");
  const value = (name) => work?.features.find((feature) => feature.name === name)?.value;
  const stats = {
    "Average rating": value("average_rating")?.toFixed(2),
    Ratings: value("ratings_count"),
    "Written reviews": value("text_reviews_count"),
    "Readers here": value("reader_count") || null,
  };
  const position = book.series_position != null ? `, book ${book.series_position}` : "";
  const series = book.series && book.series + position;
  const tags = Object.entries(book.tags).filter(([, names]) => names.length);
  const tagRow = ([kind, names]) =>
    h(
      "div.chips.tags",
      h("small", humanize(kind)),
      names.slice(0, MAX_TAGS).map((name) => h("span.chip", name)),
      names.length > MAX_TAGS && h("small", `and ${names.length - MAX_TAGS} more`),
    );
  return [
    h(
      "div.hero",
      cover(book),
      h(
        "div.stack.tight",
        heading(styledTitle(book), [byline(book), series].filter(Boolean).join(" · ")),
        tags.map(tagRow),
      ),
    ),
    figures(...Object.entries(stats).map(([label, n]) => n != null && [label, formatValue(n)])),
  ];
}

function volumes({ volumes, work_id }) {
  const row = (volume) =>
    bookRow(volume, {
      before: h("span.rank", volume.series_position),
      after: volume.work_id === work_id && h("span.chip.good", "this book"),
    });
  return h("ol.books.scroll-y", volumes.map(row));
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
  return h("div.scroll-y", table(editions.map(row)));
}

function featureView({ name, description, entity_id, changed_at, features }, index) {
  const format = (name, value) => {
    const items = [value].flat();
    const isYear = /years?$/.test(name); // shown without a thousands separator
    return items.map((v) => (isYear && v != null ? String(v) : formatValue(v))).join(", ");
  };
  const row = ({ name, value, description }) => ({
    Feature: h("code", name),
    Value: value == null ? h("span.muted", "missing") : format(name, value),
    Meaning: h("span.muted", description),
  });
  const changed = changed_at ? ` Last changed ${ago(changed_at)}.` : " No values for this book.";
  return h(
    "details.collapsible.view",
    { open: index === 0 },
    h("summary", h("strong", name), h("small", description, changed)),
    entity_id && h("small", "Key: ", h("code", entity_id)),
    table(features.map(row)),
  );
}
