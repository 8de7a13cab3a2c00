"""How the ranker gets, and learns from, works that have no readers."""

from dataclasses import replace

import numpy as np

from shelfwise.catalogue.interactions import History
from shelfwise.recommend.data import TrainingData
from shelfwise.recommend.evaluation import splits
from shelfwise.recommend.history import WeightedHistory
from shelfwise.recommend.models.content import Content
from shelfwise.testing import sample_data


def test_a_split_by_hash_has_positives_that_nobody_has_read():
    data = sample_data()
    events = data.catalogue.events
    undated = replace(
        data.catalogue, events=events.assign(timestamp=events.timestamp.mask(events.index >= 0))
    )
    [split] = splits(undated, data.index, data.settings)
    assert 0.02 < split.is_cold.mean() < 0.1
    assert not split.catalogue.events.work_id.isin(
        data.catalogue.works.work_id[split.is_cold]
    ).any()
    positives = split.test_positives.works
    is_unread = split.train.per_work[positives] == 0
    assert is_unread.any() and np.array_equal(is_unread, split.is_cold[positives])


def test_unread_works_are_proposed_to_readers_of_their_kind():
    data = sample_data()
    works, events = data.catalogue.works, data.catalogue.events
    is_unread = np.arange(len(works)) % 3 == 0
    catalogue = replace(
        data.catalogue, events=events[events.work_id.isin(works.work_id[~is_unread])]
    )
    data = TrainingData.of(catalogue, data.index, data.settings)
    is_fantasy = works.subjects.map(lambda subjects: "fantasy" in subjects).to_numpy(bool)
    read = History.of(np.flatnonzero(is_fantasy)[:8])
    history = WeightedHistory.weigh(read, data.index.rating_scale, data.settings)
    proposed = Content.fit(data).retrieve(history, data.items).sources[-1].top(5)
    assert is_unread[proposed].all() and not np.isin(proposed, read.works).any()
    assert is_fantasy[proposed].mean() > 2 * is_fantasy.mean()
