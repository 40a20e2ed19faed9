"""The contrastive loss: Section 3.3 of the FGSIM paper."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from mmengine import dist
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from mmwsod.registry import MODELS

_ROWS_AT_ONCE = 512


class _LogDenominators(torch.autograd.Function):
    """log Σⱼ exp(eᵢ · eⱼ) over j ≠ i. Autograd would keep all N² products; this makes some rows of
    them at a time, and again for the gradient."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        sums = torch.cat([products.logsumexp(dim=1) for _, products in _products(vectors)])
        ctx.save_for_backward(vectors, sums)
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        vectors, sums = ctx.saved_tensors
        total = torch.zeros_like(vectors)
        for rows, products in _products(vectors):
            shares = products.sub_(sums[rows, None]).exp_().mul_(gradient[rows, None])
            total[rows].addmm_(shares, vectors)
            total.addmm_(shares.T, vectors[rows])
        return total


def _products(vectors: Tensor) -> Iterator[tuple[slice, Tensor]]:
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        products = vectors[rows] @ vectors.T
        products.diagonal(first).fill_(-torch.inf)
        yield rows, products


def contrastive_loss(embeddings: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Eq. 10's mean over the (N, D) unit ``embeddings`` that have a partner in their class."""
    if len(labels) < 2:
        return embeddings.sum() * 0  # every parameter needs a gradient, or other ranks wait
    scaled = embeddings / temperature
    log_denominators = _LogDenominators.apply(embeddings / temperature**0.5)
    # The numerators' logarithms are linear in the partners, whose sum therefore stands for them.
    members = F.one_hot(labels).to(embeddings.dtype)
    partner_sums = members @ (members.T @ embeddings) - embeddings
    partners = members.sum(dim=0)[labels] - 1
    losses = log_denominators - (scaled * partner_sums).sum(dim=1) / partners.clamp(min=1)
    return (losses * (partners > 0)).sum() / (partners > 0).sum().clamp(min=1)  # Eq. 11


def _gather(rows: Tensor) -> Tensor:
    """The rows of all ranks, where the gradient reaches this rank's own."""
    rank, world_size = dist.get_dist_info()
    counts = torch.cat(dist.all_gather(torch.tensor([len(rows)], device=rows.device))).tolist()
    padded = rows.new_zeros(max(1, *counts), *rows.shape[1:])
    padded[: len(rows)] = rows.detach()
    parts = [part[:count] for part, count in zip(dist.all_gather(padded), counts, strict=True)]
    # Ranks average their gradients, but each holds only its share of this loss's.
    parts[rank] = parts[rank] + (rows - rows.detach()) * world_size
    return torch.cat(parts)


@MODELS.register_module()
class ContrastiveLoss(nn.Module):
    """Over the positives of the whole batch, on all ranks: one picture often has one class."""

    def __init__(self, temperature: float = 0.2, loss_weight: float = 0.03) -> None:
        super().__init__()
        self.temperature, self.loss_weight = temperature, loss_weight

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        if dist.get_world_size() > 1:
            embeddings, labels = _gather(embeddings), _gather(labels)
        return self.loss_weight * contrastive_loss(embeddings, labels, self.temperature)
