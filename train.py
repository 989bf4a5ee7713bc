"""The same as `metaradar train`."""

import sys

from metaradar.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
