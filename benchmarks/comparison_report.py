"""The table and the curves of ``compare.py``."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from terminaltables import GithubFlavoredMarkdownTable

Rows = dict[str, list[dict[str, Any]]]  # each row's results, one for each seed


def write_table(rows: Rows, path: Path) -> str:
    """Means over the seeds; after ± comes their standard deviation."""
    summary = [["method", "runs", "mAP", "CorLoc", "seeds a picture", "test ms a picture"]]
    for name, results in rows.items():
        summary.append(
            [
                name,
                str(len(results)),
                _mean((each["metrics"]["mAP"] for each in results), spread=True),
                _mean((each["metrics"].get("CorLoc") for each in results), spread=True),
                _mean(each["seeds_per_picture"] for each in results),
                _mean(1000 * each["test_seconds"] for each in results),
            ]
        )
    tables, classes = [summary], _classes(rows)
    for figure, title in dict(mAP="AP", CorLoc="CorLoc").items():
        tables.append([[title, *classes]])
        for name, results in rows.items():
            per_class = [each["metrics"]["per_class"].get(figure, {}) for each in results]
            tables[-1].append([name, *(_mean(run.get(c) for run in per_class) for c in classes)])

    escaped = ([[cell.replace("|", r"\|") for cell in row] for row in table] for table in tables)
    text = "\n\n".join(GithubFlavoredMarkdownTable(table).table for table in escaped) + "\n"
    path.write_text(text, encoding="utf-8")
    return text


def write_curves(rows: Rows, path: Path) -> None:
    """A panel for each class, with each row's mean curve."""
    classes = _classes(rows)
    columns = min(5, len(classes))
    lines = math.ceil(len(classes) / columns)
    figure = Figure(figsize=(3 * columns + 2, 2.8 * lines), layout="constrained")
    legend = {}
    for position, label in enumerate(classes, start=1):
        panel = figure.add_subplot(lines, columns, position, xlim=(0, 1), ylim=(0, 1.02))
        panel.set_title(label, parse_math=False)
        for index, (name, results) in enumerate(rows.items()):
            if label in results[0]["curves"]:
                precisions = np.mean([each["curves"][label] for each in results], axis=0)
                (legend[name],) = panel.plot(np.linspace(0, 1, 101), precisions, f"C{index}")
    figure.supxlabel("recall")
    figure.supylabel("precision")
    figure.legend(legend.values(), legend.keys(), loc="outside right upper")
    figure.savefig(path, dpi=100)


def _classes(rows: Rows) -> Sequence[str]:
    return list(dict.fromkeys(name for results in rows.values() for name in results[0]["curves"]))


def _mean(values: Iterable[float | None], spread: bool = False) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    deviation = f" ± {np.std(known, ddof=1):.1f}" if spread and len(known) > 1 else ""
    return f"{np.mean(known):.1f}{deviation}"
