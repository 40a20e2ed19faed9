"""The default recipe's refinement loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mmwsod.models.losses.refinement import BranchSamples, RefinementLoss
from mmwsod.registry import MODELS


@MODELS.register_module()
class LenientLoss(RefinementLoss):
    """A proposal that touches no seed may be an object that mining has missed.

    So for the share ``leniency`` of its loss, any of the seeds' classes is as good as the
    background. It still learns that it is of no other class.
    """

    def __init__(self, leniency: float = 0.8, bbox_weight: float = 1.0) -> None:
        super().__init__(bbox_weight)
        self.leniency = leniency

    def log_likelihoods(self, samples: BranchSamples) -> Tensor:
        strict, labels = super().log_likelihoods(samples), samples.labels
        allowed = F.one_hot(labels.seeds.labels, samples.logits.shape[1]).any(dim=0)
        allowed[-1] = True
        lenient = samples.logits.log_softmax(dim=1).masked_fill(~allowed, -torch.inf).logsumexp(1)
        return torch.where(labels.max_overlaps > 0, strict, strict.lerp(lenient, self.leniency))
