"""The ``mmwsod`` command. Its commands import what they need only when they run."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from mmwsod import __version__
from mmwsod.cli import data_commands, picture_commands, run_commands
from mmwsod.errors import UserError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "mmwsod", description="Train object detectors from image-level tags, and use them."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (run_commands, picture_commands, data_commands):
        group.add_to(commands)
    args = parser.parse_args(arguments)

    # OpenCV warns about every tag of a GeoTIFF; pictures that fail are reported by name anyway.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names can be in any script
    try:
        args.run(args)
    except (UserError, OSError) as error:
        print(f"mmwsod: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
