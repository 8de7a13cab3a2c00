// Chart.js, in the page's own colours.

import { bookUrl } from "./books.js";
import { h, show } from "./dom.js";

export const colour = (name) =>
  getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** A box that holds a chart, as `box.chart`. `label` describes it to a screen reader. */
export function chart(label, config, height = 320) {
  // Views are replaced whole, and Chart.js keeps a chart alive until it is told otherwise.
  for (const old of Object.values(Chart.instances)) {
    if (old.wasShown && !old.canvas.isConnected) old.destroy();
  }
  Chart.defaults.color = colour("muted");
  Chart.defaults.borderColor = colour("line");
  Chart.defaults.font.family = colour("sans");
  Chart.defaults.animation = false;
  Chart.defaults.maintainAspectRatio = false;
  Chart.defaults.locale = "en";
  Chart.defaults.plugins.legend.display = false;
  Object.assign(Chart.defaults.plugins.tooltip, { displayColors: false, padding: 10 });

  const canvas = h("canvas", { role: "img", "aria-label": label });
  const box = h("div.chart", { "--height": `${height}px` }, canvas);
  const noteShown = { id: "noteShown", resize: (shown) => (shown.wasShown ||= canvas.isConnected) };
  box.chart = new Chart(canvas, { ...config, plugins: [noteShown] });
  return box;
}

export const axis = (text, more = {}) => ({
  title: { display: true, text },
  border: { display: false },
  ...more,
});

/** Only powers of ten are marked. */
export function logAxis(text, format = compact) {
  const afterBuildTicks = (scale) => {
    const powers = scale.ticks.filter(({ value }) =>
      Number.isInteger(+Math.log10(value).toFixed(6)),
    );
    if (powers.length > 1) scale.ticks = powers;
  };
  return axis(text, { type: "logarithmic", afterBuildTicks, ticks: { callback: format } });
}

export const compact = (value) => value.toLocaleString("en", { notation: "compact" });

/** Options for points that are books: a tooltip with the title, and a click that opens the book. */
export function bookPoints(describe) {
  const book = (shown, [point]) =>
    point && shown.data.datasets[point.datasetIndex].data[point.index].book;
  return {
    interaction: { mode: "nearest", intersect: true },
    onHover: (_, points, shown) =>
      (shown.canvas.style.cursor = book(shown, points) ? "pointer" : ""),
    onClick: (_, points, shown) =>
      book(shown, points) && location.assign(bookUrl(book(shown, points).book_id)),
    plugins: {
      tooltip: {
        filter: (point, place) => point.raw.book && place === 0,
        callbacks: {
          title: ([point]) => point?.raw.book.title,
          label: (point) => describe(point.raw.book),
        },
      },
    },
  };
}

/** Horizontal bars from {label, value, note}. A label may be a list of lines. */
export function bars(label, entries, unit, format = show) {
  const values = entries.map((entry) => entry.value);
  const backgroundColor = values.map((value) => colour(value < 0 ? "down" : "accent"));
  const config = {
    type: "bar",
    data: {
      labels: entries.map((entry) => entry.label),
      datasets: [{ data: values, backgroundColor, borderRadius: 3, maxBarThickness: 16 }],
    },
    options: {
      indexAxis: "y",
      scales: {
        x: axis(unit, { ticks: { callback: format, maxTicksLimit: 7 } }),
        y: {
          grid: { display: false },
          border: { display: false },
          ticks: { color: colour("ink"), autoSkip: false },
        },
      },
      plugins: {
        tooltip: {
          callbacks: {
            label: (bar) => format(bar.raw),
            footer: ([bar]) => entries[bar.dataIndex].note,
          },
        },
      },
    },
  };
  const spoken = entries.map((entry) => `${entry.label} ${format(entry.value)}`).join("; ");
  return chart(`${label}: ${spoken}`, config, 64 + 34 * entries.length);
}
