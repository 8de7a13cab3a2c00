"""Calibrated lists: each taste in a history gets a minimum share of every prefix of the list.

The aim is that of Steck, "Calibrated Recommendations", RecSys 2018. The method is the minimum
counts of Geyik, Ambler and Kenthapadi, "Fairness-Aware Ranking in Search & Recommendation Systems",
KDD 2019, which need no scale for the scores.
"""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.history import WeightedHistory

_MIN_SHARE = 0.15
"""A smaller share of the liked works is not a taste."""
LONG_HISTORY = 10
"""With more works, the models can tell past tastes from present ones, and calibration weakens."""
_MIN_RELATIVE_SCORE = 0.02
"""A promoted work needs this fraction of the score of the work that it displaces."""


class Calibration:
    """The tastes of one history, and how many works of each a list has so far."""

    def __init__(self, tastes: Array, history: WeightedHistory, strength: float) -> None:
        """`tastes` has the class of each work in the catalogue."""
        liked = Counter(tastes[history.liked].tolist() if strength else ())
        total = liked.total()
        strength *= (LONG_HISTORY / max(total, LONG_HISTORY)) ** 0.25
        self._tastes = tastes
        self._shares = {
            taste: strength * count / total
            for taste, count in liked.items()
            if taste != NO_ROW and _MIN_SHARE * total <= count < total
        }
        self._listed: Counter[int] = Counter()

    @property
    def is_needed(self) -> bool:
        return bool(self._shares)

    def record(self, work: int) -> None:
        self._listed[self._tastes.item(work)] += 1

    def promoter(self, works: Array, scores: Array) -> Callable[[float], int | None]:
        """For candidates that are best first: a function from the next score to a work to promote.

        That work is the best of the taste that is furthest below its minimum count. No work is
        given twice.
        """
        ranks: dict[int, Iterator[int]] = {}

        def promoted(displaced: float) -> int | None:
            length = self._listed.total() + 1
            deficits = [(share * length - self._listed[t], t) for t, share in self._shares.items()]
            for deficit, taste in sorted(deficits, reverse=True):
                if deficit < 1:
                    break
                if taste not in ranks:
                    ranks[taste] = iter(np.flatnonzero(self._tastes[works] == taste).tolist())
                rank = next(ranks[taste], None)
                if rank is not None and scores[rank] >= _MIN_RELATIVE_SCORE * displaced:
                    return int(works[rank])
            return None

        return promoted
