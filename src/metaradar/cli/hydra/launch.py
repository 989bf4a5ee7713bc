"""Runs one command under Hydra."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from metaradar.cli.commands.catalogue import COMMANDS, CONF
from metaradar.cli.hydra.arguments import for_hydra
from metaradar.cli.hydra.messages import explain
from metaradar.cli.run.lock import held
from metaradar.cli.run.replay import with_trained_settings
from metaradar.cli.signals import Terminated, stopping_on_sigterm
from metaradar.errors import InputError

_NO_HYDRA_FILES = [
    "hydra.run.dir=.",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
]


def launch(name: str, arguments: list[str]) -> None:
    """Run the command. A user's mistake exits with one line; `HYDRA_FULL_ERROR=1` shows its traceback instead."""
    typed, tracebacks = sys.argv, os.environ.get("HYDRA_FULL_ERROR") == "1"

    def job(config: DictConfig) -> Any:
        # Lightning's `ddp` strategy starts the other ranks from sys.argv.
        sys.argv = typed
        # Here as well, since Hydra adds a line of its own to any error that leaves a job.
        try:
            with _explained(tracebacks), stopping_on_sigterm():
                return _run_job(name, config)
        except Terminated:
            print("error: stopped by SIGTERM", file=sys.stderr)
            raise

    # Hydra hands its errors on only if it is asked for them in full.
    with _explained(tracebacks), env_override({"HYDRA_FULL_ERROR": "1"}):
        arguments = for_hydra(arguments)
        if name == "evaluate":
            arguments = with_trained_settings(arguments)
        if not COMMANDS[name].has_run_directory:
            arguments = _NO_HYDRA_FILES + arguments
        sys.argv = [typed[0], *arguments]
        try:
            hydra.main(str(CONF), name, version_base="1.3")(job)()
        finally:
            sys.argv = typed


@contextmanager
def _explained(tracebacks: bool) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        message = explain(error)
        if message is None or tracebacks:
            raise
        sys.exit(f"error: {message}")


def _command(name: str) -> Callable[[DictConfig], None]:
    """Import a command. Its libraries never become garbage, and searching them for it takes a third of a short run."""
    module = f"metaradar.cli.commands.{name}"
    if module not in sys.modules:
        gc.disable()
        try:
            import_module(module)
            gc.freeze()
        finally:
            gc.enable()
    return sys.modules[module].run


def _run_job(name: str, config: DictConfig) -> Any:
    if not COMMANDS[name].has_run_directory:
        # Before the slow imports.
        if missing := [f"{key!s}=..." for key in config if OmegaConf.is_missing(config, key)]:
            raise InputError(f"{name} needs {' and '.join(missing)}; `metaradar {name} --help` shows an example")
        return _command(name)(config)
    run, directory = _command(name), Path(HydraConfig.get().runtime.output_dir)
    from metaradar.cli.run.processes import is_first
    from metaradar.cli.sweep import run_sweep_job

    try:
        with held(directory) if is_first(config.trainer) else nullcontext():
            return run_sweep_job(run, config) if HydraConfig.get().mode == RunMode.MULTIRUN else run(config)
    except Exception:
        # Hydra makes the directory before the settings are checked. This removes it only if it is empty.
        with suppress(OSError):
            directory.rmdir()
        raise
