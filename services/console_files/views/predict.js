// The predicted rating of a book described in a form, with its feature contributions.

import { apiCall, get, post } from "../api.js";
import { exampleBook } from "../books.js";
import { bars } from "../charts.js";
import {
  card,
  debounced,
  empty,
  figures,
  formatValue,
  h,
  heading,
  inputField,
  percent,
  region,
} from "../dom.js";

const MAX_TOOLTIP_FEATURES = 8;
let formValues; // kept while the user visits other views

export default async function predict() {
  formValues ??= {
    title: "The Lantern Keeper",
    authors: (await exampleBook())?.authors[0],
    pages: "520",
  };
  const input = (label, name, attributes) =>
    inputField(label, name, { value: formValues[name], ...attributes });
  const number = (label, name, step) => input(label, name, { type: "number", min: 0, step });
  const result = region(() => prediction(formValues));
  const update = () => {
    formValues = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
    result.load(() => prediction(formValues));
  };
  const form = h(
    "form.stack.tight",
    { oninput: debounced(update, 300) },
    input("Title", "title"),
    input("Authors", "authors"),
    input("Publisher", "publisher"),
    h("div.pair", number("Pages", "pages"), number("Year", "year")),
    h("div.pair", input("Series", "series"), number("Volume", "series_position", "any")),
    input("Subjects", "subjects"),
    h("div.pair", input("People", "people"), input("Places", "places")),
    h("div.pair", input("Times", "times"), input("Language", "language")),
    h("small", "Every field is optional. Separate several names or tags with semicolons."),
  );
  return [
    heading("Will it be liked?", "Describe an unpublished book. The result updates as you type."),
    h("div.split", card("The book", form), card("The prediction", result)),
  ];
}

let routes; // of this service, from BentoML's schema

/** The ratings service's route, unless that service runs at another address. */
async function predictRoute() {
  routes ??= (await get("/schema.json")).routes.map(({ route }) => route);
  return routes.includes("/v1/ratings/predict") ? "/v1/ratings/predict" : "/v1/console/predict";
}

async function prediction(book) {
  if (!Object.keys(book).length)
    return empty("Fill in a title, an author, or anything else you know.");
  const response = await post(await predictRoute(), { books: [book], explain: true });
  const [answer] = response.predictions;
  const { error, predicted_rating, low, high, hit_probability, contributions } = answer;
  if (error) return empty(error.message);
  const [baseline, ...groups] = contributions;
  const signed = (value) =>
    value.toLocaleString("en", { signDisplay: "exceptZero", maximumFractionDigits: 3 });
  const note = (features) =>
    Object.entries(features)
      .filter(([, value]) => value != null)
      .slice(0, MAX_TOOLTIP_FEATURES)
      .map(([name, value]) => `${name} = ${formatValue(value)}`);
  const entries = groups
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
        `A typical book gets ${baseline.contribution.toFixed(2)}`,
      ],
      ["Likely range", `${low.toFixed(2)}–${high.toFixed(2)}`, "An 80% interval"],
      hit_probability == null
        ? ["Chance of a hit", "–", "Too few counts to learn from"]
        : ["Chance of a hit", percent(hit_probability), "To be among the most rated"],
    ),
    "did_you_mean" in answer &&
      h(
        "p.muted",
        "The catalogue has no work by this author.",
        answer.did_you_mean && ` Did you mean ${answer.did_you_mean}?`,
      ),
    answer.known_work &&
      h("p.muted", "The catalogue has this work already, so its own ratings count too."),
    entries.length > 0 &&
      h(
        "div.stack.tight",
        h("h3", "Feature contributions"),
        bars("Contributions", entries, "Rating points", signed),
      ),
    apiCall(response),
  );
}
