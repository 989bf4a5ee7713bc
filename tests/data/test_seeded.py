import pytest
import torch
from toy_task import Points

from metaradar import InputError


def test_a_batch_depends_on_seed_split_step_and_rank_and_on_nothing_else():
    keys = [(0, "train", 0, 0), (1, "train", 0, 0), (0, "val", 0, 0), (0, "train", 1, 0), (0, "train", 0, 1)]
    batches = [Points(seed).batch_at(*where)[0] for seed, *where in keys]
    assert len({batch.sum().item() for batch in batches}) == len(keys)
    torch.manual_seed(123)
    assert torch.equal(Points(0).batch_at("train", 1)[0], batches[3])


@pytest.mark.parametrize("seed", [-1, 0.5, None])
def test_an_impossible_seed_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        Points(seed)


@pytest.mark.cuda
def test_batches_are_drawn_on_the_device():
    assert Points(0).batch_at("train", 0, device="cuda")[0].is_cuda
