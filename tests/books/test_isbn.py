import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfwise.books.isbn import isbn13, isbns

ISBN = "9780306406157"


def both_lengths(body):
    """From nine digits, by the standard's own arithmetic."""
    ten = sum(int(digit) * weight for weight, digit in enumerate(body, 1)) % 11
    thirteen = -sum(int(d) * (3 if n % 2 else 1) for n, d in enumerate(f"978{body}")) % 10
    return body + "0123456789X"[ten], f"978{body}{thirteen}"


bodies = st.integers(1_000_000, 999_999_998).map("{:09}".format)
pairs = bodies.filter(lambda body: len(set(body)) > 2 and "0000" not in body).map(both_lengths)


@pytest.mark.parametrize(
    "cell",
    [
        "0306406152",
        "306406152",
        "306406152.0",
        "0-306-40615-2",
        "978 0 306 40615 7",
        "978‑0‑306‑40615‑7",
        "9,780,306,406,157",
        '="0306406152"',
        "ISBN-13: 9780306406157",
        "isbn0306406152 (pbk.) : $12.95",
        "０３０６４０６１５２",
        "0306406153; 0306406152",
    ],
)
def test_spellings(cell):
    assert isbns(cell) == (ISBN,)


@pytest.mark.parametrize(
    "cell",
    [
        "",
        '=""',
        "0306406153",
        "9.78030640616e+12",
        "B306406152",
        "0000000000",
        "19",
        "9785000000000",
    ],
)
def test_invalid_isbns_are_rejected(cell):
    assert isbn13(cell) is None


@given(pairs)
def test_either_length_gives_the_same(pair):
    ten, thirteen = pair
    assert isbn13(ten) == isbn13(ten.lower()) == isbn13(ten.lstrip("0")) == thirteen
    assert isbn13(thirteen) == thirteen


@given(pairs, st.integers(0, 8), st.integers(1, 9))
def test_one_wrong_digit_is_detected(pair, position, shift):
    ten = pair[0]
    assert (
        isbn13(f"{ten[:position]}{(int(ten[position]) + shift) % 10}{ten[position + 1 :]}") is None
    )


@given(st.lists(pairs, min_size=2, max_size=4, unique=True), st.sampled_from(["; ", ",", " ", "|"]))
def test_several_in_a_cell(isbn_pairs, separator):
    assert isbns(separator.join(ten for ten, _ in isbn_pairs)) == tuple(
        long for _, long in isbn_pairs
    )


@given(st.text())
def test_any_text_gives_thirteen_digits_or_nothing(text):
    assert all(len(found) == 13 and found.isascii() for found in isbns(text))
