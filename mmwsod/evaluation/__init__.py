"""Scoring in NumPy alone. The MMEngine metric, which needs PyTorch, is in ``metric``."""

from mmwsod.evaluation.report import Report
from mmwsod.evaluation.truth import Truth
from mmwsod.evaluation.voc import average_precisions, corlocs, proposal_recalls, tag_precisions

__all__ = ["Report", "Truth", "average_precisions", "corlocs", "proposal_recalls", "tag_precisions"]
