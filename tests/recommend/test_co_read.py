import numpy as np

from shelfwise.catalogue.interactions import Interactions
from shelfwise.recommend.neighbours import co_read_neighbours, nearest_neighbours


def test_co_read_needs_several_readers_and_more_than_chance():
    """Work 0 shares 20 readers with 1 and three with 2. All read 3, and six of their own."""
    read = np.zeros((200, 4), bool)
    read[:20, 0] = read[:20, 1] = read[:3, 2] = read[:, 3] = True
    readers, works = np.nonzero(np.hstack([read, np.repeat(np.eye(200, dtype=bool), 6, axis=1)]))
    missing = np.full(len(works), np.nan)
    interactions = Interactions(readers, works, missing, missing, (200, 1204), None)
    neighbours = nearest_neighbours(interactions, 10)
    assert set(neighbours.row_indices(0)) == {1, 2, 3}
    assert list(co_read_neighbours(neighbours, interactions).row_indices(0)) == [1]
