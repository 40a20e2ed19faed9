"""PCL's bag loss (Tang et al., TPAMI 2020)."""

import torch
from torch import Tensor

from mmwsod.models.losses.refinement import BranchSamples, RefinementLoss
from mmwsod.registry import MODELS


@MODELS.register_module()
class BagLoss(RefinementLoss):
    """The proposals around a seed are one bag: only their mean probability has to be high."""

    def log_likelihoods(self, samples: BranchSamples) -> Tensor:
        """Giving each member its bag's value counts a bag as often as it has members."""
        each, labels = super().log_likelihoods(samples), samples.labels
        bags = labels.gt_inds[labels.positives] - 1
        members = bags == torch.arange(labels.num_gts, device=bags.device)[:, None]
        # An empty bag's row must stay finite, or its gradient would be NaN.
        log_sums = torch.where(members, each[labels.positives], -1e30).logsumexp(dim=1)
        return each.index_put((labels.positives,), log_sums[bags] - members.sum(dim=1)[bags].log())
