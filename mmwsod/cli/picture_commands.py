"""``detect`` and ``propose``."""

import argparse
from pathlib import Path


def add_to(commands: argparse._SubParsersAction) -> None:
    detect = commands.add_parser("detect", help="find objects; writes detections.json and pictures")
    detect.add_argument("checkpoint", type=Path)
    detect.add_argument("--score-thr", type=float, default=0.3, help="default: %(default)s")
    detect.set_defaults(run=_detect)

    propose = commands.add_parser("propose", help="make proposals; writes proposals.json")
    propose.add_argument("--method", default="selective-search", help="default: %(default)s")
    propose.set_defaults(run=_propose)

    for parser in (detect, propose):
        parser.add_argument("pictures", nargs="+", type=Path, metavar="PICTURE_OR_FOLDER")
        parser.add_argument("--out", type=Path, required=True, help="the folder to write in")


def _detect(args: argparse.Namespace) -> None:
    from mmwsod.apis.folders import detect

    print(detect(args.checkpoint, args.pictures, args.out, args.score_thr))


def _propose(args: argparse.Namespace) -> None:
    from mmwsod.apis.folders import propose

    print(propose(args.method, args.pictures, args.out))
