// Status: the releases, the age of the current one, and its import report.

import { apiCall } from "../api.js";
import { ago, card, figures, formatValue, h, heading, humanize, table } from "../dom.js";

const dateTime = (unixSeconds) =>
  new Date(1000 * unixSeconds).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export default function status(response) {
  const current = response.releases.find((release) => release.name === response.release);
  const notes = [...response.import_report.notes, ...response.notes];
  return [
    heading("Status", ["Serving release ", h("code", response.release), "."]),
    card(
      null,
      figures(
        ["Built", ago(current.as_of), dateTime(current.as_of)],
        response.newest_event
          ? ["Newest event", ago(response.newest_event), dateTime(response.newest_event)]
          : ["Newest event", "–", "No event has a time"],
        ...["books", "works", "readers", "events"].map((name) => [
          humanize(name),
          formatValue(current.rows[name]),
        ]),
      ),
    ),
    card(
      "Releases",
      table(
        response.releases.map(({ name, as_of, sources, rows }) => ({
          Release: h(
            "span.chips",
            h("code", name),
            name === response.release && h("span.chip.good", "serving"),
          ),
          Built: dateTime(as_of),
          From: sources.join(", "),
          Books: rows.books,
          Readers: rows.readers,
          Events: rows.events,
        })),
      ),
    ),
    card("Import report", importReport(response.import_report.tables)),
    notes.length > 0 &&
      card(
        "Notes from the build",
        notes.map((note) => h("p", note)),
      ),
    apiCall(response),
  ];
}

function importReport(tables) {
  const findings = tables.flatMap((source) =>
    ["rejected", "repaired"].flatMap((outcome) =>
      Object.entries(source[outcome]).map(([Reason, Rows]) => ({
        Table: source.name,
        Outcome: humanize(outcome),
        Reason,
        Rows,
      })),
    ),
  );
  return [
    table(
      tables.map(({ name, kind, read, kept }) => ({
        Table: name,
        "Read as": humanize(kind),
        Rows: read,
        Kept: kept,
        Rejected: read - kept,
      })),
    ),
    findings.length ? table(findings) : h("p.muted", "Nothing was rejected or needed repair."),
  ];
}
