"""Per-class figures, as a table and as the content of ``metrics.json``."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from terminaltables import AsciiTable

from mmwsod.evaluation.examples import Example


@dataclass
class Report:
    """``columns`` holds (C,) shares under the name of their mean, such as ``mAP``."""

    classes: Sequence[str]
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    curves: np.ndarray | None = None  # as precision_curves gives them
    notes: list[str] = field(default_factory=list)
    examples: dict[str, list[Example]] = field(default_factory=dict)

    def means(self) -> dict[str, float]:
        """In percent, over the classes that could be scored."""
        return {
            name: round(100 * float(np.nanmean(shares)), 4)
            for name, shares in self.columns.items()
            if not np.isnan(shares).all()
        }

    def as_json(self) -> dict[str, Any]:
        per_class = {
            name: {
                label: None if np.isnan(share) else round(100 * float(share), 4)
                for label, share in zip(self.classes, self.columns[name], strict=True)
            }
            for name in self.means()
        }
        return {**self.means(), "per_class": per_class, "notes": self.notes}

    def __str__(self) -> str:
        means = self.means()
        rows = [["class", *means]]
        for index, label in enumerate(self.classes):
            shares = (self.columns[name][index] for name in means)
            rows.append([label, *("-" if np.isnan(s) else f"{100 * s:.1f}" for s in shares)])
        table = AsciiTable([*rows, ["mean", *(f"{mean:.1f}" for mean in means.values())]])
        table.inner_footing_row_border = True
        table.justify_columns = dict.fromkeys(range(1, len(means) + 1), "right")
        return "\n".join([table.table, *self.notes])
