"""A small overhead data set, drawn from a seed: planes, tanks and courts among fields and trees."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

_Part = tuple[np.ndarray, tuple[int, int, int]]  # an outline within [-1, 1]², and its colour
_SUBPIXEL_BITS = 4


def _rectangle(half_width: float, half_height: float) -> np.ndarray:
    return np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [half_width, half_height]


def _disc(radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _plane() -> list[_Part]:
    side = np.array(
        [[0, -1], [0.14, -0.8], [0.14, -0.35], [0.95, 0.15], [0.95, 0.35], [0.14, 0.15]]
        + [[0.1, 0.65], [0.42, 0.85], [0.42, 1], [0, 0.92]]
    )
    return [(np.concatenate([side, side[::-1] * [-1, 1]]), (238, 238, 242))]


def _tank() -> list[_Part]:
    return [(_disc(0.85), (90, 60, 50)), (_disc(0.72), (215, 150, 95)), (_disc(0.14), (90, 60, 50))]


def _court() -> list[_Part]:
    lines, surface = (235, 235, 235), (55, 95, 175)
    return [
        (_rectangle(1, 0.62), surface),
        (_rectangle(0.84, 0.46), lines),
        (_rectangle(0.78, 0.4), surface),
        (_rectangle(0.03, 0.46), lines),
    ]


_SHAPES: dict[str, Callable[[], list[_Part]]] = {"court": _court, "plane": _plane, "tank": _tank}


def draw_data_set(
    folder: Path, trainval: int = 200, test: int = 60, side: int = 200, seed: int = 0
) -> None:
    """Write it in PASCAL VOC's layout. About one picture in six has no object."""
    random = np.random.default_rng(seed)
    for name in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for split, count in dict(trainval=trainval, test=test).items():
        names = [f"{split}_{number:03}" for number in range(count)]
        if names:
            (folder / f"ImageSets/Main/{split}.txt").write_text("".join(f"{n}\n" for n in names))
        for name in names:
            picture, objects = _scene(random, side)
            cv2.imencode(".jpg", picture[..., ::-1])[1].tofile(folder / f"JPEGImages/{name}.jpg")
            (folder / f"Annotations/{name}.xml").write_text(_annotation(objects))


def _scene(random: np.random.Generator, side: int) -> tuple[np.ndarray, dict[tuple, str]]:
    picture = _ground(random, side)
    classes = random.choice(list(_SHAPES), random.choice([0, 1, 1, 1, 2, 2]), replace=False)
    objects: dict[tuple, str] = {}
    taken: list[tuple[np.ndarray, float]] = []
    for name in [*classes, *(name for name in classes for _ in range(random.integers(2)))]:
        radius = side * random.uniform(0.09, 0.15)
        centre = random.uniform(1.2 * radius, side - 1.2 * radius, 2)
        if any(np.linalg.norm(other - centre) < 1.3 * (reach + radius) for other, reach in taken):
            continue
        taken.append((centre, radius))
        outline = _paint(picture, _SHAPES[name](), centre, radius, random.uniform(0, 2 * np.pi))
        corners = np.concatenate([outline.min(axis=0), outline.max(axis=0)]).round() + 1
        objects[tuple(corners.astype(int))] = name
    return (picture + random.normal(0, 4, picture.shape)).clip(0, 255).astype(np.uint8), objects


def _ground(random: np.random.Generator, side: int) -> np.ndarray:
    patches = random.uniform((85, 105, 65), (135, 135, 95)) + random.normal(0, 7, (8, 8, 1))
    ground = cv2.resize(patches, (side, side), interpolation=cv2.INTER_CUBIC).astype(np.uint8)
    field = (_rectangle(3, 2), tuple(random.integers((95, 100, 60), (150, 140, 95)).tolist()))
    road, tree = (_rectangle(20, 0.25), (112, 112, 115)), (_disc(0.4), (45, 80, 45))
    for part in [field] * 2 + [road] * random.integers(3) + [tree] * random.integers(12):
        _paint(ground, [part], random.uniform(0, side, 2), side / 10, random.uniform(0, np.pi))
    return ground


def _paint(
    picture: np.ndarray, parts: list[_Part], centre: np.ndarray, radius: float, angle: float
) -> np.ndarray:
    """Returns the points of all the parts, in pixels."""
    turn = radius * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    outlines = [outline @ turn + centre for outline, _ in parts]
    for outline, (_, colour) in zip(outlines, parts, strict=True):
        points = (outline * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        cv2.fillPoly(picture, [points], colour, cv2.LINE_AA, _SUBPIXEL_BITS)
    return np.concatenate(outlines)


def _annotation(objects: dict[tuple, str]) -> str:
    elements = "".join(
        f"  <object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for (x1, y1, x2, y2), name in objects.items()
    )
    return f"<annotation>\n{elements}</annotation>\n"
