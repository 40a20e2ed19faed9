"""Any of timm's networks as a backbone."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from mmengine.model import BaseModule
from torch import Tensor, nn

from mmwsod.io.weights import pretrained_weights
from mmwsod.registry import MODELS
from mmwsod.utils.errors import UserError

# What makes the families that were trained at one size take pictures of any.
_ANY_SIZE: dict[tuple[str, ...], dict[str, Any]] = {
    ("vision_transformer", "deit", "eva"): dict(dynamic_img_size=True, dynamic_img_pad=True),
    ("swin_transformer", "swin_transformer_v2"): dict(strict_img_size=False),
}


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """
    Args:
        architecture: Its name in timm, such as ``resnet50`` or ``convnext_tiny.fb_in22k``.
        pretrained: True for timm's weights of that name, a hub model or folder in timm's format,
            or None for random weights.
        out_indices: Which of timm's feature maps to give. By default, those from a stride of 4 on,
            and of several with one stride the last.
        frozen: Do not train it, so that its features are cached; or a regular expression for the
            names of the weights that do not train.
        norm_eval: BatchNorm keeps its statistics, as it must where a batch is a picture or two.
        relu6: Put ReLU6 in the place of each ReLU, which bounds the features.
    """

    def __init__(
        self,
        architecture: str,
        pretrained: str | bool | None = True,
        out_indices: Sequence[int] | None = None,
        frozen: bool | str = False,
        norm_eval: bool = True,
        relu6: bool = False,
    ) -> None:
        import timm  # takes seconds, which the other backbones should not pay

        super().__init__()
        if not timm.is_model(architecture):
            raise UserError(f"timm has no architecture '{architecture}'")
        published: Any = timm.get_pretrained_cfg(architecture)
        self.pretrained = published.hf_hub_id if pretrained is True else pretrained
        if pretrained is True and not self.pretrained:
            raise UserError(f"timm has no weights for '{architecture}': set pretrained=None")
        in_family = partial(timm.models.is_model_in_modules, architecture)
        options = next((each for family, each in _ANY_SIZE.items() if in_family(family)), {})
        if published.fixed_input_size and not options:
            raise UserError(f"timm's '{architecture}' takes pictures of one size only")

        self._create = partial(timm.create_model, architecture, features_only=True, **options)
        if out_indices is None:
            levels: Any = self._create().feature_info
            last = dict(zip(levels.reduction(), levels.out_indices, strict=True))
            out_indices = [index for stride, index in last.items() if stride >= 4]
        self.out_indices = tuple(out_indices)
        self.network: Any = self._create(out_indices=self.out_indices)
        for name, layer in list(self.network.named_modules()):
            if relu6 and isinstance(layer, nn.ReLU):
                parent, _, child = name.rpartition(".")
                self.network.get_submodule(parent).add_module(child, nn.ReLU6(layer.inplace))
        levels = self.network.feature_info
        self.out_channels, self.stride = levels.channels(), levels.reduction()
        for name, weights in self.network.named_parameters():
            weights.requires_grad_(
                not (re.search(frozen, name) if isinstance(frozen, str) else frozen)
            )
        self.norm_eval = norm_eval
        self.train()

    def init_weights(self) -> None:
        if self.pretrained:  # only timm knows how it renames and resizes its published weights
            given = dict(state_dict=pretrained_weights(self.pretrained), custom_load=False)
            loaded = self._create(
                pretrained=True, pretrained_cfg_overlay=given, out_indices=self.out_indices
            )
            self.network.load_state_dict(loaded.state_dict())

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d) and (
                self.norm_eval or not layer.weight.requires_grad
            ):
                layer.eval()
        return self

    def forward(self, pictures: Tensor) -> tuple[Tensor, ...]:
        channels_last = getattr(self.network, "output_fmt", None) == "NHWC"
        return tuple(m.permute(0, 3, 1, 2) if channels_last else m for m in self.network(pictures))
