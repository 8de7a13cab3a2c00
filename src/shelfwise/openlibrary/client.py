"""The HTTP client for Open Library, with a contact address, rate limiting and retries."""

import time
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import requests
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential_jitter,
)

from shelfwise.errors import InputError, ShelfwiseError
from shelfwise.openlibrary.records import SEARCH_FIELDS, Record
from shelfwise.settings.sections import OpenLibrarySettings

PAGE_SIZE = 100
MAX_WAIT_SECONDS = 600


class OpenLibraryError(ShelfwiseError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} What was found so far is kept, and the next run resumes.")


class _TransientError(Exception):
    def __init__(self, problem: str, retry_after: str = "") -> None:
        super().__init__(problem)
        self.retry_after = int(retry_after) if retry_after.isdecimal() else 0


class Client:
    def __init__(self, settings: OpenLibrarySettings) -> None:
        if not settings.contact:
            raise InputError(
                "Open Library requires a contact. Give your email address with --contact, or as "
                "`contact` under [openlibrary] in shelfwise.toml."
            )
        self._settings = settings
        self._session = requests.Session()
        user_agent = f"Shelfwise/{version('shelfwise')} ({settings.contact})"
        self._session.headers["User-Agent"] = user_agent
        self._backoff = wait_exponential_jitter(
            settings.backoff_seconds, jitter=settings.backoff_seconds / 2
        )
        self._next_request_time = 0.0

    def search(self, isbns: Iterable[str]) -> list[Record]:
        """One document for each work that has one of the ISBNs."""
        query = {
            "q": f"isbn:({' OR '.join(isbns)})",
            "fields": ",".join(SEARCH_FIELDS),
            "limit": PAGE_SIZE,
        }
        docs: list[Record] = []
        while True:
            page = self._get("/search.json", "docs", query | {"offset": len(docs)})
            if page is None:
                raise OpenLibraryError(f"{self._settings.url} has no /search.json. Check the URL.")
            docs += page["docs"]
            if len(docs) >= page.get("numFound", 0):
                return docs

    def work(self, key: str) -> Record | None:
        """The work's record, or None for 404. Its `type` may show a redirect or a deletion."""
        return self._get(f"/works/{key}.json", "type", {})

    def _get(self, path: str, required_field: str, query: dict[str, Any]) -> Record | None:
        """An object that has the `required_field` field, or None for 404."""
        retrying = Retrying(
            retry=retry_if_exception_type((_TransientError, requests.RequestException)),
            stop=stop_after_attempt(self._settings.attempts),
            wait=self._wait,
            reraise=True,
        )
        try:
            return retrying(self._get_once, path, required_field, query)
        except (_TransientError, requests.RequestException) as error:
            reason = error if isinstance(error, _TransientError) else type(error).__name__
            raise OpenLibraryError(
                f"{self._settings.url}{path} failed {self._settings.attempts} times, last with "
                f"{reason}. Try again later."
            ) from None

    def _get_once(self, path: str, required_field: str, query: dict[str, Any]) -> Record | None:
        time.sleep(max(0.0, self._next_request_time - time.monotonic()))
        self._next_request_time = time.monotonic() + 1 / self._settings.requests_per_second
        response = self._session.get(
            self._settings.url.rstrip("/") + path,
            params=query,
            timeout=self._settings.timeout_seconds,
        )
        status = response.status_code
        if status == 404:
            return None
        if status == 403:
            raise OpenLibraryError(
                "Open Library refuses this client (403). Ask them why, or use their dumps "
                "(--dumps FOLDER)."
            )
        if status == 429 or status >= 500:
            raise _TransientError(f"status {status}", response.headers.get("Retry-After", ""))
        if status != 200:
            raise OpenLibraryError(f"Open Library answered {status} to {path}.")
        # The site reports some of its own failures as 200 with an empty object.
        record = response.json()
        if not isinstance(record, dict) or required_field not in record:
            raise _TransientError(f"a response without `{required_field}`")
        if required_field == "docs" and _is_incomplete(record, query["offset"]):
            raise _TransientError("incomplete search results")
        return record

    def _wait(self, state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        retry_after = error.retry_after if isinstance(error, _TransientError) else 0
        return min(max(self._backoff(state), retry_after), MAX_WAIT_SECONDS)


def _is_incomplete(page: Record, offset: int) -> bool:
    """Whether Solr stopped before it had every match, so that an absent ISBN may still exist."""
    ended_early = not page["docs"] and page.get("numFound", 0) > offset
    return ended_early or page.get("numFoundExact") is False
