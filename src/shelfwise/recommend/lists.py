"""From scored works to the list that is shown: a greedy sequence, of which a list is the start.

No step knows the length of the list, so the list for one `n` is a prefix of that for any larger.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np
from numba import njit

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.base import Scorer
from shelfwise.recommend.calibration import LONG_HISTORY, Calibration
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.options import ListOptions
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.tracing import span

# The candidates in a model's first round: usually, with `novelty`, and with tastes to calibrate.
_FIRST_ROUND, _NOVELTY_ROUND, _CALIBRATION_ROUND = 40, 90, 160
_ROUND_GROWTH = 8
_IMPERSONAL = ("popular", "trending")

Fallbacks = Sequence[tuple[str, Scorer]]
"""Models by name. Each is used only where those before it have run out of candidates."""


class ScoredWork(NamedTuple):
    work: int
    score: float
    model: str


def select_works(
    models: Fallbacks, history: WeightedHistory, allowed: CandidateFilter, options: ListOptions
) -> list[ScoredWork]:
    """Up to `options.n` distinct works, with scores that never rise."""
    strength = 0 if models[0][0] in _IMPERSONAL else options.calibration
    calibration = Calibration(allowed.items.taste, history, strength)
    selection = Selection(history, allowed, options, calibration if calibration.is_needed else None)
    count = _CALIBRATION_ROUND if calibration.is_needed else _FIRST_ROUND
    rounds = _rounds(models, history, allowed, options.novelty, count)
    return list(islice(chain.from_iterable(selection.add(*r) for r in rounds), options.n))


def _rounds(
    models: Fallbacks,
    history: WeightedHistory,
    allowed: CandidateFilter,
    novelty: float,
    first: int,
) -> Iterator[tuple[Array, Array, str]]:
    """Ever longer lists of works and scores from each model in turn, until it has no more."""
    for name, model in models:
        count, found = _NOVELTY_ROUND if novelty else first, -1
        while True:
            with span(f"model {name}"):
                works, scores = model.candidates(history, allowed, count)
            if len(works) <= found:
                break
            if novelty and len(works):
                rarity = _min_max_scaled(-allowed.items.popularity.log(works))
                scores = (1 - novelty) * _min_max_scaled(scores) + novelty * rarity
                order = np.argsort(-scores, kind="stable")
                works, scores = works[order], scores[order]
            yield works, scores, name
            count, found = count * _ROUND_GROWTH, len(works)


def _min_max_scaled(values: Array) -> Array:
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


class Selection:
    """One list as it grows, under the rules that depend on what it already has."""

    def __init__(
        self,
        history: WeightedHistory,
        allowed: CandidateFilter,
        options: ListOptions,
        calibration: Calibration | None = None,
    ) -> None:
        self._items, self._options, self._calibration = allowed.items, options, calibration
        self._previous_volume = allowed.catalogue.previous_volume
        self.excluded: set[int] = set()
        """The works listed, and those that overlap them."""
        self._per_author: Counter[int] = Counter()
        self._per_series: Counter[int] = Counter()
        self._is_short_history = len(history.works) <= LONG_HISTORY
        self._furthest_read = self._items.volumes.furthest(history.works)
        started, furthest = (array.tolist() for array in self._furthest_read)
        self._reached = dict(zip(started, furthest, strict=True)) if options.series_in_order else {}
        """By started series, the highest volume that was read or listed."""
        self._waiting: defaultdict[int, list[ScoredWork]] = defaultdict(list)
        """By series, the candidates that came before an earlier volume."""
        self._ceiling = math.inf

    def add(self, works: Array, scores: Array, model: str) -> Iterator[ScoredWork]:
        """List these allowed candidates, which are best first, as far as the rules let them in."""
        works = self._in_reading_order(works)
        queue = deque(zip(works.tolist(), scores.tolist(), repeat(model), strict=False))
        promoted = self._calibration.promoter(works, scores) if self._calibration else None
        while queue:
            # A promoted work stays in the queue, and takes the score of the rank that it gets.
            work = promoted(queue[0][1]) if promoted else None
            candidate = ScoredWork(*(queue.popleft() if work is None else (work, *queue[0][1:])))
            if not self._fits(candidate.work):
                continue
            if unreached := self._unreached_series(candidate.work):
                for series in unreached:
                    self._waiting[series].append(candidate)
                continue
            queue.extendleft(reversed(self._record(candidate.work)))
            # A fallback's scores are on another scale, and must not exceed those listed before.
            self._ceiling = min(self._ceiling, candidate.score)
            yield candidate._replace(score=self._ceiling)

    def _fits(self, work: int) -> bool:
        author, series = self._items.author.item(work), self._items.series.item(work)
        return not (
            work in self.excluded
            or (author != NO_ROW and self._per_author[author] == self._options.max_per_author)
            or (series != NO_ROW and self._per_series[series] == self._options.max_per_series)
        )

    def _unreached_series(self, work: int) -> list[int]:
        """The series in which the work would skip a volume; none if it is in order in any."""
        if self._options.skip_volumes or not self._reached:
            return []
        volumes, unreached = self._items.volumes, []
        for entry in volumes.entries(work):
            series = volumes.series.indices.item(entry)
            if not math.isnan(volumes.first.item(entry)):
                if self._previous_volume.item(entry) <= self._reached.get(series, 0):
                    return []
                unreached.append(series)
        return unreached

    def _record(self, work: int) -> list[ScoredWork]:
        """Count a listed work. Returns the candidates that were waiting for one of its series."""
        items, volumes, released = self._items, self._items.volumes, list[ScoredWork]()
        self.excluded.add(work)
        if not self._options.overlapping_sets:
            self.excluded.update(items.overlaps.row_indices(work).tolist())
        self._per_author[items.author.item(work)] += 1
        self._per_series[items.series.item(work)] += 1
        if self._calibration:
            self._calibration.record(work)
        for entry in volumes.entries(work):
            series, last = volumes.series.indices.item(entry), volumes.last.item(entry)
            if last > self._reached.get(series, math.inf):
                self._reached[series] = last
                released += self._waiting.pop(series, ())
        return released

    def _in_reading_order(self, works: Array) -> Array:
        """With the volumes of each started series sorted among the ranks that they hold.

        Those before the furthest one read are sorted apart, and only for a short history: the
        model can tell which of them a long-standing reader has passed over for good.
        """
        if not self._options.series_in_order:
            return works
        metadata, works = (self._items.series, self._items.position), works.astype(np.int32)
        return _sort_volumes(works, *metadata, *self._furthest_read, self._is_short_history)


@njit(cache=True)
def _sort_volumes(
    works: Array,
    series: Array,
    positions: Array,
    started: Array,
    furthest: Array,
    sort_earlier: bool,
) -> Array:
    """Insertion sort within each group of ranks. `furthest` follows `started`, which is sorted."""
    works, previous_rank = works.copy(), np.full(len(works), NO_ROW)
    latest_rank = np.full((len(started), 2), NO_ROW)
    for rank in range(len(works)):
        code, position = series[works[rank]], positions[works[rank]]
        at = np.searchsorted(started, code)
        if at == len(started) or started[at] != code or not (position >= 1 and position % 1 == 0):
            continue
        is_ahead = int(position > furthest[at])
        if is_ahead or sort_earlier:
            previous_rank[rank], latest_rank[at, is_ahead] = latest_rank[at, is_ahead], rank
            slot, before = rank, previous_rank[rank]
            while before != NO_ROW and positions[works[before]] > position:
                works[slot], works[before] = works[before], works[slot]
                slot, before = before, previous_rank[before]
    return works
