"""Public data sets, each at a pinned commit so that figures measured on it can be repeated."""

from dataclasses import dataclass
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

from shelfwise.atomic import replacing
from shelfwise.errors import ShelfwiseError

GITHUB_FILES = "https://raw.githubusercontent.com"

_GOODBOOKS = "zygmuntz/goodbooks-10k/6dd165b555a7b47b2dd36743a425776e641ff50c"
_GOODREADS = "ML-GROUP-2023/Goodreads_Book_rating_model/28528c5777361014e69e2e8c2a574d6922ebd851"
_GOODREADS_WORKS = "rudydesplan/book_rating/3ef0cff938976300f5caaf8add17bc9a4721e988/data"


@dataclass(frozen=True)
class DataSet:
    credit: str
    paths: tuple[str, ...]


DATA_SETS = {
    "goodbooks": DataSet(
        "goodbooks-10k is by Zygmunt Zając, under CC BY-SA 4.0.",
        tuple(f"{_GOODBOOKS}/{name}.csv" for name in ("books", "tags", "book_tags", "ratings")),
    ),
    "goodreads": DataSet(
        "The books are Kaggle's jealousleopard/goodreadsbooks; rudydesplan/book_rating fetched "
        "their works and tags from Open Library. Check their terms before you publish anything.",
        (f"{_GOODREADS}/books.csv", *(f"{_GOODREADS_WORKS}/{n}.csv" for n in ("works", "tags"))),
    ),
}


def download(url: str, target: Path) -> None:
    retry = Retry(total=3, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
    try:
        with requests.Session() as session, replacing(target) as path, path.open("wb") as file:
            session.mount(url, HTTPAdapter(max_retries=retry))
            response = session.get(url, stream=True, timeout=30)
            response.raise_for_status()
            file.writelines(response.iter_content(1 << 20))
    except requests.RequestException as error:
        raise ShelfwiseError(
            f"{target.name} could not be downloaded: {error}. Check the connection and run the "
            "command again; the files that are complete are kept."
        ) from None
