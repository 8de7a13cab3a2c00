"""From scored works to the list that is shown: limits per author and series, and reading order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.base import Scorer
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.items import ItemMetadata
from shelfwise.recommend.options import ListOptions
from shelfwise.recommend.rules import CandidateFilter
from shelfwise.tracing import span

_NOVELTY_POOL = 80
"""With `novelty`, the list is chosen from this many more candidates than were asked for."""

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
    items = allowed.items
    selected: dict[int, ScoredWork] = {}
    per_author: Counter[int] = Counter()
    per_series: Counter[int] = Counter()
    ceiling = np.inf
    for candidate in _candidates(models, history, allowed, options):
        author, series = int(items.author[candidate.work]), int(items.series[candidate.work])
        if (
            candidate.work in selected
            or (author != NO_ROW and per_author[author] == options.max_per_author)
            or (series != NO_ROW and per_series[series] == options.max_per_series)
        ):
            continue
        per_author[author] += 1
        per_series[series] += 1
        # A fallback's scores are on another scale, and must not exceed those listed before them.
        ceiling = min(ceiling, candidate.score)
        selected[candidate.work] = candidate._replace(score=ceiling)
        if len(selected) == options.n:
            break
    return in_reading_order(items, list(selected.values()))


def _candidates(
    models: Fallbacks, history: WeightedHistory, allowed: CandidateFilter, options: ListOptions
) -> Iterator[ScoredWork]:
    """Ever longer lists from each model in turn, until it has no more. Works are repeated."""
    limited, novelty = options.max_per_author or options.max_per_series, options.novelty
    for name, model in models:
        count = options.n * (8 if limited else 1) + (_NOVELTY_POOL if novelty else 0)
        while True:
            with span(f"model {name}"):
                works, scores = model.candidates(history, allowed, count)
            if novelty and len(works):
                rarity = _min_max_scaled(-allowed.items.popularity.log(works))
                scores = (1 - novelty) * _min_max_scaled(scores) + novelty * rarity
                order = np.argsort(-scores, kind="stable")
                works, scores = works[order], scores[order]
            for work, score in zip(works.tolist(), scores.tolist(), strict=True):
                yield ScoredWork(work, score, name)
            if len(works) < count:
                break
            count *= 8


def _min_max_scaled(values: Array) -> Array:
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


def in_reading_order(items: ItemMetadata, scored: Sequence[ScoredWork]) -> list[ScoredWork]:
    """Best first, but never a volume before an earlier one of its series."""
    ranks_by_series = defaultdict(list)
    for rank, item in enumerate(scored):
        if not np.isnan(items.position[item.work]):
            ranks_by_series[items.series[item.work]].append(rank)
    ordered = list(scored)
    for ranks in ranks_by_series.values():
        volumes = sorted((scored[rank] for rank in ranks), key=lambda v: items.position[v.work])
        scores = _non_increasing([volume.score for volume in volumes])
        for rank, volume, score in zip(ranks, volumes, scores, strict=True):
            ordered[rank] = volume._replace(score=score)
    return sorted(ordered, key=lambda item: -item.score)


def _non_increasing(scores: Sequence[float]) -> list[float]:
    """Isotonic regression, by pooling adjacent violators."""
    pools: list[list[float]] = []
    for score in scores:
        pools.append([score])
        while len(pools) > 1 and fmean(pools[-1]) > fmean(pools[-2]):
            pools[-2:] = [pools[-2] + pools[-1]]
    return [fmean(pool) for pool in pools for _ in pool]
