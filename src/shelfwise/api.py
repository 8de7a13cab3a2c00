"""The Python API. Each function imports what it needs, so that `import shelfwise` is quick."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from shelfwise.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from feast import FeatureStore

    from shelfwise.pipeline.programs import Programs
    from shelfwise.settings import Settings
    from shelfwise.store.snapshot import Snapshot

    Books: TypeAlias = Iterable[str | Mapping[str, Any]] | pd.DataFrame
    """Book ids, dicts with the fields of the HTTP request, or a DataFrame with such columns."""


def build(
    *sources: str | PathLike[str],
    train: bool = True,
    append: bool = False,
    force: bool = False,
    home: str | PathLike[str] | None = None,
) -> str:
    """What `shelfwise build` does, with the same settings. Returns the new release's name."""
    from shelfwise.pipeline.build import build_release
    from shelfwise.settings import load_settings

    settings, named = load_settings(home=home), [fspath(source) for source in sources]
    return build_release(settings, programs(), named, train, append=append, force=force).name


def connect(home: str | PathLike[str] | None = None) -> Connection:
    """Answer in this process from a home's current release. By default it is the settings' home."""
    from shelfwise.settings import load_settings

    return Connection(load_settings(home=home))


class Connection:
    """Each result has a row for each item of the HTTP answer, and its other fields in `attrs`.

    It follows new releases as the services do. Use it from one thread at a time.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings, self._resources = settings, ExitStack()
        weakref.finalize(self, self._resources.close)
        self._snapshot: Snapshot | None = None
        self._current()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._snapshot = None
        self._resources.close()

    def recommend(
        self, reader_id: str | None = None, history: Books = (), n: int = 10, **options: Any
    ) -> pd.DataFrame:
        """What a reader should read next. `options` are the other fields of the HTTP request."""
        from shelfwise.recommend import answers
        from shelfwise.serving import schemas

        given = {"reader_id": reader_id, "history": _records(history, schemas.Read), "n": n}
        request = schemas.parse(schemas.RecommendRequest, given | options)
        return self._frame(
            lambda s: answers.recommend(s, request.query(s), request.options()),
            "items",
            schemas.Item,
        )

    def similar(self, book_id: str, n: int = 10, **options: Any) -> pd.DataFrame:
        """Books like one book."""
        from shelfwise.recommend import answers
        from shelfwise.serving import schemas

        request = schemas.parse(schemas.SimilarRequest, {"book_id": book_id, "n": n} | options)
        return self._frame(
            lambda s: answers.similar(s, request.book_id, request.options()), "items", schemas.Item
        )

    def search(self, q: str, n: int = 10) -> pd.DataFrame:
        """Books by words of their title, series or authors, or by their ISBN."""
        from shelfwise.search import search_books
        from shelfwise.serving import schemas

        request = schemas.parse(schemas.SearchRequest, {"q": q, "n": n})
        return self._frame(lambda s: search_books(s, request.q, request.n), "items", schemas.Book)

    def predict(
        self, books: Books, reader_id: str | None = None, *, explain: bool = False
    ) -> pd.DataFrame:
        """Each book's average rating, or one reader's rating of it. There may be any number."""
        from shelfwise.ratings.predictions import predict_ratings
        from shelfwise.serving import schemas

        records, size = _records(books, schemas.BookInput), schemas.MAX_BATCH
        given = {"reader_id": reader_id, "explain": explain}
        requests = [
            schemas.parse(schemas.PredictRequest, given | {"books": records[start : start + size]})
            for start in range(0, len(records), size)
        ]

        def answer(snapshot: Snapshot) -> dict[str, Any]:
            parts = (predict_ratings(snapshot, r.books, r.reader_id, r.explain) for r in requests)
            return {"predictions": [prediction for part in parts for prediction in part]}

        return self._frame(answer, "predictions", schemas.Prediction)

    def _current(self) -> Snapshot:
        from shelfwise.home.folder import Home
        from shelfwise.store.snapshot import open_snapshot

        name = Home(self._settings.home).current_name()
        if self._snapshot is None or self._snapshot.release.name != name:
            self.close()
            self._snapshot = self._resources.enter_context(open_snapshot(self._settings))
        return self._snapshot

    def _frame(
        self, answer: Callable[[Snapshot], dict[str, Any]], key: str, row_type: Any
    ) -> pd.DataFrame:
        import orjson
        import pandas as pd

        from shelfwise.store.interfaces import NotFilledError

        try:
            fields = answer(snapshot := self._current())
        except NotFilledError:  # Redis has lost keys. Opening the release again refills it.
            snapshot.backend.mark_filled(False)
            self.close()
            fields = answer(snapshot := self._current())
        # Through JSON, so that numbers and lists are exactly those of the HTTP answer.
        fields = orjson.loads(orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY))
        rows = fields.pop(key)
        frame = pd.DataFrame(rows, columns=None if rows else list(row_type.__annotations__))
        frame.attrs = fields | {"release": snapshot.release.name}
        return frame


def _records(books: Books, row_type: Any) -> list[Any]:
    """Dicts for a request. Of a DataFrame, only the columns that `row_type` has are read."""
    import pandas as pd

    if isinstance(books, pd.DataFrame):
        columns = books.filter(known := list(row_type.__annotations__))
        if columns.columns.empty:
            raise InputError(f"The DataFrame has {list(books)}, and needs some of {known}.")
        return list(columns.astype(object).where(columns.notna(), None).to_dict("records"))
    listed = [books] if isinstance(books, str | Mapping) else books
    return [book if isinstance(book, Mapping) else {"book_id": book} for book in listed]


def feature_store(settings: Settings | None = None) -> FeatureStore:
    """A Feast store on the current release. It raises an error once that release is pruned."""
    from shelfwise.settings import load_settings
    from shelfwise.store.release_store import release_store

    return release_store(settings or load_settings())


def historical_features(
    frame: pd.DataFrame, features: str | Sequence[str], settings: Settings | None = None
) -> pd.DataFrame:
    """`frame`, row for row, with each feature as it was at the row's time.

    `features` names feature services, views or "view:feature"s; each feature becomes a column
    `view__feature`. Keys are columns such as `book_id` and `reader_id`. The time is in
    `event_timestamp` or `timestamp`, in UTC if naive; with neither, it is now.
    """
    from shelfwise.home.folder import Home
    from shelfwise.log.feedback_log import FeedbackLog
    from shelfwise.settings import load_settings
    from shelfwise.store.training_set import join_history

    settings = settings or load_settings()
    release = Home(settings.home).current()
    names = [features] if isinstance(features, str) else features
    with FeedbackLog(settings) as log:
        return join_history(release, frame, names, log, settings.ray_address)


def programs() -> Programs:
    """What a build runs from `training/` and `feature_repo/`. Lower layers import neither."""
    from shelfwise.pipeline.programs import Programs
    from shelfwise.store.definitions import Definitions
    from shelfwise.training import train_ratings, train_recommenders

    training = {"ratings": train_ratings, "recommenders": train_recommenders}
    return Programs(training, partial(Definitions.load, "shelfwise.feature_repo"))
