// The UMAP map of one kind of tag: each point is a work.

import { apiCall, get } from "../api.js";
import { byline } from "../books.js";
import { bookPoints, chart, cssVar } from "../charts.js";
import {
  card,
  debounced,
  empty,
  field,
  fill,
  formatValue,
  h,
  heading,
  region,
  select,
} from "../dom.js";

const KINDS = { subjects: "Subjects", people: "People", places: "Places", times: "Times" };
// Both palettes can be told apart with the common kinds of colour blindness, in light and dark.
const TAG_COLOURS = [
  "#4477aa",
  "#ee6677",
  "#228833",
  "#ccbb44",
  "#66ccee",
  "#aa3377",
  "#ee7733",
  "#44aa99",
];
const RATING_COLOURS = ["#b2452a", "#dd8a4e", "#d9c27a", "#8fbf9f", "#3f9a94", "#1f6a8c"];
const NO_COLOUR = "#a8a397";

export default function tagMap() {
  const kind = select(KINDS, { onchange: () => map.load(load) });
  const colouring = select({ tag: "Tag", rating: "Average rating" }, { onchange: () => redraw() });
  const search = h("input", {
    type: "search",
    placeholder: "Title, author or tag",
    oninput: debounced(() => redraw()),
  });
  let redraw = () => {};

  async function load() {
    const requestedKind = kind.value;
    const response = await get("/v1/console/tag-map", { kind: requestedKind });
    if (!response.works.length) {
      return empty(
        `No ${requestedKind} are shared by enough works to draw a map. Add them to the books file, or run shelfwise enrich.`,
      );
    }
    const box = scatter(`A map of ${response.works.length} works by their ${requestedKind}`);
    const legendRow = h("div.chips");
    const count = h("small");
    const points = jitteredPoints(response.works);
    const byTag = tagGroups(points, (tag) => {
      search.value = search.value === tag ? "" : tag;
      redraw();
    });
    const byRating = ratingGroups(points);
    const render = () => {
      const { groups, legend } = colouring.value === "tag" ? byTag : byRating;
      const shown = draw(box.chart, groups, points, search.value.trim().toLowerCase());
      fill(legendRow, legend);
      fill(
        count,
        shown < points.length && `${formatValue(shown)} of `,
        `${formatValue(points.length)} works`,
        response.total > response.sampled && `, sampled from ${formatValue(response.total)}`,
      );
    };
    if (requestedKind === kind.value) redraw = render;
    render();
    const footer = h("div.row.space-between", count, zoomButtons(box.chart));
    return [legendRow, box, footer, apiCall(response)];
  }

  const map = region(load);
  return [
    heading(
      "Tag map",
      "Works with similar tags lie close together. Scroll to zoom, drag to move, and click a work to open it.",
    ),
    card(
      null,
      h("div.row", field("Map of", kind), field("Colour by", colouring), field("Find", search)),
      map,
    ),
  ];
}

function scatter(label) {
  const rating = (work) => work.rating != null && `Rated ${work.rating.toFixed(2)}`;
  const options = bookPoints((work) =>
    [byline(work), rating(work), work.tags.slice(0, 4).join(", ")].filter(Boolean),
  );
  options.plugins.zoom = {
    pan: { enabled: true },
    zoom: { wheel: { enabled: true }, pinch: { enabled: true } },
  };
  const hiddenAxis = { display: false, bounds: "data", grace: "4%" };
  options.scales = { x: hiddenAxis, y: hiddenAxis };
  const box = chart(label, { type: "scatter", data: { datasets: [] }, options });
  box.classList.add("map");
  return box;
}

/** Works with equal tags have equal coordinates, so offset them along a golden-angle spiral. */
function jitteredPoints(works) {
  const xs = works.map((work) => work.x);
  const step = (Math.max(...xs) - Math.min(...xs) || 1) / (works.length > 1500 ? 1500 : 190);
  const countAt = new Map();
  return works.map((book) => {
    const position = `${book.x} ${book.y}`;
    const index = countAt.get(position) ?? 0;
    countAt.set(position, index + 1);
    const [radius, angle] = [step * Math.sqrt(index), index * 2.4];
    const text = [book.title, ...book.authors, ...book.tags].join("\n").toLowerCase();
    return {
      x: book.x + radius * Math.cos(angle),
      y: book.y + 2 * radius * Math.sin(angle),
      book,
      text,
    };
  });
}

/** Greedily give each colour to the tag whose uncoloured works are most numerous and compact. */
function tagGroups(points, onPick) {
  const groups = [];
  const legend = [];
  const totalVariance = variance(points);
  let uncoloured = points;
  for (const colour of TAG_COLOURS) {
    const tagged = new Map();
    for (const point of uncoloured) {
      for (const tag of point.book.tags)
        (tagged.get(tag) ?? tagged.set(tag, []).get(tag)).push(point);
    }
    const [best] = [...tagged]
      // A tag such as "fiction" would colour half of the map, so skip very common tags.
      .filter(([, members]) => members.length <= Math.max(points.length / 4, 10))
      .map(([tag, members]) => {
        const compactness = Math.max(0, 1 - variance(members) / totalVariance);
        return { tag, members, score: (members.length - 1) * compactness ** 2 };
      })
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score);
    if (!best) break;
    groups.push({ colour, points: best.members });
    uncoloured = uncoloured.filter(({ book }) => !book.tags.includes(best.tag));
    const swatch = h("span.swatch", { "--colour": colour });
    legend.push(h("button.chip", { onclick: () => onPick(best.tag) }, swatch, best.tag));
  }
  return { groups: [...groups, { colour: NO_COLOUR, points: uncoloured }], legend };
}

function variance(points) {
  const mean = (value) => points.reduce((sum, point) => sum + value(point), 0) / points.length;
  return mean(({ x, y }) => x * x + y * y) - mean(({ x }) => x) ** 2 - mean(({ y }) => y) ** 2;
}

/** One colour for each quantile of the average rating. */
function ratingGroups(points) {
  const rated = points
    .filter(({ book }) => book.rating != null)
    .sort((a, b) => a.book.rating - b.book.rating);
  const size = Math.ceil(rated.length / RATING_COLOURS.length);
  const groups = RATING_COLOURS.map((colour, step) => ({
    colour,
    points: rated.slice(step * size, (step + 1) * size),
  }));
  const ramp = h("span.ramp", { "--ramp": `linear-gradient(90deg, ${RATING_COLOURS})` });
  const end = (index) => h("small", rated.at(index).book.rating.toFixed(2));
  groups.push({ colour: NO_COLOUR, points: points.filter(({ book }) => book.rating == null) });
  if (!rated.length) return { groups, legend: h("small", "No work here has an average rating.") };
  return { groups, legend: [end(0), ramp, end(-1)] };
}

/** Returns the number of matches. One dataset per colour draws faster than per-point colours. */
function draw(map, groups, points, searchText) {
  const matches = (point) => point.text.includes(searchText);
  const shown = points.filter(matches).length;
  const radius = (count) => (count > 1500 ? 2 : 4);
  const dataset = (data, backgroundColor, pointRadius) => ({
    data,
    backgroundColor,
    pointRadius,
    pointBorderWidth: 0,
    pointHoverRadius: 7,
    pointHitRadius: 2,
  });
  const unmatched = points.filter((point) => !matches(point));
  map.data.datasets = [
    ...groups.map((g) => dataset(g.points.filter(matches), `${g.colour}cc`, radius(shown))),
    dataset(unmatched, cssVar("line"), radius(points.length)),
  ];
  map.update();
  return shown;
}

function zoomButtons(map) {
  const button = (label, name, onclick) => h("button", { onclick, "aria-label": name }, label);
  const arrows = {
    "←": ["left", 80, 0],
    "↑": ["up", 0, 80],
    "↓": ["down", 0, -80],
    "→": ["right", -80, 0],
  };
  return h(
    "div.chips",
    Object.entries(arrows).map(([arrow, [direction, x, y]]) =>
      button(arrow, `Move ${direction}`, () => map.pan({ x, y })),
    ),
    button("+", "Zoom in", () => map.zoom(1.3)),
    button("−", "Zoom out", () => map.zoom(0.7)),
    button("Reset", null, () => map.resetZoom()),
  );
}
