"""What a model finds in its training pictures, and how that travels in a checkpoint."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.dataset import Compose, pseudo_collate

from mmwsod.datasets.labels import LABEL, OBJECT, new_labels, outline_of
from mmwsod.engine.distributed import map_over_ranks
from mmwsod.models.roi_heads.selection import in_files_frame
from mmwsod.ops import ious
from mmwsod.records import Record

_MIN_SCORE, _MIN_SHARE_OF_TOP = 0.02, 0.03
_SAME_OBJECT = 0.65  # the IoU from which a box takes a proposal's outline


def find_in(
    detector: Any,
    steps: Sequence[dict],
    records: Sequence[Record],
    title: str,
    min_score: float = _MIN_SCORE,
) -> list[np.ndarray]:
    """Each picture's finds as ``LABEL`` rows, with each class's best. Every rank calls it."""
    pipeline, test_cfg = Compose(steps), detector.test_cfg

    def find(record: Record) -> np.ndarray:
        (result,) = detector.val_step(pseudo_collate([pipeline(dict(img_path=str(record.path)))]))
        return _rows(result.cpu())

    detector.test_cfg = dict(test_cfg, max_per_img=None, score_thr=min_score)
    try:
        return map_over_ranks(find, records, title)
    finally:
        detector.test_cfg = test_cfg


def packed(pictures: Sequence[np.ndarray | None]) -> dict[str, torch.Tensor]:
    """None is for a picture that has not been looked at."""
    rows = np.concatenate([np.zeros(0, LABEL), *(each for each in pictures if each is not None)])
    counts = [-1 if each is None else len(each) for each in pictures]
    return dict(rows=torch.from_numpy(rows.view(np.uint8)), counts=torch.tensor(counts))


def unpacked(content: dict[str, torch.Tensor]) -> list[Any]:
    counts = content["counts"].numpy()
    parts = np.split(content["rows"].numpy().view(LABEL).copy(), counts.clip(min=0).cumsum()[:-1])
    return [None if count < 0 else part for count, part in zip(counts, parts, strict=True)]


def _rows(result: DetDataSample) -> np.ndarray:
    found = result.pred_instances
    if (tops := result.get("top_instances")) is not None:  # a stock detector has none
        found = found[found.scores >= _MIN_SHARE_OF_TOP * tops.scores[found.labels]]
        found = found.cat([found, tops[~torch.isin(tops.labels, found.labels)]])
    rows = new_labels(found.bboxes.numpy(), found.labels.numpy(), OBJECT)
    rows["score"] = found.scores.numpy()
    if "masks" in result.get("proposals", ()):
        overlaps, nearest = ious(found.bboxes, in_files_frame(result.proposals.bboxes, result)).max(
            1
        )
        for row in np.flatnonzero((overlaps >= _SAME_OBJECT) & (found.scores >= _MIN_SCORE)):
            rows["outline"][row] = outline_of(result.proposals.masks[nearest[row]].numpy())
    return rows[(rows["box"][:, 2:] > rows["box"][:, :2]).all(axis=1)]
