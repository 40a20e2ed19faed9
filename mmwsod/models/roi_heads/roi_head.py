"""The one RoI head: a MIL head, then branches that each learn from the stream before."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import torch
import torch.nn.functional as F
from mmdet.models.roi_heads import BaseRoIHead
from mmdet.structures import SampleList
from mmdet.utils import InstanceList, OptConfigType
from mmengine.model import ModuleList
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.models.assigners import PseudoLabels
from mmwsod.models.building import build_with_offers
from mmwsod.models.levels import pool_by_size
from mmwsod.models.roi_heads.branch import RefinementBranch
from mmwsod.models.roi_heads.selection import detections, in_files_frame
from mmwsod.models.view import View
from mmwsod.ops import log_qualities, loosen_boxes, turn_proposals
from mmwsod.registry import MODELS, TASK_UTILS
from mmwsod.utils.errors import UserError
from mmwsod.utils.hardware import full_precision

Levels = Sequence[Tensor | Sequence[Tensor]]


class RoIs(NamedTuple):
    """The proposals of one picture in one view."""

    view: View
    pooled: Tensor  # (R, regions, C), from the extractor
    features: Tensor  # (R, D) in float32, from the encoder


@MODELS.register_module()
class WSODRoIHead(BaseRoIHead):
    """Every method is this head with other parts.

    As in mmdet, ``x`` has an (N, C, H, W) entry for each level. An entry may also be a sequence
    of (C, H, W) maps, for pictures of different sizes.

    Args:
        in_channels, strides: Of the feature maps. The detector gives them.
        roi_extractor: Pools the features of each box.
        roi_encoder: Turns them into one vector.
        mil_head: Scores proposals so that their sum predicts the picture's tags.
        branch_weights: The loss weight of each refinement branch, and so their number.
        turned_branches: The branches, counted from 0, that train on the turned picture.
        quality_weight: Times the logarithm of a proposal's quality, where its source gives one,
            is added to the branches' logits for the classes.
        drop_block: Hides parts of the pooled features while training.
        bbox_coder: Without one, the branches do not regress boxes.
        embedding: φ, for the assigners and the loss that compare proposals.
        loss_mil, loss_refine, loss_contrastive: Only training needs them; the last is optional.
        encoder_weights: The backbone's offer for an encoder that takes ``pretrained``.
        train_cfg, test_cfg: The detector's.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        strides: Sequence[int],
        roi_extractor: dict,
        roi_encoder: dict,
        mil_head: dict,
        branch_weights: Sequence[float] = (3, 1, 1),
        turned_branches: Sequence[int] = (),
        drop_block: OptConfigType = None,
        bbox_coder: OptConfigType = None,
        embedding: OptConfigType = None,
        loss_mil: OptConfigType = None,
        loss_refine: OptConfigType = None,
        loss_contrastive: OptConfigType = None,
        train_cfg: OptConfigType = None,
        test_cfg: OptConfigType = None,
        quality_weight: float = 0.0,
        encoder_weights: str | None = None,
    ) -> None:
        self.in_channels, self.strides, self.encoder_weights = in_channels, strides, encoder_weights
        super().__init__(roi_extractor, roi_encoder, train_cfg=train_cfg, test_cfg=test_cfg)
        self.num_classes, self.quality_weight = num_classes, quality_weight
        self.branch_weights, self.turned_branches = branch_weights, turned_branches

        width, in_shape = self.roi_encoder.out_channels, self.roi_extractors[0].out_shape
        sizes = dict(num_classes=num_classes, in_channels=width, pooled_channels=in_shape[1])
        self.mil_head = MODELS.build(mil_head, default_args=sizes)
        self.drop_block = drop_block and MODELS.build(dict(drop_block, in_shape=in_shape))
        coder = bbox_coder and TASK_UTILS.build(bbox_coder)
        self.branches = ModuleList(
            RefinementBranch(width, num_classes, coder) for _ in branch_weights
        )
        self.embedding = embedding and MODELS.build(dict(embedding, in_channels=width))
        self.loss_mil = loss_mil and MODELS.build(loss_mil)
        self.loss_refine = loss_refine and MODELS.build(loss_refine)
        self.loss_contrastive = loss_contrastive and build_with_offers(
            loss_contrastive, num_classes=num_classes
        )
        if self.loss_contrastive and not (self.embedding and self.branches):
            raise UserError("model.roi_head.loss_contrastive needs an embedding and branches")
        if self.embedding:  # distributed training would wait for a gradient that never comes
            self.embedding.requires_grad_(bool(self.loss_contrastive))
        self.last_labels: list[list[PseudoLabels]] = []  # by picture and branch, for hooks

    def init_bbox_head(self, roi_extractor: dict, roi_encoder: dict) -> None:
        self.roi_extractors = ModuleList(
            MODELS.build(dict(roi_extractor, in_channels=self.in_channels, stride=stride))
            for stride in self.strides
        )
        roi_encoder = dict(roi_encoder, in_shape=self.roi_extractors[0].out_shape)
        self.roi_encoder = build_with_offers(roi_encoder, pretrained=self.encoder_weights)

    def init_mask_head(self) -> NoReturn:
        raise NotImplementedError("tags give nothing to learn masks from")

    def init_assigner_sampler(self) -> None:
        assigner = (self.train_cfg or {}).get("assigner")
        self.assigner: Any = assigner and TASK_UTILS.build(assigner)

    def loss(
        self,
        x: Levels,
        rpn_results_list: InstanceList,
        batch_data_samples: SampleList,
        turned_views: Sequence[View] = (),
        sources: Sequence[Tensor | None] = (),
    ) -> dict[str, Tensor]:
        """The terms of Eq. 16, each a mean over the pictures.

        Without ``turned_views``, every branch trains on ``x``. ``sources`` are as in ``View``.
        """
        views, proposals = _views_of(x, batch_data_samples), rpn_results_list
        for view, source in zip(views, sources, strict=False):
            view.source = source
        tags = [sample.gt_instances for sample in batch_data_samples]
        rois = self._describe([*views, *turned_views], [*proposals, *proposals])
        totals: dict[str, Tensor] = {}
        contrasted = []
        self.last_labels = []
        for upright, turned, candidates, picture_tags in zip(
            rois[: len(views)], rois[-len(views) :], proposals, tags, strict=True
        ):
            seen = [
                turned if branch in self.turned_branches else upright
                for branch in range(len(self.branches))
            ]
            losses, labels, mil_scores = self._picture_losses(
                upright, seen, candidates, picture_tags
            )
            for name, value in losses.items():
                totals[name] = totals.get(name, 0) + value / len(views)
            self.last_labels.append(labels)
            if self.loss_contrastive:
                for branch_rois, each in zip(seen, labels, strict=True):
                    contrasted.append(
                        self.loss_contrastive.samples(branch_rois.features, each, mil_scores)
                    )

        if self.loss_contrastive:
            features, classes, weights = map(torch.cat, zip(*contrasted, strict=True))
            embeddings = self.embedding(features)
            with full_precision(embeddings.device):
                totals["loss_contrastive"] = self.loss_contrastive(embeddings, classes, weights)
        return totals

    def predict(
        self,
        x: Levels,
        rpn_results_list: InstanceList,
        batch_data_samples: SampleList,
        rescale: bool = False,
    ) -> InstanceList:
        """Each picture's detections in this one view; with ``rescale``, in its file's pixels."""
        results, views = [], _views_of(x, batch_data_samples)
        for view, proposals, sample in zip(
            views, rpn_results_list, batch_data_samples, strict=True
        ):
            scores, boxes = self.score(view, proposals)
            boxes = in_files_frame(boxes, sample) if rescale else boxes
            results.append(detections(scores, boxes, self.test_cfg))
        return results

    def score(self, view: View, proposals: InstanceData) -> tuple[Tensor, Tensor]:
        """(R, C) scores and (R, C, 4) boxes, as means over the branches and before any NMS."""
        (rois,) = self._describe([view], [proposals])
        with full_precision(rois.features.device):
            if not self.branches:
                unmoved = proposals.bboxes[:, None].expand(-1, self.num_classes, -1)
                scores = self.mil_head(rois.features, rois.pooled, proposals)
                return scores, self._loosened(unmoved, view)
            logits = self._logits([rois] * len(self.branches), proposals)
            boxes = [b.regress(rois.features, proposals.bboxes, view.shape) for b in self.branches]
        scores = torch.stack(logits).softmax(dim=2)[..., :-1]
        return scores.mean(dim=0), self._loosened(torch.stack(boxes).mean(dim=0), view)

    def _loosened(self, boxes: Tensor, view: View) -> Tensor:
        margin = (self.test_cfg or {}).get("margin")
        return loosen_boxes(boxes, view.shape, margin) if margin else boxes

    def seeds(self, view: View, proposals: InstanceData, tags: InstanceData) -> InstanceList:
        """What each branch would be taught from, without any loss."""
        (rois,) = self._describe([view], [proposals])
        proposals = self._for_mining(proposals, rois)
        with full_precision(rois.features.device):
            scores, _ = self.mil_head.learn(
                rois.features, rois.pooled, proposals, tags.labels, criterion=torch.sum
            )
            logits = self._logits([rois] * len(self.branches), proposals)
            return [labels.seeds for labels in self._mine(proposals, scores, logits, tags)]

    def _for_mining(self, proposals: InstanceData, upright: RoIs) -> InstanceData:
        proposals = proposals.new()
        if self.embedding:
            # Under no_grad, autocast would keep φ's cast weights without a gradient for the loss.
            proposals.embeddings = self.embedding(upright.features.detach()).detach()
        return proposals

    def _logits(self, seen: Sequence[RoIs], proposals: InstanceData) -> list[Tensor]:
        logits = [branch(rois.features) for branch, rois in zip(self.branches, seen, strict=True)]
        if not self.quality_weight:
            return logits
        prior = F.pad(log_qualities(proposals).expand(-1, self.num_classes), (0, 1))
        return [each.add(prior, alpha=self.quality_weight) for each in logits]

    def _describe(self, views: Sequence[View], proposals: InstanceList) -> list[RoIs]:
        pooled = [
            pool_by_size(
                self.roi_extractors,
                self.strides,
                view.maps,
                turn_proposals(each, view.shape, view.turns),
            )
            for view, each in zip(views, proposals, strict=False)
        ]
        # One product for the whole batch, so that fc6's huge gradient is written only once.
        joined = torch.cat(pooled) if len(pooled) > 1 else pooled[0]
        joined = self.drop_block(joined) if self.drop_block else joined
        counts = [len(each) for each in pooled]
        boxes = torch.cat([each.bboxes for each in proposals[: len(views)]])
        features = self.roi_encoder(joined, boxes).float().split(counts)
        return [RoIs(*parts) for parts in zip(views, joined.split(counts), features, strict=True)]

    def _picture_losses(
        self, upright: RoIs, seen: Sequence[RoIs], given: InstanceData, tags: InstanceData
    ) -> tuple[dict[str, Tensor], list[PseudoLabels], Tensor]:
        """``seen`` has, for each branch, the view that it trains on."""
        proposals, boxes = self._for_mining(given, upright), given.bboxes
        with full_precision(boxes.device):
            criterion = partial(self.loss_mil, classes=tags.labels, boxes=boxes, view=upright.view)
            mil_scores, loss_mil = self.mil_head.learn(
                upright.features,
                upright.pooled,
                proposals,
                tags.labels,
                lambda scores: criterion(_where_allowed(scores, given)),
            )
            losses, logits = {"loss_mil": loss_mil}, self._logits(seen, proposals)
            labels = self._mine(proposals, mil_scores, logits, tags)
            for index, (branch, rois) in enumerate(zip(self.branches, seen, strict=True)):
                samples = branch.samples(
                    rois.features, logits[index], boxes, labels[index], rois.view
                )
                loss_cls, loss_bbox = self.loss_refine(samples)
                losses[f"loss_cls{index + 1}"] = self.branch_weights[index] * loss_cls
                if branch.coder:
                    losses[f"loss_bbox{index + 1}"] = self.branch_weights[index] * loss_bbox
        return losses, labels, mil_scores

    @torch.no_grad()
    def _mine(
        self, proposals: InstanceData, mil_scores: Tensor, logits: list[Tensor], tags: InstanceData
    ) -> list[PseudoLabels]:
        """Label the first branch from the MIL head, and each later one from the one before."""
        if logits and not self.assigner:
            raise UserError("refinement branches need an assigner: set model.train_cfg.assigner")
        streams = [mil_scores, *(each.softmax(dim=1)[:, :-1] for each in logits[:-1])]
        streams = [_overruled(scores, proposals) for scores in streams]
        proposals.stream_scores = torch.stack(streams, dim=1)
        labels = []
        for branch in range(len(logits)):
            proposals.scores = streams[branch]
            proposals.set_metainfo(dict(branch=branch))
            labels.append(self.assigner.assign(proposals, tags))
        return labels


def _where_allowed(scores: Tensor, proposals: InstanceData) -> Tensor:
    """A proposal that a user's examples rule out cannot explain a tag."""
    return scores * (proposals.known_scores != 0) if "known_scores" in proposals else scores


def _overruled(scores: Tensor, proposals: InstanceData) -> Tensor:
    """Where the examples speak, any assigner takes its seeds from them."""
    known = proposals.get("known_scores")
    return scores if known is None else torch.where(known.isnan(), scores, known)


def _views_of(x: Levels, samples: SampleList) -> list[View]:
    return [View([level[n] for level in x], sample.img_shape) for n, sample in enumerate(samples)]
