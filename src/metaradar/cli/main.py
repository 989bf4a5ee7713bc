"""The `metaradar` command. It imports nothing heavy until a command runs."""

import sys

from metaradar import __version__
from metaradar.cli.commands.catalogue import COMMANDS, command_help, overview


def main(arguments: list[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(overview())
    elif name == "--version":
        print(f"metaradar {__version__}")
    elif name not in COMMANDS:
        sys.exit(f"error: {name!r} is not a command; choose from {', '.join(COMMANDS)}")
    elif "-h" in rest or "--help" in rest:
        print(command_help(name))
    else:
        from metaradar.cli.hydra.launch import launch

        launch(name, rest)
