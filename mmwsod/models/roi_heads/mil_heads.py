"""MIL heads: (R, C) proposal scores whose sum over the proposals says which tags a picture has.

The class softmax has a column for the background. Without it, that of a data set with one
class would be constant.
"""

from collections.abc import Callable

from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmwsod.models.roi_heads.dropout import Dropout
from mmwsod.models.roi_heads.region_means import INSIDE, RING
from mmwsod.registry import MODELS


def mil_scores(class_logits: Tensor, detection_logits: Tensor) -> Tensor:
    """(..., R, C + 1) and (..., R, C) to (..., R, C)."""
    return class_logits.softmax(dim=-1)[..., :-1] * detection_logits.softmax(dim=-2)  # Eq. 1


class MILHead(BaseModule):
    """``forward`` gives the scores, from the encoder's and the extractor's features."""

    def learn(
        self,
        features: Tensor,
        pooled: Tensor,
        proposals: InstanceData,
        classes: Tensor,
        criterion: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        """The scores to mine seeds from, and the loss, for a picture tagged with ``classes``."""
        scores = self(features, pooled, proposals)
        return scores, criterion(scores)


@MODELS.register_module()
class WSDDNHead(MILHead):
    """Two linear streams on the encoder's features (Bilen and Vedaldi, CVPR 2016)."""

    def __init__(self, num_classes: int, in_channels: int, pooled_channels: int) -> None:
        super().__init__(init_cfg=dict(type="Normal", layer="Linear", std=0.01))
        self.class_stream = nn.Linear(in_channels, num_classes + 1)
        self.detection_stream = nn.Linear(in_channels, num_classes)

    def forward(self, features: Tensor, pooled: Tensor, proposals: InstanceData) -> Tensor:
        return mil_scores(self.class_stream(features), self.detection_stream(features))


@MODELS.register_module()
class ContrastMILHead(MILHead):
    """Finds the box whose inside has the class and whose ring has not, after ContextLocNet.

    Every token of a vision transformer knows the whole scene, so that any box can tell the
    picture's tags and ``WSDDNHead`` does not localise. It needs ``RegionMeanExtractor``.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        pooled_channels: int,
        hidden_channels: int = 256,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.scorer = nn.Sequential(
            nn.Linear(pooled_channels, hidden_channels),
            nn.ReLU(inplace=True),
            Dropout(dropout),
            nn.Linear(hidden_channels, num_classes + 1),
        )

    def forward(self, features: Tensor, pooled: Tensor, proposals: InstanceData) -> Tensor:
        inside, ring = self.scorer(pooled[:, INSIDE]), self.scorer(pooled[:, RING])
        return mil_scores(inside, (inside - ring)[:, :-1])
