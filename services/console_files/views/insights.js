// The catalogue and the models at a glance.

import { behind, get } from "../api.js";
import { byline, exampleBook, picker } from "../books.js";
import { axis, bars, bookPoints, chart, colour, compact, logAxis } from "../charts.js";
import {
  card,
  empty,
  field,
  fill,
  h,
  heading,
  percent,
  region,
  select,
  show,
  table,
} from "../dom.js";

const MOST_FEATURES = 10;

export default function insights() {
  const career = region(async () => author(await exampleBook()));
  const search = picker("Find an author, or one of their books", (book) =>
    career.load(() => author(book)),
  );
  return [
    heading(
      "Insights",
      "What the catalogue looks like, what the models lean on, and how well they do.",
    ),
    card(null, h("div.row.apart", h("h2", "An author over time"), search), career),
    region(async () => {
      const answer = await get("/v1/console/insights");
      return h(
        "div.stack",
        h(
          "div.columns",
          card("Engagement against ratings count", engagement(answer)),
          card("Feature importance", importance(answer)),
        ),
        card("Evaluation", evaluation(answer)),
        behind(answer),
      );
    }),
  ];
}

async function author(book) {
  if (!book?.authors.length) return empty("Pick a book that has an author.");
  const answer = await get("/v1/console/author", { book_id: book.book_id });
  const rated = answer.works.filter((work) => work.year != null && work.rating != null);
  if (!rated.length && !answer.years.length)
    return empty(`No work by ${answer.name} has both a year and ratings.`);
  const datasets = [
    {
      label: "A work's average rating",
      data: rated.map((work) => ({ x: work.year, y: work.rating, book: work })),
      yAxisID: "rating",
      backgroundColor: `${colour("gold")}cc`,
      borderWidth: 0,
      pointRadius: rated.length > 60 ? 3 : 6,
      pointHoverRadius: 8,
    },
    {
      type: "line",
      label: "Ratings of all works out by then",
      data: answer.years.map((x, place) => ({ x, y: answer.cumulative_ratings[place] })),
      stepped: true,
      fill: true,
      borderColor: colour("accent"),
      backgroundColor: `${colour("accent")}22`,
      borderWidth: 2,
      pointRadius: answer.years.length > 1 ? 0 : 4,
    },
  ];
  const options = bookPoints((work) => `${work.year}, rated ${work.rating.toFixed(2)}`);
  options.plugins.legend = {
    display: true,
    align: "end",
    labels: { usePointStyle: true, boxHeight: 7 },
  };
  const years = [...answer.years, ...rated.map((work) => work.year)];
  options.scales = {
    x: axis("Year of publication", {
      type: "linear",
      min: Math.min(...years) - 1,
      max: Math.max(...years) + 1,
      grid: { display: false },
      ticks: { precision: 0, callback: String },
    }),
    y: axis("Ratings, cumulative", { beginAtZero: true, ticks: { callback: compact } }),
    rating: axis("Average rating", { position: "right", grace: "15%", grid: { display: false } }),
  };
  const label = `${answer.name}: cumulative ratings and each work's average, by year`;
  return [
    h(
      "p",
      h("strong", answer.name),
      h(
        "span.muted",
        ` · ${show(answer.work_count)} ${answer.work_count === 1 ? "work" : "works"}`,
      ),
    ),
    chart(label, { type: "scatter", data: { datasets }, options }),
    behind(answer),
  ];
}

function engagement({ engagement: works }) {
  if (!works.length)
    return empty("The source has no counts of written reviews. They come from text_reviews_count.");
  const data = works.map((book) => ({ x: book.ratings_count, y: book.engagement, book }));
  const options = {
    ...bookPoints((work) => [
      byline(work),
      `${show(work.ratings_count)} ratings, ${show(100 * work.engagement)} reviews per 100`,
    ]),
    scales: {
      x: logAxis("Ratings"),
      y: logAxis("Written reviews per rating", (share) => `${show(100 * share)}%`),
    },
  };
  const datasets = [
    {
      data,
      backgroundColor: `${colour("accent")}77`,
      borderWidth: 0,
      pointRadius: works.length > 1000 ? 2 : 3.5,
    },
  ];
  return [
    h("p.muted", `${show(works.length)} of the works that have reviews. Click one to open it.`),
    chart(
      "Engagement against ratings count",
      { type: "scatter", data: { datasets }, options },
      415,
    ),
  ];
}

function importance({ importance: models }) {
  if (!Object.keys(models).length) return empty("This release has no tree model.");
  const model = select(Object.keys(models), { onchange: draw });
  const box = h("div");
  function draw() {
    const entries = models[model.value]
      .slice(0, MOST_FEATURES)
      .map(({ name, share, description }) => ({
        label: name.split(/(?<=:)/),
        value: share,
        note: description,
      }));
    fill(box, bars("Feature importance", entries, "Share of importance", percent));
  }
  draw();
  return [h("div.row", field("Model", model)), box];
}

function evaluation({ metrics, tables }) {
  const row = ([name, { value, standard_error, higher_is_better }]) => ({
    Measure: h("code", name),
    Better: higher_is_better ? "higher" : "lower",
    Value: value,
    "Standard error": standard_error,
  });
  return [
    Object.keys(metrics).length > 0 && [
      h("h3", "Held out during the build"),
      table(Object.entries(metrics).map(row)),
    ],
    tables.map(({ title, rows }) =>
      h("details.fold", h("summary", h("strong", title)), table(rows)),
    ),
    !tables.length &&
      h(
        "p.muted",
        "Run ",
        h("code", "shelfwise evaluate"),
        " to compare every model with its baselines here.",
      ),
  ];
}
