// The UMAP map of one kind of tag: each point is a work.

import { behind, get } from "../api.js";
import { byline } from "../books.js";
import { bookPoints, chart, colour } from "../charts.js";
import { card, debounced, empty, field, fill, h, heading, region, select } from "../dom.js";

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
  const colouring = select({ tag: "Tag", rating: "Average rating" }, { onchange: () => repaint() });
  const search = h("input", {
    type: "search",
    placeholder: "Title, author or tag",
    oninput: debounced(() => repaint()),
  });
  let repaint = () => {};

  async function load() {
    const asked = kind.value;
    const answer = await get("/v1/console/tag-map", { kind: asked });
    if (!answer.works.length) {
      return empty(
        `No ${asked} are shared by enough works to draw a map. Add them to the books file, or run shelfwise enrich.`,
      );
    }
    const box = scatter(`A map of ${answer.works.length} works by their ${asked}`);
    const legend = h("div.chips");
    const count = h("small");
    const points = spread(answer.works);
    const byTag = tagGroups(points, (tag) => {
      search.value = search.value === tag ? "" : tag;
      repaint();
    });
    const byRating = ratingGroups(points);
    const paint = () => {
      const { groups, key } = colouring.value === "tag" ? byTag : byRating;
      const shown = draw(box.chart, groups, points, search.value.trim().toLowerCase());
      fill(legend, key);
      const sampled =
        answer.total > answer.sampled && `, sampled from ${answer.total.toLocaleString("en")}`;
      fill(
        count,
        shown < points.length && `${shown.toLocaleString("en")} of `,
        `${points.length.toLocaleString("en")} works`,
        sampled,
      );
    };
    if (asked === kind.value) repaint = paint;
    paint();
    return [legend, box, h("div.row.apart", count, zoomButtons(box.chart)), behind(answer)];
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
  const unmarked = { display: false, bounds: "data", grace: "4%" };
  const scales = { x: unmarked, y: unmarked };
  const box = chart(label, {
    type: "scatter",
    data: { datasets: [] },
    options: { ...options, scales },
  });
  box.classList.add("map");
  return box;
}

/** Works with equal tags have equal coordinates, so each such pile is fanned out in a spiral. */
function spread(works) {
  const xs = works.map((work) => work.x);
  const step = (Math.max(...xs) - Math.min(...xs) || 1) / (works.length > 1500 ? 1500 : 190);
  const piles = new Map();
  return works.map((book) => {
    const place = piles.get(`${book.x} ${book.y}`) ?? 0;
    piles.set(`${book.x} ${book.y}`, place + 1);
    const [radius, angle] = [step * Math.sqrt(place), place * 2.4];
    const text = [book.title, ...book.authors, ...book.tags].join("\n").toLowerCase();
    return {
      x: book.x + radius * Math.cos(angle),
      y: book.y + 2 * radius * Math.sin(angle),
      book,
      text,
    };
  });
}

/** Each colour goes to a tag that many of the works left have, and that holds them together. */
function tagGroups(points, onPick) {
  const groups = [];
  const key = [];
  const overall = variance(points);
  let rest = points;
  for (const shade of TAG_COLOURS) {
    const tagged = new Map();
    for (const point of rest) {
      for (const tag of point.book.tags)
        (tagged.get(tag) ?? tagged.set(tag, []).get(tag)).push(point);
    }
    const [best] = [...tagged]
      // A tag such as "fiction" would paint half of the map, and tell little.
      .filter(([, members]) => members.length <= Math.max(points.length / 4, 10))
      .map(([tag, members]) => {
        const closeness = Math.max(0, 1 - variance(members) / overall);
        return { tag, members, score: (members.length - 1) * closeness ** 2 };
      })
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score);
    if (!best) break;
    groups.push({ colour: shade, points: best.members });
    rest = rest.filter(({ book }) => !book.tags.includes(best.tag));
    key.push(
      h(
        "button.chip",
        { onclick: () => onPick(best.tag) },
        h("span.swatch", { "--colour": shade }),
        best.tag,
      ),
    );
  }
  return { groups: [...groups, { colour: NO_COLOUR, points: rest }], key };
}

function variance(points) {
  const mean = (value) => points.reduce((sum, point) => sum + value(point), 0) / points.length;
  return mean(({ x, y }) => x * x + y * y) - mean(({ x }) => x) ** 2 - mean(({ y }) => y) ** 2;
}

/** Equal numbers of works in each colour. */
function ratingGroups(points) {
  const rated = points
    .filter(({ book }) => book.rating != null)
    .sort((a, b) => a.book.rating - b.book.rating);
  const size = Math.ceil(rated.length / RATING_COLOURS.length);
  const groups = RATING_COLOURS.map((shade, step) => ({
    colour: shade,
    points: rated.slice(step * size, (step + 1) * size),
  }));
  const ramp = h("span.ramp", { "--ramp": `linear-gradient(90deg, ${RATING_COLOURS})` });
  const end = (place) => h("small", rated.at(place).book.rating.toFixed(2));
  return {
    groups: [
      ...groups,
      { colour: NO_COLOUR, points: points.filter(({ book }) => book.rating == null) },
    ],
    key: rated.length ? [end(0), ramp, end(-1)] : h("small", "No work here has an average rating."),
  };
}

/** One dataset to a colour, which Chart.js draws far faster than a colour to a point. */
function draw(map, groups, points, wanted) {
  const matches = (point) => point.text.includes(wanted);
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
  map.data.datasets = [
    ...groups.map((group) =>
      dataset(group.points.filter(matches), `${group.colour}cc`, radius(shown)),
    ),
    dataset(
      points.filter((point) => !matches(point)),
      colour("line"),
      radius(points.length),
    ),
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
    Object.entries(arrows).map(([arrow, [way, x, y]]) =>
      button(arrow, `Move ${way}`, () => map.pan({ x, y })),
    ),
    button("+", "Zoom in", () => map.zoom(1.3)),
    button("−", "Zoom out", () => map.zoom(0.7)),
    button("Reset", null, () => map.resetZoom()),
  );
}
