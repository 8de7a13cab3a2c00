"""A small catalogue for search, with descriptions written for these tests."""

COLUMNS = ("book_id", "title", "authors", "ratings_count", "subjects", "description")
_BOOKS = [
    ("hp1", "Harry Potter and the Philosopher's Stone (Harry Potter, #1)", "J.K. Rowling", 900_000),
    ("hp2", "Harry Potter and the Chamber of Secrets (Harry Potter, #2)", "J.K. Rowling", 700_000),
    ("hp3", "Harry Potter and the Prisoner of Azkaban (Harry Potter, #3)", "J.K. Rowling", 800_000),
    ("hp-film", "Harry Potter: The Making of the Films", "Odile Marsh", 9_000),
    ("hp-pop-up", "Harry Potter: A Pop-Up Castle", "Tom Quill", 4_000),
    ("hobbit", "The Hobbit, or There and Back Again", "J. R. R. Tolkien", 500_000, "dragons"),
    ("hobbit-notes", "The Hobbit (Cliffs Notes)", "Ann Tutor", 40),
    ("tolkien-life", "Tolkien: A Biography", "Humphrey Carpenter", 6_000),
    ("dostoevsky", "Dostoevsky", "Ann Tutor", 5),
    ("crime", "Crime and Punishment", "Fyodor Dostoyevsky", 200_000),
    ("essay", "Punishment and Crime", "Ida Fisher", 1),
    ("idiot", "Der Idiot", "Fjodor Dostojewski", 300),
    ("war", "Война и мир", "Лев Толстой", 2_000),
    ("screwtape", "The Screwtape Letters", "C. S. Lewis", 90_000),
    ("pilgrim", "The Pilgrim's Regress", "Clive Staples Lewis", 3_000),
    ("moneyball", "Moneyball", "Michael Lewis", 95_000),
    ("earthsea", "A Wizard of Earthsea", "Ursula K. Le Guin", 80_000, "dragons; wizards"),
    ("dune", "Dune (Dune, #1)", "Frank Herbert", 700),
    ("messiah", "Dune Messiah (Dune, #2)", "Frank Herbert", 90_000, "sci-fi"),
    ("children", "Children of Dune (Dune, #3)", "Frank Herbert", 80_000, "science fiction"),
    ("atreides", "Dune: House Atreides", "Brian Herbert", 15_000),
    ("road", "The Road", "Cormac McCarthy", 400_000),
    ("rod", "The Rod", "Ida Fisher", 3),
    ("garden", "The Garden", "Ida Fisher", 2),
    ("secret-garden", "The Secret Garden", "Frances Hodgson Burnett", 600_000),
    ("jungle", "The Jungle", "Upton Sinclair", 100_000),
    ("jungle-book", "The Jungle Book", "Rudyard Kipling", 20_000),
    ("c", "Programming in C", "Wen Oakes", 900),
    ("cpp", "Programming in C++", "Wen Oakes", 20),
    ("habits", "The 7 Habits of Highly Effective People", "Stephen R. Covey", 300_000),
    ("slaughterhouse", "Slaughterhouse-Five", "Kurt Vonnegut Jr.", 500_000),
    ("it", "It", "Stephen King", 300_000),
    ("norwegian", "ノルウェイの森", "村上春樹", 5_000),
    ("science", "A Short History of Science", "Bea Lindqvist", 999_000, "science; non-fiction"),
    (
        *("glen", "A Body in the Glen", "Morag Tait", 800, "cozy mystery; Scotland"),
        "The postmistress of a Highland village looks into a death at the bake sale.",
    ),
    (
        *("vicarage", "Poison at the Vicarage", "Edith Crane", 5_000, "cozy mystery; England"),
        "A curate and his cat find out who tampered with the marmalade.",
    ),
    (
        *("granite", "Cold Granite Streets", "Euan Baird", 4_000, "noir; Scotland"),
        "A weary inspector hunts a killer through Aberdeen.",
    ),
    (
        *("pi", "Life of Pi", "Yann Martel", 400_000, "survival"),
        "After a shipwreck, a zookeeper's son drifts across the Pacific in a small boat with a "
        "Bengal tiger.",
    ),
    (
        *("tea", "The Tiger Who Came to Tea", "Judith Kerr", 20_000, "picture books"),
        "A girl and her mother have a hungry guest.",
    ),
    (
        *("orbit", "The Long Fall", "Noor Haddad", 50, ""),
        "An astronaut is marooned on a failing orbital station.",
    ),
]


def books():
    """The Road has a French edition and one that is on loan. "It" has only an edition on loan."""
    rows = [dict(zip(COLUMNS, book, strict=False)) for book in _BOOKS]
    rows = [row | {"work_id": row["book_id"], "language": "en", "available": True} for row in rows]
    by_id = {row["book_id"]: row for row in rows}
    by_id["it"]["available"] = False
    road = by_id["road"]
    return [
        *rows,
        road | {"book_id": "road-fr", "title": "La Route", "language": "fr", "ratings_count": 90},
        road
        | {"book_id": "road-pb", "isbn": "0306406152", "available": False, "ratings_count": 10**6},
    ]
