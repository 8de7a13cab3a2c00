// Insights: an author over time, engagement, feature importance and evaluation results.

import { apiCall, get } from "../api.js";
import { byline, exampleBook, picker } from "../books.js";
import { axis, bars, bookPoints, chart, compact, cssVar, logAxis } from "../charts.js";
import {
  card,
  empty,
  field,
  fill,
  formatValue,
  h,
  heading,
  percent,
  region,
  select,
  table,
} from "../dom.js";

const MAX_FEATURES = 10;

export default function insights() {
  const authorChart = region(async () => author(await exampleBook()));
  const search = picker("Find an author, or one of their books", (book) =>
    authorChart.load(() => author(book)),
  );
  return [
    heading("Insights", "Catalogue statistics, feature importance and model accuracy."),
    card(null, h("div.row.space-between", h("h2", "An author over time"), search), authorChart),
    region(async () => {
      const response = await get("/v1/console/insights");
      return h(
        "div.stack",
        h(
          "div.columns",
          card("Engagement against ratings count", engagement(response)),
          card("Feature importance", importance(response)),
        ),
        card("Evaluation", evaluation(response)),
        apiCall(response),
      );
    }),
  ];
}

async function author(book) {
  if (!book?.authors.length) return empty("Pick a book that has an author.");
  const response = await get("/v1/console/author", { book_id: book.book_id });
  const rated = response.works.filter((work) => work.year != null && work.rating != null);
  if (!rated.length && !response.years.length)
    return empty(`No work by ${response.name} has both a year and ratings.`);
  const datasets = [
    {
      label: "A work's average rating",
      data: rated.map((work) => ({ x: work.year, y: work.rating, book: work })),
      yAxisID: "rating",
      backgroundColor: `${cssVar("gold")}cc`,
      borderWidth: 0,
      pointRadius: rated.length > 60 ? 3 : 6,
      pointHoverRadius: 8,
    },
    {
      type: "line",
      label: "Ratings of all works published by then",
      data: response.years.map((x, index) => ({ x, y: response.cumulative_ratings[index] })),
      stepped: true,
      fill: true,
      borderColor: cssVar("accent"),
      backgroundColor: `${cssVar("accent")}22`,
      borderWidth: 2,
      pointRadius: response.years.length > 1 ? 0 : 4,
    },
  ];
  const options = bookPoints((work) => `${work.year}, rated ${work.rating.toFixed(2)}`);
  options.plugins.legend = {
    display: true,
    align: "end",
    labels: { usePointStyle: true, boxHeight: 7 },
  };
  const years = [...response.years, ...rated.map((work) => work.year)];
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
  const label = `${response.name}: cumulative ratings and each work's average, by year`;
  const count = `${formatValue(response.work_count)} work${response.work_count === 1 ? "" : "s"}`;
  return [
    h("p", h("strong", response.name), h("span.muted", ` · ${count}`)),
    chart(label, { type: "scatter", data: { datasets }, options }),
    apiCall(response),
  ];
}

function engagement({ engagement: works }) {
  if (!works.length)
    return empty("The source has no counts of written reviews. They come from text_reviews_count.");
  const per100 = (share) => formatValue(100 * share);
  const data = works.map((book) => ({ x: book.ratings_count, y: book.engagement, book }));
  const options = {
    ...bookPoints((work) => [
      byline(work),
      `${formatValue(work.ratings_count)} ratings, ${per100(work.engagement)} reviews per 100`,
    ]),
    scales: {
      x: logAxis("Ratings"),
      y: logAxis("Written reviews per rating", (share) => `${per100(share)}%`),
    },
  };
  const pointRadius = works.length > 1000 ? 2 : 3.5;
  const dataset = { data, backgroundColor: `${cssVar("accent")}77`, borderWidth: 0, pointRadius };
  const config = { type: "scatter", data: { datasets: [dataset] }, options };
  const count = formatValue(works.length);
  return [
    h("p.muted", `${count} of the works that have reviews. Click one to open it.`),
    chart("Engagement against ratings count", config, 415),
  ];
}

function importance({ importance: models }) {
  if (!Object.keys(models).length) return empty("This release has no tree model.");
  const model = select(Object.keys(models), { onchange: draw });
  const box = h("div");
  function draw() {
    const entries = models[model.value]
      .slice(0, MAX_FEATURES)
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
      h("details.collapsible", h("summary", h("strong", title)), table(rows)),
    ),
    !tables.length &&
      h("p.muted", "Run ", h("code", "shelfwise evaluate"), " to compare models with baselines."),
  ];
}
