// Will it be liked? A described book's rating, and what pushed it up and down.

import { behind, post } from "../api.js";
import { exampleBook } from "../books.js";
import { bars } from "../charts.js";
import {
  card,
  debounced,
  empty,
  field,
  figures,
  h,
  heading,
  percent,
  region,
  show,
} from "../dom.js";

const MOST_NOTED = 8;
let described;

export default async function predict() {
  described ??= {
    title: "The Lantern Keeper",
    authors: (await exampleBook())?.authors[0],
    pages: "520",
  };
  const input = (label, name, more = {}) =>
    field(label, h("input", { name, value: described[name], autocomplete: "off", ...more }));
  const number = (label, name, more) => input(label, name, { type: "number", min: 0, ...more });
  const result = region(() => prediction(described));
  const update = () => {
    described = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
    result.load(() => prediction(described));
  };
  const form = h(
    "form.stack.tight",
    { oninput: debounced(update, 300) },
    input("Title", "title"),
    input("Authors", "authors"),
    input("Publisher", "publisher"),
    h("div.pair", number("Pages", "pages"), number("Year", "year")),
    h("div.pair", input("Series", "series"), number("Volume", "series_position", { step: "any" })),
    input("Subjects", "subjects"),
    h("div.pair", input("People", "people"), input("Places", "places")),
    h("div.pair", input("Times", "times"), input("Language", "language")),
    h("small", "Every field is optional. Separate several names or tags with semicolons."),
  );
  return [
    heading(
      "Will it be liked?",
      "Describe a book that is not out yet. The prediction follows as you type.",
    ),
    h("div.split", card("The book", form), card("The prediction", result)),
  ];
}

async function prediction(book) {
  if (!Object.keys(book).length)
    return empty("Fill in a title, an author, or anything else you know.");
  const answer = await post("/v1/ratings/predict", { books: [book], explain: true });
  const [{ error, predicted_rating, low, high, hit_probability, known_work, contributions }] =
    answer.predictions;
  if (error) return empty(error.message);
  const [typical, ...pushes] = contributions;
  const signed = (value) =>
    value.toLocaleString("en", { signDisplay: "exceptZero", maximumFractionDigits: 3 });
  const note = (features) =>
    Object.entries(features)
      .filter(([, value]) => value != null)
      .slice(0, MOST_NOTED)
      .map(([name, value]) => `${name} = ${show(value)}`);
  const entries = pushes
    .filter(({ contribution }) => Math.abs(contribution) >= 0.001)
    .map(({ name, contribution, features }) => ({
      label: name,
      value: contribution,
      note: note(features),
    }));
  return h(
    "div.stack",
    figures(
      [
        "Average rating",
        predicted_rating.toFixed(2),
        `A typical book gets ${typical.contribution.toFixed(2)}`,
      ],
      ["Likely range", `${low.toFixed(2)}–${high.toFixed(2)}`, "An 80% interval"],
      [
        "Chance of a hit",
        ...(hit_probability == null
          ? ["–", "Too few counts to learn from"]
          : [percent(hit_probability), "To be among the most rated"]),
      ],
    ),
    known_work &&
      h("p.muted", "The catalogue has this work already, so its own ratings count too."),
    entries.length > 0 &&
      h(
        "div.stack.tight",
        h("h3", "What pushed it up and down"),
        bars("Contributions", entries, "Rating points", signed),
      ),
    behind(answer),
  );
}
