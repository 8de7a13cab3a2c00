"""How well one edition's names match a query, by a noisy-channel model.

A score is a bonus for how much of a name the query covers, less the cost of each respelt word. It
is in the units of the priors: a work must be e times as widely read to make up for 1. No statistic
of the index enters it, so scores from several indexes can be compared.
"""

from typing import NamedTuple

from rapidfuzz.distance import OSA

from shelfwise.search.names import AUTHOR_SEPARATOR, STOP_WORDS, Names, key_of
from shelfwise.search.query import FILLER_WORDS, ParsedQuery, Reading, Spelling, Term, is_initial

# For a whole name, and for an author or a volume number beside a title or series.
_TITLE, _MAIN_TITLE, _SERIES, _FIRST_AUTHOR, _OTHER_AUTHOR = 6.0, 4.0, 4.5, 4.5, 2.5
_SECOND_NAME = 2.0
_EXACT_TITLE = 1.0
# For part of a title, and for having its words in their order.
_COVERAGE, _PHRASE = 2.0, 1.0
PREFIX_COST = 1.0
_MISSING_COST, _MISSING_FILLER_COST = 1.0, 3.0
"""For an optional word that the edition lacks: "jungle book" does not mean "The Jungle"."""
_MINOR_FIELD_COST = 1.0
"""For a word that is only in a subtitle or in brackets."""
_NOTE_WORD_COST = 0.01
"""Of equal matches, the one without a note such as "(Cliffs Notes)" comes first."""
_MIN_EDITED_LETTERS = 6
"""Almost any shorter query is one edit from some word, so it must be a whole one-word name."""


class Match(NamedTuple):
    score: float
    cost: float
    is_whole_name: bool
    is_exact_name: bool = False
    """It is a whole name, and assumes no other spelling than an author's transliteration."""
    is_exact_title: bool = False
    """The query is the title as it was typed, alone or with the author."""
    is_unfinished: bool = False
    is_edited: bool = False
    correction: str | None = None
    """The query as this match reads it, if it assumes a mistake."""


def match(query: ParsedQuery, encoded_names: str) -> Match | None:
    """Word by word, or else as a whole name with one edit or with other spaces."""
    names, vocabulary = Names.decode(encoded_names), set(encoded_names.split())
    spellings = []
    for term in query.terms:
        if (spelling := _spelling_in(term, vocabulary, names)) is None:
            return _match_key(query, names)
        spellings.append(spelling)
    by_words = _match_words(query, spellings, names)
    if by_words and (by_words.is_whole_name or not by_words.cost):
        return by_words
    return _match_key(query, names) or by_words


def _spelling_in(term: Term, vocabulary: set[str], names: Names) -> Spelling | None:
    """The cheapest way to read a term as a word of the edition. An absent optional one is ""."""
    if term.word in vocabulary:
        return term.spellings[0]
    found = next((s for s in term.spellings if s.word in vocabulary), None)
    if term.is_prefix and (found is None or found.cost > PREFIX_COST):
        text = f" {' '.join(names)} "
        if (start := text.find(f" {term.word}") + 1) > 0:
            return Spelling(text[start : text.index(" ", start)], PREFIX_COST, Reading.COMPLETION)
    if found is None and term.is_optional:
        is_given_name = is_initial(term.word) and f" {term.word}" in f" {names.byline}"
        if is_given_name or term.word == "by":
            return Spelling("")
        return Spelling("", _MISSING_FILLER_COST if term.word in FILLER_WORDS else _MISSING_COST)
    return found


def _match_words(query: ParsedQuery, spellings: list[Spelling], names: Names) -> Match | None:
    words, costs, readings = zip(*spellings, strict=True)
    is_unfinished, is_edited = readings[-1] is Reading.COMPLETION, Reading.EDIT in readings
    found = [word for word in words if word and word not in STOP_WORDS]
    title = [word for word in names.title.split() if word not in STOP_WORDS]
    full_title = f"{names.title} {names.subtitle}".split()
    author_words = f"{names.byline} {names.initials}".split()
    in_author = set(found).intersection(author_words).difference(full_title)

    finished = found[:-1] if is_unfinished and words[-1] not in STOP_WORDS else found
    bonus = _whole_name_bonus(found, finished, in_author, title, names)
    if not (is_whole_name := bonus > 0):
        if is_edited and len(query.key) < _MIN_EDITED_LETTERS:
            return None
        bonus = _COVERAGE * sum(map(found.count, set(title))) / max(len(title), len(found), 1)
        bonus += _PHRASE * (len(words) > 1 and " ".join(words) in names.title)
        elsewhere = set(found).difference(title, names.series.split(), author_words, [names.volume])
        bonus -= _MINOR_FIELD_COST * bool(elsewhere)
    bonus -= _NOTE_WORD_COST * len(names.notes.split())

    correction = query.corrected(spellings) if is_edited or Reading.SOUND in readings else None
    is_exact_title = query.joined == "".join(full_title) or (
        bool(in_author)
        and not (is_edited or is_unfinished)
        and key_of([word for word in words if word and word not in in_author]) == key_of(full_title)
    )
    bonus += _EXACT_TITLE * is_exact_title
    cost = sum(costs)
    is_author = not correction and in_author.issuperset(found)
    is_exact_name = is_whole_name and (is_author or not cost)
    flags = is_whole_name, is_exact_name, is_exact_title, is_unfinished, is_edited
    return Match(bonus - cost, cost, *flags, correction)


def _whole_name_bonus(
    found: list[str], finished: list[str], in_author: set[str], title: list[str], names: Names
) -> float:
    """0 unless the `finished` words cover a name. No argument holds a stop word."""
    bonus, covering = 0.0, STOP_WORDS.union(finished)
    if title and f" {' '.join(title)} " in f" {' '.join(finished)} ":
        # A subtitle such as "A Novel" need not be typed.
        is_whole = covering.union(FILLER_WORDS).issuperset(names.subtitle.split())
        bonus = _TITLE if is_whole else _MAIN_TITLE
        bonus += _SECOND_NAME * bool(in_author)
    if (series := names.series.split()) and finished and covering.issuperset(series):
        others = set(found).difference(series)
        if not others.difference(in_author, [names.volume]):
            bonus = max(bonus, _SERIES + _SECOND_NAME * bool(others))
    if not covering.isdisjoint(names.byline.split()):
        for position, author in enumerate(map(str.split, names.byline.split(AUTHOR_SEPARATOR))):
            named = set(finished).intersection(author)
            is_named = len(named) > 1 or bool(named.intersection(author[-1:]))
            if is_named and not set(found).difference(author, names.initials.split()):
                return max(bonus, _OTHER_AUTHOR if position else _FIRST_AUTHOR)
    return bonus


def _match_key(query: ParsedQuery, names: Names) -> Match | None:
    candidates = (
        (f"{names.title} {names.subtitle}", _TITLE),
        (names.series, _SERIES),
        *((author, _FIRST_AUTHOR) for author in names.byline.split(AUTHOR_SEPARATOR)),
        (names.title, _MAIN_TITLE),
    )
    best = None
    for name, bonus in candidates:
        if not len(query.key) - 2 <= len(name) <= 2 * len(query.joined) + 6:
            continue
        words = name.split()
        joined, key = "".join(words), key_of(words)
        if query.key == key or query.joined == joined:
            is_exact_title = bonus == _TITLE and query.joined == joined
            return Match(bonus + _EXACT_TITLE * is_exact_title, 0, True, True, is_exact_title)
        edits = min(OSA.distance(query.joined, other, score_cutoff=2) for other in (joined, key))
        is_plausible = len(query.key) >= _MIN_EDITED_LETTERS or key in words
        if best is None and 0 < edits <= query.key_edits and is_plausible:
            cost = query.key_edit_cost + edits - 1
            best = Match(bonus - cost, cost, True, is_edited=True, correction=" ".join(words))
    return best
