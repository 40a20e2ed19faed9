"""Detecting in whole scenes: accuracy against tiles, and false boxes."""

import argparse
from pathlib import Path

import numpy as np

from mmwsod.apis.detector import Detector
from mmwsod.evaluation import Truth
from mmwsod.evaluation.matching import Matching
from mmwsod.evaluation.voc import average_precisions
from mmwsod.io.detections import Detections, read_coco_detections
from mmwsod.io.pictures import read_picture
from mmwsod.records import Record, read_collection
from mmwsod.scenes import Tiling, Window


def accuracy(args: argparse.Namespace) -> None:
    """mAP on scenes and on the test tiles that were cut from them, named <scene>_<number>."""
    detector = Detector(args.checkpoint)
    classes = detector.classes
    scenes = read_collection(args.scenes, classes).records[:: args.every]
    names = {Path(record.name).stem for record in scenes}
    tiles = read_collection(args.tiles, classes).held_out
    tiles = [record for record in tiles if Path(record.name).stem.rpartition("_")[0] in names]
    pictures = (read_picture(str(record.path), detector.rendering) for record in tiles)
    on_tiles = [detector.network.find(picture, floor=0) for picture in pictures]
    print(f"{len(tiles)} tiles: {_map(on_tiles, tiles, classes)}", flush=True)

    saved, _ = read_coco_detections(args.detections)
    by_stem = {Path(name).stem: found for name, found in saved.items()}
    on_scenes = [by_stem[Path(record.name).stem] for record in scenes]
    print(f"{len(scenes)} scenes: {_map(on_scenes, scenes, classes)}")

    shape = detector.network.facts.picture_shape
    tiling = Tiling(shape, shape)
    empty = with_boxes = boxes = 0
    for record, found in zip(scenes, on_scenes, strict=True):
        found = found.select(found.scores >= detector.score_thrs[found.labels])
        centres = np.tile((found.boxes[:, :2] + found.boxes[:, 2:]) / 2, 2)
        windows = tiling.grid(read_picture(str(record.path)).shape[:2])
        true_boxes = Truth.of(record, classes).boxes
        held = [_touches(w, centres) for w in windows if not _touches(w, true_boxes).any()]
        empty, with_boxes = empty + len(held), with_boxes + sum(bool(each.any()) for each in held)
        boxes += int(np.any(held, axis=0).sum())  # windows overlap, and a box counts once
    print(f"{empty} object-free windows: {boxes} false boxes, in {with_boxes} of them")


def _map(found: list[Detections], records: list[Record], classes: list[str]) -> str:
    truths = [Truth.of(record, classes) for record in records]
    precisions = 100 * average_precisions(Matching(found, truths, len(classes)), "11point")
    return f"{np.nanmean(precisions):.1f} mAP, by class {precisions.round(1).tolist()}"


def _touches(window: Window, boxes: np.ndarray) -> np.ndarray:
    return np.asarray(((boxes[:, :2] < window[2:]) & (boxes[:, 2:] > window[:2])).all(axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=accuracy.__doc__)
    for name in ("checkpoint", "tiles", "scenes"):
        parser.add_argument(name)
    parser.add_argument("detections", type=Path, help="of the scenes, made with --score-thr 0")
    parser.add_argument("--every", type=int, default=1, help="use only every nth scene")
    accuracy(parser.parse_args())


if __name__ == "__main__":
    main()
