"""How good the lists of `/v1/similar` are, for the current release of SHELFWISE_HOME.

    python benchmarks/similar.py [GOODBOOKS_FOLDER]

It counts in how many of the 100 most rated works' lists any one work is. Given goodbooks, it also
tests a catalogue that lacks those readers against what they read together: among the works that
both have, the relevant ones are the 30 by other authors that share the most readers beyond chance.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import shelfwise
from shelfwise.books.text import words
from shelfwise.connection import Connection
from shelfwise.home.folder import Home
from shelfwise.settings import load_settings

MIN_READERS, RELEVANT = 15, 30
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)


def title_keys(titles: pd.Series, authors: pd.Series) -> list[str]:
    """The title without its subtitle or series, and the author's last name."""
    main_titles = titles.str.replace(r"[:(].*", "", regex=True)
    return [" ".join(words(t) + words(a)[-1:]) for t, a in zip(main_titles, authors, strict=True)]


def ndcg(shop: Connection, books: pd.DataFrame, goodbooks: Path) -> pd.Series:
    """NDCG@10 for each work that is in both catalogues. `books` is sorted, most rated first."""
    theirs, ratings = (pd.read_csv(goodbooks / f"{name}.csv") for name in ("books", "ratings"))
    theirs["key"] = title_keys(theirs.title, theirs.authors.str.partition(",")[0])
    theirs = theirs[theirs.book_id.map(ratings.book_id.value_counts()) >= MIN_READERS]
    ours = books.assign(key=title_keys(books.title, books.authors.str[0].fillna("")))
    ours = ours[ours.key.isin(theirs.key)].drop_duplicates("key").reset_index()
    keys = ratings.book_id.map(theirs.set_index("book_id").key)
    read = pd.crosstab(ratings.user_id, keys)[ours.key].to_numpy().clip(max=1).astype(float)
    shared = read.T @ read
    expected = np.outer(shared.sum(axis=0), shared.sum(axis=0)) / shared.sum()
    deviations = (shared - expected) / np.sqrt(expected + 1)
    authors, gains = ours.author_ids.str[0], []
    for row, book_id in enumerate(ours.book_id):
        others = ours.book_id[authors != authors[row]]
        relevant = others.iloc[np.argsort(-deviations[row, others.index])[:RELEVANT]]
        listed = shop.similar(book_id, only_book_ids=list(others), series_in_order=False)
        gains.append(listed.book_id.isin(relevant) @ DISCOUNTS[: len(listed)] / DISCOUNTS.sum())
    return pd.Series(gains)


def main() -> None:
    books = Home(load_settings().home).current().catalogue().books
    books = books[~books.removed].sort_values("ratings_count", ascending=False, kind="stable")
    books = books.drop_duplicates("work_id")
    with shelfwise.connect() as shop:
        listed = Counter(title for b in books.book_id[:100] for title in shop.similar(b).title)
        print("In the most lists:", listed.most_common(3))
        for folder in sys.argv[1:]:
            gains = ndcg(shop, books, Path(folder))
            print(f"NDCG@10 {gains.mean():.3f} ± {gains.sem():.3f} for {len(gains):,} works")


if __name__ == "__main__":
    main()
