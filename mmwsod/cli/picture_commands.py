"""``detect``, ``label``, ``propose`` and ``features``."""

import argparse
import os
from pathlib import Path


def add_to(commands: argparse._SubParsersAction) -> None:
    detect = commands.add_parser("detect", help="find objects in pictures and whole scenes")
    detect.add_argument("checkpoint", type=Path)
    detect.add_argument("--score-thr", type=float, help="default: each class's own, from training")
    detect.add_argument("--window", type=int, help="its side; default: the training pictures' size")
    detect.add_argument(
        "--bands", nargs="+", type=_numbers, help="those to show as red, green and blue, as 4,3,2"
    )
    resolution = detect.add_mutually_exclusive_group()
    resolution.add_argument("--scale", type=float, help="enlarge the pictures by this factor")
    resolution.add_argument(
        "--gsd", type=float, help="the training pictures' metres per pixel, to resample scenes to"
    )
    detect.set_defaults(run=_detect)

    label = commands.add_parser("label", help="box the training pictures, for their own tags only")
    label.add_argument("checkpoint", type=Path)
    label.add_argument("data", type=Path)
    label.add_argument("--format", type=str.lower, choices=["coco", "yolo", "voc"], default="coco")
    label.add_argument("--overwrite", action="store_true", help="replace earlier labels")
    label.set_defaults(run=_label)

    propose = commands.add_parser("propose", help="make proposals; writes proposals.json")
    propose.add_argument("--method", default="selective-search", help="%(default)s, or sam2")
    propose.set_defaults(run=_propose, without_models=True)

    features = commands.add_parser("features", help="draw backbones' feature maps side by side")
    features.add_argument("model", help="a checkpoint, or a config with its pretrained weights")
    features.add_argument("--beside", nargs="+", default=[], metavar="MODEL", help="others")
    features.set_defaults(run=_features)

    for parser in (detect, propose, features):
        parser.add_argument("pictures", nargs="+", type=Path, metavar="PICTURE_OR_FOLDER")
    for parser in (detect, label, propose, features):
        parser.add_argument("--out", type=Path, required=True, help="the folder to write in")


def _numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(",") if part]


def _detect(args: argparse.Namespace) -> None:
    from mmwsod.apis.detecting import detect
    from mmwsod.apis.detector import Detector
    from mmwsod.engine.distributed import start_distributed

    start_distributed("pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none", {})
    bands = [band for group in args.bands or () for band in group]
    detector = Detector(args.checkpoint, args.score_thr, args.window, bands, args.scale, args.gsd)
    if summary := detect(detector, args.pictures, args.out):
        print(summary)


def _label(args: argparse.Namespace) -> None:
    from mmwsod.apis.labelling import label

    print(label(args.checkpoint, args.data, args.out, args.format, args.overwrite))


def _propose(args: argparse.Namespace) -> None:
    from mmwsod.apis.proposing import propose

    print(propose(args.method, args.pictures, args.out))


def _features(args: argparse.Namespace) -> None:
    from mmwsod.apis.features import draw_features

    print(draw_features([args.model, *args.beside], args.pictures, args.out))
