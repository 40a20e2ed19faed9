"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """PyTorch's CPU dropout draws a number for each value, on one thread, which can be a quarter
    of a step. This draws one for eight values, and so rounds ``p`` to a multiple of 1/256."""

    def forward(self, values: Tensor) -> Tensor:
        if values.is_cuda or not self.training or not 0 < self.p < 1:
            return super().forward(values)
        draws = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(256 * self.p), 255)
        kept = draws.view(torch.uint8)[: values.numel()].view(values.shape) >= dropped
        return values * kept.view(torch.uint8).to(values.dtype).mul_(256 / (256 - dropped))
