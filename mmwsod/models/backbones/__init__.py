from mmwsod.models.backbones.frozen_vit import FrozenViT
from mmwsod.models.backbones.vgg import VGG16

__all__ = ["VGG16", "FrozenViT"]
