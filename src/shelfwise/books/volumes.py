"""Volume numbers in titles: "3", "Three" and "III", and ranges and lists of them."""

import re

from shelfwise.books.text import words

_SPELLED = "one two three four five six seven eight nine ten eleven twelve"
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx"
NUMERALS = {
    word: n for numerals in (_SPELLED, _ROMAN) for n, word in enumerate(numerals.split(), 1)
}
_MAX_VOLUMES = 100
"""A longer range is one of years or pages."""

_NUMBER = rf"(?:\d{{1,4}}(?:\.\d+)?|{'|'.join(NUMERALS)})(?![\w'])"
_TO = r"(?:\s?[-–]\s?(?=#?\d)|[-–]| to | through | thru )"
_AND = r"(?:,? ?(?:\band |&|\+) ?|, ?| +(?=#))"
# A list ends at punctuation, so that "Book 1, 20 Recipes" is none.
_LIST = rf"(?:{_AND}#?(?!\d{{4}}){_NUMBER}(?:{_TO}#?{_NUMBER})?)+(?=\s*(?:$|[^\w\s]))"
NUMBERS = rf"(?P<n>{_NUMBER})(?P<last>(?:{_TO}#?{_NUMBER})?(?:{_LIST})?)"
"""A pattern to compile with re.I. `n` is the first number, and `last` continues a range or list."""

_SPAN = re.compile(rf"(?<!\w)({_NUMBER})(?:{_TO}#?({_NUMBER}))?", re.I)


def first_number(match: re.Match[str]) -> float:
    return _value(match["n"])


def volume_numbers(match: re.Match[str]) -> tuple[float, ...]:
    """Every number of a match of NUMBERS, in ascending order. Empty if a range is implausible.

    "1-3" does not include 2.5, and "0.1-0.4" goes in tenths.
    """
    volumes: set[float] = set()
    for start, end in _SPAN.findall(match["n"] + match["last"]):
        first, last = _value(start), _value(end or start)
        if not 0 <= last - first < _MAX_VOLUMES:
            return ()
        scale = 10 if last - first < 1 else 1
        between = range(int(first * scale) + 1, int(last * scale) + 1)
        volumes.update((first, last), (number / scale for number in between))
    return tuple(sorted(volumes))


def _value(number: str) -> float:
    # Case-insensitive matching accepts a Turkish dotless i in a Roman numeral; `words` folds it.
    return float(number if number[0].isdigit() else NUMERALS["".join(words(number))])
