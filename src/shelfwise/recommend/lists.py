"""From scored works to the list that is shown: limits per author and series, and reading order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from shelfwise.arrays import NO_ROW, Array
from shelfwise.recommend.filters import Wishes
from shelfwise.recommend.model import Model
from shelfwise.recommend.models import Models
from shelfwise.recommend.shelf import Offer, Shelf
from shelfwise.recommend.taste import Taste

# The dial away from bestsellers chooses among this many more works than were asked for.
_NOVELTY_POOL = 80


class Pick(NamedTuple):
    work: int
    score: float
    model: str


def choose(
    models: Models, chain: Sequence[tuple[str, Model]], taste: Taste, offer: Offer, wishes: Wishes
) -> list[Pick]:
    """`wishes.n` works, from the chain's first model, and from later ones where it runs out."""
    shelf = models.shelf
    picks: dict[int, Pick] = {}
    authors: Counter[int] = Counter()
    series: Counter[int] = Counter()
    ceiling = np.inf
    for pick in _suggestions(models, chain, taste, offer, wishes):
        author, its_series = int(shelf.author[pick.work]), int(shelf.series[pick.work])
        if (
            pick.work in picks
            or (author != NO_ROW and authors[author] == wishes.max_per_author)
            or (its_series != NO_ROW and series[its_series] == wishes.max_per_series)
        ):
            continue
        authors[author] += 1
        series[its_series] += 1
        # Another model's scores are on another scale, and must not seem to outrank the first's.
        ceiling = min(ceiling, pick.score)
        picks[pick.work] = pick._replace(score=ceiling)
        if len(picks) == wishes.n:
            break
    return in_reading_order(shelf, list(picks.values()))


def _suggestions(
    models: Models, chain: Sequence[tuple[str, Model]], taste: Taste, offer: Offer, wishes: Wishes
) -> Iterator[Pick]:
    """Ever longer lists from each model in turn, until it has no more. Works come again."""
    limited = wishes.max_per_author or wishes.max_per_series
    for name, model in chain:
        count = wishes.n * (8 if limited else 1) + (_NOVELTY_POOL if wishes.novelty else 0)
        while True:
            works, scores = model.suggest(taste, offer, count)
            if wishes.novelty and len(works):
                fame = models.popular.fame(works)
                scores = (1 - wishes.novelty) * _scaled(scores) + wishes.novelty * _scaled(-fame)
                order = np.argsort(-scores, kind="stable")
                works, scores = works[order], scores[order]
            for work, score in zip(works.tolist(), scores.tolist(), strict=True):
                yield Pick(work, score, name)
            if len(works) < count:
                break
            count *= 8


def _scaled(values: Array) -> Array:
    scaled: Array = (values - values.min()) / (np.ptp(values) or 1)
    return scaled


def in_reading_order(shelf: Shelf, picks: Sequence[Pick]) -> list[Pick]:
    """Best first, but never a volume before an earlier one of its series."""
    places = defaultdict(list)
    for place, pick in enumerate(picks):
        if not np.isnan(shelf.position[pick.work]):
            places[shelf.series[pick.work]].append(place)
    ordered = list(picks)
    for held in places.values():
        volumes = sorted((picks[place] for place in held), key=lambda p: shelf.position[p.work])
        scores = _falling([volume.score for volume in volumes])
        for place, volume, score in zip(held, volumes, scores, strict=True):
            ordered[place] = volume._replace(score=score)
    return sorted(ordered, key=lambda pick: -pick.score)


def _falling(scores: Sequence[float]) -> list[float]:
    """Volumes whose scores rise must stand together, and so share their mean score."""
    runs: list[list[float]] = []
    for score in scores:
        runs.append([score])
        while len(runs) > 1 and fmean(runs[-1]) > fmean(runs[-2]):
            runs[-2:] = [runs[-2] + runs[-1]]
    return [fmean(run) for run in runs for _ in run]
