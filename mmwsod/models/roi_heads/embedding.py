"""φ, the feature refining operation of the FGSIM paper."""

import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmwsod.registry import MODELS


@MODELS.register_module()
class EmbeddingHead(BaseModule):
    """Two layers to unit vectors, whose dot product says how alike two proposals look."""

    def __init__(self, in_channels: int, out_channels: int = 128) -> None:
        super().__init__(init_cfg=dict(type="Normal", layer="Linear", std=0.01))
        self.layers = nn.Sequential(
            nn.Linear(in_channels, in_channels), nn.ReLU(), nn.Linear(in_channels, out_channels)
        )

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(self.layers(features).float(), dim=1)
