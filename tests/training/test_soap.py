import copy
from functools import partial

import torch
from omegaconf import OmegaConf

from metaradar.cli.run.checks import settle_training
from metaradar.training.soap import LONGEST_SIDE, PERIOD, Soap


def descend(optimizer, loss, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return loss().item()


def test_without_a_side_to_turn_it_is_adamw():
    found = []
    for kind in (Soap, torch.optim.AdamW):
        weights = [torch.ones(()), torch.linspace(-1, 2, LONGEST_SIDE + 1), torch.ones(2)]
        optimizer = kind([each.requires_grad_() for each in weights], 0.05, (0.9, 0.99), weight_decay=0.1)
        descend(optimizer, lambda weights=weights: (weights[0] * weights[1]).sin().sum(), 15)
        found.append(weights)
    torch.testing.assert_close(*found)


def regression():
    """The squared error of a linear map, on fresh batches of inputs whose features are strongly correlated."""
    generator = torch.Generator().manual_seed(0)
    mixing = torch.logspace(0, -2, 8)[:, None] * torch.linalg.qr(torch.randn(8, 8, generator=generator)).Q
    goal = torch.randn(6, 8, generator=generator)
    return lambda weight: (
        (torch.randn(32, 8, generator=generator) @ mixing @ (weight.flatten(1) - goal).T).square().mean()
    )


def test_between_new_bases_it_is_adamw_in_the_eigenbases_of_the_gradients():
    loss, weight, seen = regression(), torch.zeros(6, 4, 2, requires_grad=True), []
    weight.register_hook(lambda gradient: seen.append(gradient.flatten(1).clone()))
    descend(soap := Soap([weight], 0.03), partial(loss, weight), PERIOD)
    state, aged = soap.state[weight], torch.stack(seen) * 0.99 ** (torch.arange(PERIOD).flip(0)[:, None, None] / 2)
    left, right = state["bases"].values()
    for basis, scatter in ((left, (aged @ aged.mT).sum(0)), (right, (aged.mT @ aged).sum(0))):
        torch.testing.assert_close(basis.T @ scatter @ basis, torch.linalg.eigvalsh(scatter).diag())

    turned = (left.T @ weight.detach().flatten(1) @ right).requires_grad_()
    adamw = torch.optim.AdamW([turned], 0.03, (0.9, 0.99), weight_decay=0.01)
    moments = {"exp_avg": left.T @ state["momentum"] @ right, "exp_avg_sq": state["squares"].clone()}
    adamw.state[turned] = {"step": torch.tensor(float(PERIOD)), **moments}
    descend(soap, partial(regression(), weight), PERIOD - 1)
    loss = regression()
    descend(adamw, lambda: loss(left @ turned @ right.T), PERIOD - 1)
    torch.testing.assert_close(weight.flatten(1), left @ turned @ right.T, atol=1e-3, rtol=0)


def test_it_goes_on_from_its_state_bit_for_bit():
    weight = torch.zeros(6, 8, requires_grad=True)
    descend(first := Soap([weight], 0.03), partial(regression(), weight), 13)
    other = weight.detach().clone().requires_grad_()
    (second := Soap([other], 0.03)).load_state_dict(copy.deepcopy(first.state_dict()))
    assert descend(first, partial(regression(), weight), 12) == descend(second, partial(regression(), other), 12)


def test_only_a_training_with_soap_is_shortened():
    def settled(model, optimizer=None, steps="auto"):
        config = OmegaConf.create({"model": model, "optimizer": optimizer, "trainer": {"max_steps": steps}})
        settle_training(config)
        return config.model.get("soap"), config.trainer.max_steps

    assert settled({"soap": True}) == (True, 600) and settled({"soap": True}, steps=7) == (True, 7)
    assert settled({"soap": True, "start_from": "default"}) == settled({"soap": True}, {"lr": 1}) == (False, 1500)
    assert settled({}) == (None, 1500)
