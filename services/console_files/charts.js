// Chart.js helpers, styled from the page's CSS variables.

import { bookUrl } from "./books.js";
import { formatValue, h } from "./dom.js";

export const cssVar = (name) =>
  getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** An element with its Chart instance as `.chart`. `label` describes it to a screen reader. */
export function chart(label, config, height = 320) {
  // Chart.js keeps every chart until destroy(), so free those that have left the page.
  for (const old of Object.values(Chart.instances)) {
    if (old.wasAttached && !old.canvas.isConnected) old.destroy();
  }
  Chart.defaults.color = cssVar("muted");
  Chart.defaults.borderColor = cssVar("line");
  Chart.defaults.font.family = cssVar("sans");
  Chart.defaults.animation = false;
  Chart.defaults.maintainAspectRatio = false;
  Chart.defaults.locale = "en";
  Chart.defaults.plugins.legend.display = false;
  Object.assign(Chart.defaults.plugins.tooltip, { displayColors: false, padding: 10 });

  const canvas = h("canvas", { role: "img", "aria-label": label });
  const box = h("div.chart", { "--height": `${height}px` }, canvas);
  const resize = (instance) => (instance.wasAttached ||= canvas.isConnected);
  box.chart = new Chart(canvas, { ...config, plugins: [{ id: "trackAttached", resize }] });
  return box;
}

export const axis = (text, options = {}) => ({
  title: { display: true, text },
  border: { display: false },
  ...options,
});

/** A logarithmic axis with ticks at powers of ten, if it spans at least two. */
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
  const book = (instance, [point]) =>
    point && instance.data.datasets[point.datasetIndex].data[point.index].book;
  return {
    interaction: { mode: "nearest", intersect: true },
    onHover: (_, points, instance) =>
      (instance.canvas.style.cursor = book(instance, points) ? "pointer" : ""),
    onClick: (_, points, instance) =>
      book(instance, points) && location.assign(bookUrl(book(instance, points).book_id)),
    plugins: {
      tooltip: {
        filter: (point, index) => point.raw.book && index === 0,
        callbacks: {
          title: ([point]) => point?.raw.book.title,
          label: (point) => describe(point.raw.book),
        },
      },
    },
  };
}

/** Horizontal bars from {label, value, note}. A label may be a list of lines. */
export function bars(label, entries, unit, format = formatValue) {
  const values = entries.map((entry) => entry.value);
  const backgroundColor = values.map((value) => cssVar(value < 0 ? "negative" : "accent"));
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
          ticks: { color: cssVar("text"), autoSkip: false },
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
  const summary = entries.map((entry) => `${entry.label} ${format(entry.value)}`).join("; ");
  return chart(`${label}: ${summary}`, config, 64 + 34 * entries.length);
}
