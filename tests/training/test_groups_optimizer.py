import copy

import pytest
import torch

from metaradar.training.groups.optimizer import KernelMuon


def trained(layer, optimizer, steps):
    inputs = torch.randn(8, 6, 9, generator=torch.Generator().manual_seed(0))
    for _ in range(steps):
        optimizer.zero_grad()
        layer(inputs).square().mean().backward()
        optimizer.step()


def muon(layer):
    return KernelMuon([layer.weight], [layer.bias], lr=0.01, weight_decay=0.1)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch.optim.Muon, from torch 2.9")
def test_a_step_is_that_of_torchs_muon():
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.zeros(shape)) for shape in ((5, 6, 3), (5, 18)))
    theirs.grad = torch.randn(5, 18)
    ours.grad = theirs.grad.view(5, 6, 3).clone()
    KernelMuon([ours], [], lr=1, weight_decay=0).step()
    torch.optim.Muon([theirs], lr=1, adjust_lr_fn="match_rms_adamw").step()
    torch.testing.assert_close(ours.flatten(1), theirs, atol=0.04, rtol=0)


def test_resuming_from_its_state_is_exact():
    layer = torch.nn.Conv1d(6, 5, 3)
    optimizer = muon(layer)
    trained(layer, optimizer, 2)
    resumed = copy.deepcopy(layer)
    other = muon(resumed)
    other.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    trained(layer, optimizer, 2)
    trained(resumed, other, 2)
    assert torch.equal(layer.weight, resumed.weight)
    assert torch.equal(layer.bias, resumed.bias)
