"""The run directory, and the check that keeps one run from overwriting another."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from pytorch_lightning.utilities import rank_zero_only

from metaradar.errors import InputError

_RESULTS = ("checkpoints", "model", "tables", "plots", "metrics.json", "report.html")


def run_directory() -> Path:
    return Path(HydraConfig.get().runtime.output_dir)


@rank_zero_only
def require_unused(directory: Path, advice: str = "") -> None:
    """A run that stopped before its first checkpoint has left nothing to lose, and may be started again."""
    names = _RESULTS if (directory / "run.json").exists() else (*_RESULTS, "config.yaml")
    for name in names:
        if (directory / name).exists():
            raise InputError(f"{directory} already holds {name}; choose another hydra.run.dir{advice}")
