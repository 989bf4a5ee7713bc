"""Finding out before training whether a model file would give this network back."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from metaradar.errors import InputError
from metaradar.networks.parts import TARGET, Swappable, blaming, rebuild
from metaradar.networks.storage import StoredModel, load_model, require_fit, save_model


def check_round_trip(network: Swappable) -> None:
    if not (recipes := network.recipes()):
        return
    names = " or ".join(each[TARGET] for each in recipes.values())
    stock = next(kind for kind in type(network).__mro__ if kind.__module__.startswith("metaradar."))
    with torch.random.fork_rng(devices=[]), TemporaryDirectory() as directory, blaming(names):
        before, path = network.probe(), Path(directory, "model.safetensors")
        save_model(path, StoredModel("", network.settings, network.state_dict(), recipes=recipes))
        stored = load_model(path, trust_code=True)
        again = rebuild(stock, stored.settings, stored.recipes)
        require_fit(names, stored.tensors, again)
        again.load_state_dict(stored.tensors)
        after = again.probe()
    if not all(torch.allclose(*pair, atol=1e-6) for pair in zip(before, after, strict=True)):
        raise InputError(
            f"{names} answers differently once saved and loaded; "
            "keep all its tensors in parameters or buffers, and draw nothing at random outside training"
        )
