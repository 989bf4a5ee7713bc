"""The same as `metaradar evaluate`."""

import sys

from metaradar.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
