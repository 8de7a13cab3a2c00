"""The routes that the console's views call. None returns data about individual readers."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any

import bentoml
import numpy as np
from starlette.routing import Route

from shelfwise.arrays import NO_ROW
from shelfwise.books import TAG_KINDS
from shelfwise.books.scales import STARS
from shelfwise.errors import ModelUnavailableError, UnknownBookError
from shelfwise.home.folder import Home
from shelfwise.home.layout import View
from shelfwise.home.release import Release
from shelfwise.ratings.bias_model import TOPICS_AND_DESCRIPTIONS
from shelfwise.ratings.books import BookRater
from shelfwise.ratings.predictions import predict_ratings, rounded_list
from shelfwise.ratings.readers import ReaderRater
from shelfwise.recommend.recommenders import Recommenders
from shelfwise.recommend.registry import RANKER
from shelfwise.serving.operations import Answer, api_method, endpoint
from shelfwise.serving.schemas.ratings import PredictRequest, PredictResponse
from shelfwise.store.snapshot import Snapshot

from . import console_schemas as schemas
from . import console_tables as tables
from .console_tables import Row

MAP_POINTS = 10_000
SCATTER_POINTS = 3_000


@endpoint(schemas.Status)
def console_status(snapshot: Snapshot, request: schemas.NoFields) -> Answer:
    """The release being served, the others that are kept, and the import's report."""
    releases = [
        {
            "name": release.name,
            "as_of": release.as_of.timestamp(),
            "rows": release.manifest.rows,
            # Base names only, so that the server's folders and database hosts are not exposed.
            "sources": [
                PurePosixPath(s.partition("?")[0]).name for s in release.manifest.all_sources
            ],
        }
        for release in Home(snapshot.settings.home).releases()
    ]
    return {
        "simulated": snapshot.cached(tables.is_simulated),
        "rating_scale": snapshot.index.rating_scale,
        "models": _model_names(snapshot),
        "newest_event": snapshot.cached(tables.newest_event),
        "releases": releases,
        "import_report": json.loads((snapshot.release.tables / "report.json").read_text()),
        "notes": snapshot.release.manifest.notes,
    }


@endpoint(schemas.BookDetails, [UnknownBookError])
def console_book(snapshot: Snapshot, request: schemas.BookQuery) -> Answer:
    """A book's editions, series and tags, and its online features by view."""
    release, row = snapshot.release, snapshot.index.listed_book(request.book_id)
    ids = _entity_ids(snapshot, row)
    work = tables.work(release, ids["work_id"])
    return {
        "book_id": request.book_id,
        "title": snapshot.index.titles[row],
        "authors": snapshot.index.authors(row),
        **{name: work[name] for name in ("work_id", "series", "series_position")},
        "tags": {kind: work[kind] for kind in TAG_KINDS},
        "editions": tables.editions(release, ids["work_id"]),
        "volumes": tables.works_with(release, "series_id", work["series_id"]),
        "views": [
            _view_details(snapshot, view, ids[view.join_key])
            for view in release.layout.views.values()
            if view.join_key in ids
        ],
    }


@endpoint(schemas.TagMap)
def console_tag_map(snapshot: Snapshot, request: schemas.MapQuery) -> Answer:
    """Works on the map of one kind of tag; beyond 10,000 tagged works, a uniform sample."""
    sample = tables.sample_of_works(snapshot.release, MAP_POINTS, request.kind)
    axes = {axis: f"work_tags:{request.kind}_{axis}" for axis in "xy"}
    works = _with_features(snapshot, sample, rating="work:average_rating", **axes)
    return {
        "total": sample[0]["total"] if sample else 0,
        "sampled": len(sample),
        "works": [work for work in works if work["x"] is not None],
    }


@endpoint(schemas.AuthorDetails, [UnknownBookError])
def console_author(snapshot: Snapshot, request: schemas.BookQuery) -> Answer:
    """The popularity over time of a book's first author, and their works' ratings."""
    row = snapshot.index.listed_book(request.book_id)
    author_id = _entity_ids(snapshot, row).get("author_id", "")
    features = snapshot.values("author", [author_id])[0] or {}
    works = tables.works_with(snapshot.release, "author_id", author_id)
    return {
        "name": next(iter(snapshot.index.authors(row)), None),
        "work_count": features.get("work_count"),
        "years": _jsonable(features.get("publication_years")) or [],
        "cumulative_ratings": _jsonable(features.get("cumulative_ratings")) or [],
        "works": _with_features(snapshot, works, rating="work:average_rating"),
    }


@endpoint(schemas.Insights)
def console_insights(snapshot: Snapshot, request: schemas.NoFields) -> Answer:
    """Engagement for a sample of works, feature importance, and the evaluation's tables."""
    release = snapshot.release
    sample = tables.sample_of_works(release, SCATTER_POINTS)
    counts = {name: f"work:{name}" for name in ("ratings_count", "engagement")}
    evaluation = Home(snapshot.settings.home).evaluation_file(release.name)
    return {
        "engagement": [w for w in _with_features(snapshot, sample, **counts) if w["engagement"]],
        "importance": snapshot.cached(_importance),
        "metrics": {name: asdict(metric) for name, metric in release.manifest.metrics.items()},
        "tables": json.loads(evaluation.read_text()) if evaluation.exists() else [],
    }


ROUTES = [
    Route("/v1/console/status", console_status),
    Route("/v1/console/book", console_book),
    Route("/v1/console/tag-map", console_tag_map),
    Route("/v1/console/author", console_author),
    Route("/v1/console/insights", console_insights),
]


class ConsoleMethods:
    @bentoml.api(route="/v1/console/export", input_spec=schemas.ExportRequest)
    @api_method(schemas.ExportMatches)
    def console_export(self, snapshot: Snapshot, request: schemas.ExportRequest) -> Answer:
        """Match a Goodreads or StoryGraph export to the catalogue. Nothing of it is stored."""
        from shelfwise.importing.exports import match_export, read_export  # imports pandas

        index, identities = snapshot.index, snapshot.release.identities
        entries = read_export(request.text.encode(errors="replace"))
        match = match_export(entries, identities, index.rating_scale or STARS)
        rows = index.books.rows(book_id for book_id, _ in match.history)
        return {
            "history": [
                book | {"rating": rating}
                for book, (_, rating) in zip(index.describe(rows), match.history, strict=True)
            ],
            "abandoned_work_ids": index.works.take(index.works_of(match.abandoned)),
            "unmatched": [
                {"title": e.book.title, "authors": e.book.authors} for e in match.unmatched
            ],
        }

    @bentoml.api(route="/v1/console/predict", input_spec=PredictRequest)
    @api_method(PredictResponse, [ModelUnavailableError])
    def console_predict(self, snapshot: Snapshot, request: PredictRequest) -> Answer:
        """As /v1/ratings/predict, for a console whose ratings service runs at another address."""
        predictions = predict_ratings(snapshot, request.books, request.reader_id, request.explain)
        return {"predictions": predictions}


def _entity_ids(snapshot: Snapshot, book: int) -> dict[str, str]:
    """The ids of a book and of its work, author and publisher, where known, by join key."""
    index = snapshot.index
    keys = index.keys_of_books(np.array([book]))
    return {key: index.ids[key][row] for key, (row,) in keys.items() if row != NO_ROW}


def _view_details(snapshot: Snapshot, view: View, entity_id: str) -> Row:
    values = snapshot.values(view.name, [entity_id])[0] or {}
    return {
        "name": view.name,
        "description": view.description,
        "entity_id": entity_id,
        "changed_at": tables.last_change(snapshot.release, view, entity_id),
        "features": [
            {"name": f.name, "description": f.description, "value": _jsonable(values.get(f.name))}
            for f in view.features
        ],
    }


def _jsonable(value: Any) -> Any:
    return rounded_list(value) if isinstance(value, np.ndarray) else value


def _with_features(snapshot: Snapshot, works: list[Row], **refs: str) -> list[Row]:
    """Add online features to each work. `refs` maps an output name to a "view:feature"."""
    if not works:
        return []
    rows = snapshot.index.works.rows(work["work_id"] for work in works)
    matrix = snapshot.features.matrix(",".join(refs.values()), snapshot.index.keys_of_works(rows))
    return [
        work | dict(zip(refs, values, strict=True))
        for work, values in zip(works, rounded_list(matrix), strict=True)
    ]


def _model_names(snapshot: Snapshot) -> list[str]:
    try:
        return [RANKER, *snapshot.cached(Recommenders.load).served]
    except ModelUnavailableError:
        return []


def _importance(release: Release) -> dict[str, list[Row]]:
    """For each tree model, each feature's share of the total importance, largest first."""
    weights: dict[str, dict[str, float]] = {}
    with suppress(ModelUnavailableError):
        rows = BookRater.load(release).importance()
        weights["Book rating"] = {r["feature"]: r["importance"] for r in rows}
    with suppress(ModelUnavailableError):
        rater = ReaderRater.load(release).model
        weights["Reader rating"] = dict(zip(rater.inputs.names, rater.importance, strict=True))
    descriptions = {name: text for name, (_, text) in TOPICS_AND_DESCRIPTIONS.items()}
    with suppress(ModelUnavailableError):
        recommenders = Recommenders.load(release)
        descriptions |= recommenders.ranking_feature_descriptions()
        if ranker := recommenders.ranker:
            gains = ranker.trees.booster.feature_importance("gain").tolist()
            weights["Ranker"] = dict(zip(ranker.trees.inputs, gains, strict=True))
    descriptions |= {
        f.ref: f.description for v in release.layout.views.values() for f in v.features
    }
    return {
        model: [
            {"name": name, "share": weight / total, "description": descriptions.get(name)}
            for name, weight in Counter(inputs).most_common()
        ]
        for model, inputs in weights.items()
        if (total := sum(inputs.values()))
    }
