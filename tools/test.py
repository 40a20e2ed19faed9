#!/usr/bin/env python3
"""The same as ``mmwsod test``."""

import sys

from mmwsod.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
