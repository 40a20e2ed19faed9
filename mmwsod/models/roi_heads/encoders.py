"""Encoders: a proposal's pooled features, (R, regions, C), to one vector, (R, D)."""

from mmengine.model import BaseModule
from torch import Tensor, nn

from mmwsod.models.roi_heads.dropout import Dropout
from mmwsod.models.weights import pretrained_weights
from mmwsod.registry import MODELS


@MODELS.register_module()
class TwoFCEncoder(BaseModule):
    """VGG16's fc6 and fc7.

    Args:
        pretrained: VGG16 in timm's format, or None for random weights. A narrower encoder
            takes the first units of each layer.
    """

    def __init__(
        self,
        in_shape: tuple[int, int],
        out_channels: int = 4096,
        dropout: float = 0.5,
        pretrained: str | None = None,
    ) -> None:
        super().__init__()
        self.out_channels, self.pretrained = out_channels, pretrained
        self.fc6 = nn.Linear(in_shape[0] * in_shape[1], out_channels)
        self.fc7 = nn.Linear(out_channels, out_channels)
        self.dropout = Dropout(dropout)

    def init_weights(self) -> None:
        if not self.pretrained:
            for layer in (self.fc6, self.fc7):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.bias)
            return
        weights, width, state = pretrained_weights(self.pretrained), self.out_channels, {}
        for ours, theirs in dict(fc6="pre_logits.fc1", fc7="pre_logits.fc2").items():
            # timm keeps them as convolutions; our pooled features have the channels last.
            state[f"{ours}.weight"] = weights[f"{theirs}.weight"][:width].movedim(1, -1).flatten(1)
            state[f"{ours}.bias"] = weights[f"{theirs}.bias"][:width]
        state["fc7.weight"] = state["fc7.weight"][:, :width]
        self.load_state_dict(state)

    def forward(self, pooled: Tensor) -> Tensor:
        hidden = self.dropout(self.fc6(pooled.flatten(1)).relu_())
        return self.dropout(self.fc7(hidden).relu_())


@MODELS.register_module()
class RegionEncoder(BaseModule):
    """One small layer, for features that are good already."""

    def __init__(
        self, in_shape: tuple[int, int], out_channels: int = 256, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.fc = nn.Linear(in_shape[0] * in_shape[1], out_channels)
        self.dropout = Dropout(dropout)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.dropout(self.fc(pooled.flatten(1)).relu_())


@MODELS.register_module()
class FlatEncoder(BaseModule):
    """No layer at all, for a head without branches whose MIL head reads the pooled features."""

    def __init__(self, in_shape: tuple[int, int]) -> None:
        super().__init__()
        self.out_channels = in_shape[0] * in_shape[1]

    def forward(self, pooled: Tensor) -> Tensor:
        return pooled.flatten(1)
