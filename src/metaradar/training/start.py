"""The trained detector that a fine-tuning starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytorch_lightning.utilities import rank_zero_only

from metaradar.detection.thresholds import Curve
from metaradar.detection.weights import NETWORKS, START_FILE, Network, load_network, save_network
from metaradar.errors import InputError
from metaradar.networks.parts import rebuild
from metaradar.networks.storage import require_fit


@dataclass(frozen=True)
class Start:
    source: str
    network: Network
    curves: dict[str, Curve]

    @classmethod
    def load(cls, source: str, like: Network, trust_code: bool) -> "Start":
        """`source` is a run directory or a model file, or `default` for the shipped weights of this kind of network."""
        kind = next(name for name, stock in NETWORKS.items() if isinstance(like, stock))
        source = kind if source == "default" else str(source)
        network, curves = load_network(source, trust_code)
        if not isinstance(network, NETWORKS[kind]):
            raise InputError(f"model.start_from is {source}, which is not a model of the kind model={kind}")
        return cls(source, network, curves)

    def applied_to(self, network: Network) -> Any:
        """`network` with these weights, and with the sizes and parts that they need. Its other settings stay."""
        own = self.network.settings
        fixed = {key: own[key] for key in network.FIXED if own[key] != network.settings[key]}
        if fixed and not getattr(rank_zero_only, "rank", 0):
            print(f"Taking {', '.join(f'{key}={value}' for key, value in fixed.items())} from {self.source}")
        recipes = network.recipes()
        if "network" in recipes:
            recipes["network"] = {**recipes["network"], **fixed}
        if fixed or self.network.recipes():
            stock = next(each for each in NETWORKS.values() if isinstance(network, each))
            network = rebuild(stock, network.settings | fixed, self.network.recipes() | recipes)
        # A subclass's further layers keep their random start.
        weights = network.state_dict() | self.network.state_dict()
        require_fit(self.source, weights, network)
        network.load_state_dict(weights)
        return network

    def save(self, directory: Path) -> None:
        """Beside the exported model, so that any later report can say what fine-tuning changed."""
        save_network(directory / START_FILE, self.network, self.curves)
