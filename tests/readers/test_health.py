import numpy as np

from metaradar.readers.health import Health


def test_faults_are_counted_across_blocks():
    parts = np.random.default_rng(0).normal(size=(20, 4, 16, 2)).clip(-2, 2)
    parts[:, 2] = 0
    parts[7] = 0
    iq = parts @ [1, 1j]
    health = Health(4)
    for block in np.array_split(iq, 3):
        health.add(block)
    assert health.dead_cells.tolist() == [2]
    assert health.dropouts == 3
    assert health.clipped_fraction == (abs(parts) == 2).sum() / np.count_nonzero(parts)
