"""Scoring without PyTorch. The MMEngine metric, which needs it, is in ``metric``."""

from mmwsod.evaluation.matching import Matching
from mmwsod.evaluation.report import Report
from mmwsod.evaluation.truth import Truth
from mmwsod.evaluation.voc import average_precisions, corlocs, proposal_recalls, tag_precisions

__all__ = [
    "Matching",
    "Report",
    "Truth",
    "average_precisions",
    "corlocs",
    "proposal_recalls",
    "tag_precisions",
]
