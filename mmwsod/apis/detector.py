"""A trained model, ready for new pictures and whole scenes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmwsod import __version__
from mmwsod.apis.network import open_network
from mmwsod.io.cache import ArrayCache
from mmwsod.io.detections import Detections
from mmwsod.io.pictures import check_picture_size
from mmwsod.io.rendering import Rendering
from mmwsod.scenes import Scene, Tiling, Window, open_scene, scan
from mmwsod.utils.errors import UserError
from mmwsod.utils.progress import map_on_threads, say

# Boxes are found down to this share of the model's lowest threshold, so that the same boxes serve
# for other thresholds.
_FLOOR = 0.25
_SAME_RESOLUTION = 0.05  # a smaller difference is not worth the blur of resampling
_MAX_ENLARGEMENT = 8

ALL_CLASSES = ""  # as a key among thresholds


class Objects(NamedTuple):
    """The best first."""

    boxes: np.ndarray  # (N, 4) x1 y1 x2 y2, in the pixels of the upright picture
    scores: np.ndarray  # (N,)
    names: list[str]


class Detector:
    """Needs nothing but a checkpoint or an ONNX file: no config, no data set and no network.

    Args:
        score_thr: One for all classes, or some by their names. The others keep their own, which
            training chose from the tags.
        window: Its side, in the training pictures' pixels.
        bands: One or three bands of a file, counted from 1; by default those of training.
        scale: What to enlarge pictures by, so that objects are as large as in training.
        gsd: The training pictures' metres per pixel, from which a georeferenced file's
            ``scale`` follows. A model that was trained on georeferenced pictures knows it.
        imports: Modules that register parts of your own, which the checkpoint names.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        score_thr: float | Mapping[str, float] | None = None,
        window: int | None = None,
        bands: Sequence[int] | None = None,
        scale: float | None = None,
        gsd: float | None = None,
        imports: Sequence[str] = (),
    ) -> None:
        for name, value in dict(window=window, scale=scale, gsd=gsd).items():
            if value is not None and not 0 < value < np.inf:
                raise UserError(f"{name} must be a positive number, not {value}")
        if scale and gsd:
            raise UserError("give either scale or gsd, not both")
        import_parts(imports)
        self.network = open_network(Path(checkpoint))
        facts = self.network.facts
        self.classes, self.tiling = facts.classes, self.network.tiling(window)
        self.rendering = Rendering(bands or facts.bands, facts.stretch)
        self.scale, self.gsd = scale, gsd
        self.score_thrs = _thresholds(score_thr, facts.classes, facts.score_thrs)
        self.floor = float(min(_FLOOR * min(facts.score_thrs), *self.score_thrs))

    def __call__(self, picture: str | Path | np.ndarray) -> Objects:
        """The objects in a file, or in an (H, W, 3) RGB array."""
        with ExitStack() as stack:
            if isinstance(picture, str | Path):
                scene = stack.enter_context(open_scene(Path(picture), self.rendering))
            else:
                scene = Scene.of_array(np.asarray(picture), self.rendering)

            def look(window: Window) -> Detections:
                return self.look(scene, window, *self.read(scene, window))

            found = self.scan(scene, lambda some: map_on_threads(look, some, self.network.threads))
        return Objects(found.boxes, found.scores, [self.classes[each] for each in found.labels])

    def scan(
        self, scene: Scene, look: Callable[[Sequence[Window]], list[Detections]]
    ) -> Detections:
        """``look`` applies ``self.look`` to some windows, in whatever way suits the caller."""
        found = scan(scene.shape, self.tiling_of(scene), look, self.network.facts.nms_iou_thr)
        return found.select(found.scores >= self.score_thrs[found.labels])

    def tiling_of(self, scene: Scene) -> Tiling:
        return self.tiling.for_scale(self.scale_of(scene))

    def read(self, scene: Scene, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """A window at the training pictures' resolution, and which of its pixels hold data."""
        shape = np.multiply(window.shape, self.scale_of(scene)).round().clip(min=1).tolist()
        check_picture_size("the window", shape)
        return scene.read(window, [int(side) for side in shape])

    def look(
        self,
        scene: Scene,
        window: Window,
        pixels: np.ndarray,
        valid: np.ndarray,
        find: Callable[[np.ndarray], Detections] | None = None,
    ) -> Detections:
        """The detections in what ``read`` gave, in the scene's pixels. ``find`` stands in for
        ``self.find``."""
        if not valid.any() or _is_one_colour(pixels):
            return Detections.from_rows([])
        found = (find or self.find)(pixels)
        if not valid.all():
            corners = np.hstack([np.floor(found.boxes[:, :2]), np.ceil(found.boxes[:, 2:])])
            parts = (valid[y1:y2, x1:x2] for x1, y1, x2, y2 in corners.astype(int))
            found = found.select(np.array([2 * part.sum() >= part.size for part in parts], bool))
        factors = np.tile(np.divide(window.shape, valid.shape)[::-1], 2)
        return found._replace(boxes=found.boxes * factors + window[:2] * 2)

    def find(self, pixels: np.ndarray) -> Detections:
        """In one look at some RGB pixels, before the thresholds."""
        return self.network.find(pixels, self.floor)

    def cached_find(self) -> Callable[[np.ndarray], Detections]:
        """As ``find``, but pixels that an earlier run has seen do not reach the network again."""
        # Found by a window's pixels and the model, so what an earlier run left is never stale.
        cache = ArrayCache("windows", [__version__, self.network.fingerprint(), self.floor])
        if not (can_keep := cache.is_writable()):
            say(f"{cache.folder} cannot be written, so no work is kept for later runs")
        return lambda pixels: Detections.from_rows(
            cache.fetch(pixels, lambda: np.column_stack(self.find(pixels)), can_keep)
        )

    def scale_of(self, scene: Scene) -> tuple[float, float]:
        """What the scene is enlarged by, down and across."""
        wanted = self.gsd or self.network.facts.gsd
        if self.gsd and not scene.georeference:
            raise UserError(f"{scene.name}: has no georeference, which --gsd needs; give --scale")
        if self.scale or not wanted or not scene.georeference:
            return self.scale or 1, self.scale or 1
        down, across = np.divide(scene.georeference.pixel_size, wanted).tolist()
        if max(abs(down - 1), abs(across - 1)) < _SAME_RESOLUTION:
            return 1, 1
        if max(down, across) > _MAX_ENLARGEMENT:
            raise UserError(
                f"{scene.name}: its pixels are {max(down, across):.0f} times as large as the "
                "training pictures', too coarse to show the same objects; if its georeference "
                "is wrong, give --scale"
            )
        return down, across

    def adjustments(self, scene: Scene) -> list[str]:
        """In words, how the scene is made to look like the training pictures."""
        notes, scale = [], self.scale_of(scene)
        if scene.georeference and not self.scale and scale != (1, 1):
            own = np.array(scene.georeference.pixel_size)
            sizes = ("{1:.2g} × {0:.2g} m".format(*each) for each in (own, own / scale))
            notes.append("resampled from pixels of {} to the model's {}".format(*sizes))
        trained = self.rendering.stretch
        if scene.pixels.is_deep and scene.pixels.limits is not trained and trained:
            notes.append(
                f"its values are unlike the training pictures' {trained[0]:g} to {trained[1]:g}, "
                "so it gets a stretch of its own"
            )
        return notes


def import_parts(modules: Sequence[str]) -> None:
    """Only when the user asks: a checkpoint must never choose what code is run."""
    for name in modules:
        try:
            import_module(name)
        except ModuleNotFoundError as error:
            raise UserError(f"cannot import '{name}' ({error}); is it on PYTHONPATH?") from error


def _is_one_colour(pixels: np.ndarray) -> bool:
    return all((part == pixels[0, 0]).all() for part in (pixels[::16, ::16], pixels))


def _thresholds(
    given: float | Mapping[str, float] | None, classes: Sequence[str], own: Sequence[float]
) -> np.ndarray:
    thresholds = np.array(own, float)
    if given is None:
        return thresholds
    by_name = given if isinstance(given, Mapping) else {ALL_CLASSES: given}
    for name, value in sorted(by_name.items()):  # the one for all classes comes first
        if not 0 <= value <= 1:
            raise UserError(f"a score threshold lies between 0 and 1, and {value:g} does not")
        thresholds[_label_of(name, classes) if name else ...] = value
    return thresholds


def _label_of(name: str, classes: Sequence[str]) -> int:
    from mmwsod.records import class_key

    keys = [class_key(each) for each in classes]
    if class_key(name) not in keys:
        raise UserError(f"the model has no class '{name}'; it has {', '.join(classes)}")
    return keys.index(class_key(name))
