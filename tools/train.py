#!/usr/bin/env python3
"""The same as ``mmwsod train``."""

import sys

from mmwsod.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
