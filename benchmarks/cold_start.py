"""How often works with no events reach the readers who read them, on goodbooks.

    python benchmarks/cold_start.py GOODBOOKS_FOLDER [--seed 1]

It removes every rating of a random tenth of the works, builds the rest in SHELFWISE_HOME, and takes
each reader's top ten. Use a home of its own. A hit is a removed rating whose work is in that list.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import shelfwise

SHARE = 0.1


def strip_works(source: Path, target: Path, seed: int) -> tuple[pd.Series, pd.DataFrame]:
    """Copy the data set without the ratings of some works. Returns their ids, and those ratings."""
    books, ratings = (pd.read_csv(source / f"{n}.csv", dtype=str) for n in ("books", "ratings"))
    stripped = books.book_id.sample(frac=SHARE, random_state=seed)
    shutil.copytree(
        source, target, ignore=shutil.ignore_patterns("ratings.csv"), dirs_exist_ok=True
    )
    is_removed = ratings.book_id.isin(stripped)
    ratings[~is_removed].to_csv(target / "ratings.csv", index=False)
    return stripped, ratings[is_removed]


def measure(stripped: pd.Series, removed: pd.DataFrame) -> dict[str, float]:
    with shelfwise.connect() as shop:
        readers = removed.user_id.unique()
        lists = pd.concat(shop.recommend(reader_id=r, n=10).assign(user_id=r) for r in readers)
    shown = lists[lists.book_id.isin(stripped)]
    hits = shown.merge(removed, on=["user_id", "book_id"])
    return {
        "removed ratings": len(removed),
        "hits": len(hits),
        "recall@10": len(hits) / len(removed),
        "works with a hit": hits.book_id.nunique(),
        "share of places": len(shown) / len(lists),
        "precision of those places": len(hits) / max(len(shown), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        stripped, removed = strip_works(arguments.source, Path(folder), arguments.seed)
        shelfwise.build(folder)
    print(json.dumps({name: round(v, 4) for name, v in measure(stripped, removed).items()}))


if __name__ == "__main__":
    main()
