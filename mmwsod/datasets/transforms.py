"""Pipeline steps. Each one that moves the picture moves its proposals too."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.structures import DetDataSample
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData

from mmwsod.datasets.marks import known_scores
from mmwsod.datasets.pipelines import for_new_pictures
from mmwsod.io.pictures import Rendering, read_picture, resize_picture
from mmwsod.ops import flip_proposals, scale_proposals, scaled_shape, turn_proposals
from mmwsod.proposals import ProposalSource
from mmwsod.registry import PROPOSALS, TRANSFORMS
from mmwsod.utils.errors import UserError
from mmwsod.utils.limits import MAX_PROPOSALS, check_limit


@TRANSFORMS.register_module()
class LoadPicture(BaseTransform):
    """Reads ``img_path`` into ``img``, in RGB, unless that is given.

    Args:
        bands, stretch: As for ``Rendering``. A run sets them from its config and its pictures.
    """

    def __init__(self, bands: list[int] | None = None, stretch: list[float] | None = None) -> None:
        self.rendering = Rendering(bands, stretch)

    def transform(self, results: dict) -> dict:
        if "img" not in results:
            results["img"] = read_picture(results["img_path"], self.rendering)
        results["ori_shape"] = results["img_shape"] = results["img"].shape[:2]
        return results


@TRANSFORMS.register_module()
class Propose(BaseTransform):
    """Adds ``proposals``. It comes before any step that moves the picture.

    In a picture with examples, their ``known_scores`` (R, C) are what those say of them.
    """

    def __init__(self, source: dict) -> None:
        self.source = PROPOSALS.build(source)
        # A config's count has been checked, and a checkpoint opens with whatever count it has.
        self._limit = max(MAX_PROPOSALS, source.get("max_proposals") or 0)

    def transform(self, results: dict) -> dict:
        picture, path = results["img"], results.get("img_path")
        proposals = self.source.propose(picture, Path(path) if path else None)
        check_limit(path or "the picture", len(proposals), "proposals", self._limit, "keep fewer")
        if len(proposals) == 0:  # the whole picture is then the one place where a tag can be
            height, width, _ = picture.shape
            proposals = InstanceData(bboxes=torch.tensor([[0.0, 0, width, height]]))
        if "marks" in results:
            given = results["marks"], proposals.bboxes, results["tags"], results["num_classes"]
            proposals.known_scores = known_scores(*given)
        results["proposals"] = proposals
        return results


def proposal_sources(pipeline: Compose) -> list[ProposalSource]:
    return [step.source for step in pipeline.transforms if isinstance(step, Propose)]


def _resize(results: dict, shape: tuple[int, int]) -> dict:
    old_shape = results["img"].shape[:2]
    if shape != old_shape:
        results["img"] = resize_picture(results["img"], shape)
        results["proposals"] = scale_proposals(results["proposals"], old_shape, shape)
    return results


@TRANSFORMS.register_module()
class LimitSize(BaseTransform):
    """Resizes only a picture whose longer side is outside the given range."""

    def __init__(self, min_long_side: int, max_long_side: int) -> None:
        self.min_long_side, self.max_long_side = min_long_side, max_long_side

    def transform(self, results: dict) -> dict:
        shape = results["img"].shape[:2]
        long_side = min(max(*shape, self.min_long_side), self.max_long_side)
        return _resize(results, scaled_shape(shape, long_side, long_side))


@TRANSFORMS.register_module()
class RandomScale(BaseTransform):
    """Resizes so that the shorter side is one of ``short_sides``."""

    def __init__(self, short_sides: Sequence[int], max_long_side: int) -> None:
        self.short_sides, self.max_long_side = short_sides, max_long_side

    def transform(self, results: dict) -> dict:
        side = int(np.random.choice(self.short_sides))
        return _resize(results, scaled_shape(results["img"].shape[:2], side, self.max_long_side))


@TRANSFORMS.register_module()
class RandomMirror(BaseTransform):
    """Swaps left and right."""

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = prob

    def transform(self, results: dict) -> dict:
        if np.random.rand() < self.prob:
            results["proposals"] = flip_proposals(results["proposals"], results["img"].shape[:2])
            results["img"] = results["img"][:, ::-1]
        return results


@TRANSFORMS.register_module()
class RandomTurn(BaseTransform):
    """Turns anticlockwise by one of ``turns`` × 90°."""

    def __init__(self, turns: Sequence[int] = (0, 1, 2, 3)) -> None:
        self.turns = turns

    def transform(self, results: dict) -> dict:
        return _turn(results, int(np.random.choice(self.turns)))


@TRANSFORMS.register_module()
class ListedTurn(BaseTransform):
    """Turns a sample as its data set's ``turns`` list it. The detector turns its boxes back."""

    def transform(self, results: dict) -> dict:
        results["turns"] = results.get("listed_turns", 0)
        return _turn(results, results["turns"])


def _turn(results: dict, turns: int) -> dict:
    results["proposals"] = turn_proposals(results["proposals"], results["img"].shape[:2], turns)
    results["img"] = np.rot90(results["img"], turns)
    return results


@TRANSFORMS.register_module()
class PackWSODInputs(BaseTransform):
    """A sample with ``proposals``, if it has any, and the tags as ``gt_instances.labels``."""

    META_KEYS = ("img_id", "img_path", "ori_shape", "turns", "truth", "in_training")

    def transform(self, results: dict) -> dict:
        meta = {key: results[key] for key in self.META_KEYS if key in results}
        sample = DetDataSample(metainfo=dict(meta, img_shape=results["img"].shape[:2]))
        if "proposals" in results:
            sample.proposals = results["proposals"]
        sample.gt_instances = InstanceData(labels=torch.tensor(results.get("tags", [])).long())
        inputs = torch.from_numpy(results["img"].transpose(2, 0, 1).copy())
        return dict(inputs=inputs, data_samples=sample)


@TRANSFORMS.register_module()
class PackPicture(BaseTransform):
    """Runs our ``steps`` for mmdet's inference functions, which insist on their own loader."""

    def __init__(self, steps: Sequence[dict] = ()) -> None:
        if not steps:
            raise UserError(
                "mmdet's inference functions need a resolved config: a run's run_config.py, or "
                "what tools/print_config.py saves"
            )
        self.steps = _built(json.dumps(for_new_pictures(steps)))

    def transform(self, results: dict) -> dict:
        if results.get("img_path"):
            return self.steps(dict(img_path=results["img_path"]))
        return self.steps(dict(img=np.ascontiguousarray(results["img"][..., ::-1])))  # it is BGR


@lru_cache(1)  # inference_detector builds its pipeline for each call, and SAM is slow to build
@DefaultScope.overwrite_default_scope("mmwsod")
def _built(steps: str) -> Compose:
    return Compose(json.loads(steps))
