"""The sweep that finds gaps and overlaps agrees with painting each row on a grid."""

import numpy as np

from lance_nd import _native
from lance_nd._cube.placement import Scattered


def test_gaps_and_overlaps_of_random_rows():
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        count, shape = int(random.integers(1, 5)), random.integers(1, 5, random.integers(1, 4))
        places = []
        for size in shape:
            length = random.integers(1, size + 1)
            patterns = [random.permutation(size)[:length] for _ in range(count)]
            places.append(Scattered(np.array(patterns), np.arange(count)))
        painted = np.zeros((count, *shape), bool)
        for row in range(count):
            painted[row][np.ix_(*(place.index_of(row) for place in places))] = True
        axes = [(int(size), *place.runs()) for size, place in zip(shape, places, strict=True)]
        found = _native.find_coverage(count, axes)
        assert found.is_complete == painted.any(axis=0).all()
        assert (found.overlap is not None) == (painted.sum(axis=0) > 1).any()
        assert found.overlap is None or painted[list(found.overlap)].all(axis=0).any()
        outcomes.add((found.is_complete, found.overlap is None))
    assert len(outcomes) == 4
