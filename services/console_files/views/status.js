// What is being served, how fresh it is, and what import made of the source.

import { behind } from "../api.js";
import { ago, card, figures, h, heading, show, table, words } from "../dom.js";

const moment = (unixSeconds) =>
  new Date(1000 * unixSeconds).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export default function status(served) {
  const current = served.releases.find((release) => release.name === served.release);
  const notes = [...served.import_report.notes, ...served.notes];
  return [
    heading("Status", ["Serving release ", h("code", served.release), "."]),
    card(
      null,
      figures(
        ["Built", ago(current.as_of), moment(current.as_of)],
        [
          "Newest event",
          ...(served.newest_event
            ? [ago(served.newest_event), moment(served.newest_event)]
            : ["–", "No event has a time"]),
        ],
        ...["books", "works", "readers", "events"].map((name) => [
          words(name),
          show(current.rows[name]),
        ]),
      ),
    ),
    card(
      "Releases",
      table(
        served.releases.map(({ name, as_of, sources, rows }) => ({
          Release: h(
            "span.chips",
            h("code", name),
            name === served.release && h("span.chip.good", "serving"),
          ),
          Built: moment(as_of),
          From: sources.join(", "),
          Books: rows.books,
          Readers: rows.readers,
          Events: rows.events,
        })),
      ),
    ),
    card("Import report", importReport(served.import_report.tables)),
    notes.length > 0 &&
      card(
        "Notes from the build",
        notes.map((note) => h("p", note)),
      ),
    behind(served),
  ];
}

function importReport(tables) {
  const findings = tables.flatMap((source) =>
    ["rejected", "repaired"].flatMap((outcome) =>
      Object.entries(source[outcome]).map(([Reason, Rows]) => ({
        Table: source.name,
        Outcome: words(outcome),
        Reason,
        Rows,
      })),
    ),
  );
  return [
    table(
      tables.map(({ name, kind, read, kept }) => ({
        Table: name,
        "Read as": words(kind),
        Rows: read,
        Kept: kept,
        Rejected: read - kept,
      })),
    ),
    findings.length ? table(findings) : h("p.muted", "Nothing was rejected or needed repair."),
  ];
}
