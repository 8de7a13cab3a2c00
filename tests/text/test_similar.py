"""Lists from what books are about, in a catalogue that has no readers."""

import random
from collections import Counter

from running import build, write_rows
from shelfwise.connection import Connection
from shelfwise.settings import Settings
from shelfwise.settings.models import DEFAULT_TEXT_MODEL

# The two books of a kind share no word but stop words. Titles share words across kinds.
PARAPHRASES = {
    "thriller-1": ("The Vatican Code", "A professor unravels a secret society's murderous plot."),
    "thriller-2": ("Seventh Seal", "An agent races to expose an ancient conspiracy of assassins."),
    "software-1": ("Better Code", "How programmers design, test and debug large applications."),
    "software-2": ("Wild Pointers", "A handbook of software engineering for C developers."),
    "picture-1": ("Wild Things at Night", "A little boy cuddles his teddy bear at bedtime."),
    "picture-2": ("Hush Now", "Gentle rhymes about a sleepy bunny, for toddlers."),
    "cooking-1": ("Night Kitchen", "Quick recipes for pasta, soups and salads."),
    "cooking-2": ("The Seventh Course", "A chef teaches roasting, baking and making sauces."),
}
SURNAMES = "Abel Boyd Cruz Dahl Egan Frey Gray Holt Ives Jung Katz Lund".split()  # noqa: SIM905


def connect(tmp_path, redis_url, books, ratings=(), **settings):
    sources = [write_rows(tmp_path / "books.csv", books)]
    sources += [write_rows(tmp_path / "ratings.csv", ratings)] if ratings else []
    build(settings := Settings(home=tmp_path / "home", redis_url=redis_url, **settings), sources)
    return Connection(settings)


def test_the_nearest_book_is_of_the_same_kind_whatever_its_title(tmp_path, redis_url, encoder):
    books = [
        {"book_id": key, "title": title, "authors": f"Ann {surname}", "description": description}
        for (key, (title, description)), surname in zip(PARAPHRASES.items(), SURNAMES, strict=False)
    ]
    with connect(tmp_path, redis_url, books, text={"model": DEFAULT_TEXT_MODEL}) as shop:
        for key in PARAPHRASES:
            assert shop.similar(key).book_id[0].split("-")[0] == key.split("-")[0]
        history = [{"book_id": "cooking-1", "rating": 5}, {"book_id": "software-1", "rating": 1}]
        listed = list(shop.recommend(history=history).book_id)
        assert (listed[0], listed[-1]) == ("cooking-2", "software-2")


def test_without_a_model_descriptions_and_the_authors_other_works_count(tmp_path, redis_url):
    rows = [
        ("sea", "Long Road", "Abel", "A sailor, a storm and a shipwreck."),
        ("bare", "Green Fields", "Abel", ""),
        ("sea-2", "Salt", "Boyd", "After the shipwreck, a sailor waits out the storm."),
        ("farm", "Long Road Home", "Cruz", "A farmer, a harvest and a drought."),
        ("farm-2", "Green Fields Forever", "Dahl", "The drought ruins a farmer's harvest."),
    ]
    books = [
        dict(zip(("book_id", "title", "authors", "description"), r, strict=True)) for r in rows
    ]
    with connect(tmp_path, redis_url, books) as shop:
        assert list(shop.similar("sea").book_id[:2]) == ["bare", "sea-2"]
        assert list(shop.similar("bare").book_id[:2]) == ["sea", "sea-2"]


def test_a_bestseller_that_everybody_reads_is_not_similar_to_everything(tmp_path, redis_url):
    """Each reader has one of ten tastes, and reads each bestseller by chance."""
    rng, tastes = random.Random(0), [[f"{t}-{n}" for n in range(8)] for t in range(10)]
    bestsellers = [f"hit-{n}" for n in range(6)]
    books = [
        {"book_id": key, "title": f"T{key}"} for keys in (*tastes, bestsellers) for key in keys
    ]
    ratings = [
        {"reader_id": reader, "book_id": key}
        for reader in range(1500)
        for keys, chance in ((tastes[reader % 10], 0.2), (bestsellers, 0.9))
        for key in keys
        if rng.random() < chance
    ]
    few = {"ranker": {"min_readers": 10_000}, "lightfm": {"epochs": 1}}
    with connect(tmp_path, redis_url, books, ratings, recommendations=few) as shop:
        listed = Counter(
            key.startswith("hit") for keys in tastes for key in shop.similar(keys[0], n=4).book_id
        )
    assert listed[True] <= 4
