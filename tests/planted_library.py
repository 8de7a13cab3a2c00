"""A made-up library whose readers have planted tastes, so that the right lists are known."""

import random
from itertools import product

GENRES = ("fantasy", "crime", "romance", "history")
SURNAMES = ("Abara", "Brontë", "Castell", "Dunmore", "Eklund", "Farrow")
NOUNS = ("Gate", "River", "Crown", "Lantern", "Orchard", "Winter")
VOLUMES = 4


def author(genre, number):
    return f"{genre.title()}na {SURNAMES[number]}"


def books():
    """`crime-2-0` to `crime-2-3` are a series by one author, who wrote `-4` and `-5` too.

    Some works have a French edition, `-fr`, and some a paperback, `-pb`, that is out on loan.
    """
    rows = []
    for genre, writer, number in product(GENRES, range(len(SURNAMES)), range(len(NOUNS))):
        key = f"{genre}-{writer}-{number}"
        book = {
            "book_id": key,
            "work_id": f"w-{key}",
            "title": f"{NOUNS[number]} of {genre.title()}{writer}",
            "authors": author(genre, writer),
            "year": 1960 + 8 * writer + number,
            "language": "en",
            "format": "hardcover",
            "audience": "children" if writer == 0 else "adult",
            "subjects": f"{genre}; {('sea', 'city', 'war')[(writer + number) % 3]}",
            "available": key not in ("crime-1-0", "history-2-5"),
        }
        if number < VOLUMES:
            book |= {
                "series": f"The {genre} cycle {SURNAMES[writer]}",
                "series_position": number + 1,
            }
        rows.append(book)
        if (writer + number) % 4 == 1:
            rows.append(book | {"book_id": f"{key}-fr", "language": "fr", "year": 2020})
        if number == 4:
            rows.append(book | {"book_id": f"{key}-pb", "format": "paperback", "available": False})
    return rows


def ratings(readers=900):
    """Reader `crime-7` follows a few crime writers, and reads their series from the start."""
    rng, rows = random.Random(0), []
    for number in range(readers):
        genre = GENRES[number % len(GENRES)]
        for writer in rng.sample(range(len(SURNAMES)), rng.randint(2, 4)):
            usual = rng.choice([2, 4, 4, 5, 5])
            volumes = range(1 if usual == 2 else rng.randint(1, VOLUMES))
            for book in [*volumes, *(n for n in (4, 5) if rng.random() < 0.3)]:
                key = f"{genre}-{writer}-{book}"
                edition = "-pb" if book == 4 and rng.random() < 0.7 else ""
                rating = usual if rng.random() < 0.8 else None
                reader = f"{genre}-{number // len(GENRES)}"
                rows.append({"reader_id": reader, "book_id": key + edition, "rating": rating})
    return rows


def readers():
    """All from one country and of one age, so that only their books tell them apart."""
    ids = dict.fromkeys(row["reader_id"] for row in ratings())
    return [{"reader_id": reader, "age": 40, "location": "norway"} for reader in ids]
