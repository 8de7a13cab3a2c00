"""What `shelfwise.connect` returns: the services' answers in this process, as DataFrames."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any, Self

import orjson
import pandas as pd

from shelfwise.errors import InputError
from shelfwise.home.folder import Home
from shelfwise.ratings.predictions import predict_ratings
from shelfwise.recommend import answers
from shelfwise.search.answers import search_books
from shelfwise.serving.schemas import MAX_BATCH, parse
from shelfwise.serving.schemas.lists import Item, Read, RecommendRequest, SimilarRequest
from shelfwise.serving.schemas.ratings import BookInput, Prediction, PredictRequest
from shelfwise.serving.schemas.search import Found, SearchRequest
from shelfwise.settings import Settings
from shelfwise.store.interfaces import NotFilledError
from shelfwise.store.snapshot import Snapshot, open_snapshot

type Books = Iterable[str | Mapping[str, Any]] | pd.DataFrame
"""Book ids, dicts with the fields of the HTTP request, or a DataFrame with such columns."""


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
        given = {"reader_id": reader_id, "history": _records(history, Read), "n": n}
        request = parse(RecommendRequest, given | options)
        return self._frame(
            lambda s: answers.recommend(s, request.query(s), request.options()),
            "items",
            Item,
        )

    def similar(self, book_id: str, n: int = 10, **options: Any) -> pd.DataFrame:
        """Books like one book."""
        request = parse(SimilarRequest, {"book_id": book_id, "n": n} | options)
        return self._frame(
            lambda s: answers.similar(s, request.book_id, request.options()),
            "items",
            Item,
        )

    def search(self, q: str, n: int = 10, **options: Any) -> pd.DataFrame:
        """Books by ISBN, title, series, author or topic. `options` are filters and `reader_id`."""
        request = parse(SearchRequest, {"q": q, "n": n} | options)
        return self._frame(
            lambda s: search_books(s, request.q, request.options(), request.reader_id),
            "items",
            Found,
        )

    def predict(
        self, books: Books, reader_id: str | None = None, *, explain: bool = False
    ) -> pd.DataFrame:
        """Each book's average rating, or one reader's rating of it. There may be any number."""
        records, size = _records(books, BookInput), MAX_BATCH
        given = {"reader_id": reader_id, "explain": explain}
        requests = [
            parse(PredictRequest, given | {"books": records[start : start + size]})
            for start in range(0, len(records), size)
        ]

        def answer(snapshot: Snapshot) -> dict[str, Any]:
            parts = (predict_ratings(snapshot, r.books, r.reader_id, r.explain) for r in requests)
            return {"predictions": [prediction for part in parts for prediction in part]}

        return self._frame(answer, "predictions", Prediction)

    def _current(self) -> Snapshot:
        name = Home(self._settings.home).current_name()
        if self._snapshot is None or self._snapshot.release.name != name:
            self.close()
            self._snapshot = self._resources.enter_context(open_snapshot(self._settings))
        self._snapshot.features.refresh()
        return self._snapshot

    def _frame(
        self, answer: Callable[[Snapshot], dict[str, Any]], key: str, row_type: Any
    ) -> pd.DataFrame:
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
    if isinstance(books, pd.DataFrame):
        columns = books.filter(known := list(row_type.__annotations__))
        if columns.columns.empty:
            raise InputError(f"The DataFrame has {list(books)}, and needs some of {known}.")
        return list(columns.astype(object).where(columns.notna(), None).to_dict("records"))
    listed = [books] if isinstance(books, str | Mapping) else books
    return [book if isinstance(book, Mapping) else {"book_id": book} for book in listed]
