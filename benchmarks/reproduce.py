"""Train the papers' networks end to end, and record how they learn.

A run that was stopped goes on from its last checkpoint, and one that is done is skipped.
"""

# ruff: noqa: E402
from mmwsod.cli.process import set_up_process

set_up_process()  # PyTorch reads its settings as it is imported

import argparse
import resource
import sys
from pathlib import Path
from typing import Any

import torch
from seed_quality import PROGRESS_FILE
from terminaltables import GithubFlavoredMarkdownTable

from mmwsod.apis.runs import train
from mmwsod.config.loading import load_config, parse_options
from mmwsod.io.files import read_json, write_json, write_text
from mmwsod.utils.errors import UserError

AS_SHIPPED = ["fgsim_taf_nwpu400", "fgsim_baseline_nwpu", "arms_mrn_nwpu"]
AS_SHIPPED += ["fgsim_only_nwpu", "taf_only_nwpu"]
CUT_DOWN = ["fgsim_taf_nwpu400_cpu", "fgsim_baseline_nwpu400_cpu", "arms_mrn_nwpu400_cpu"]
CUT_DOWN += ["fgsim_taf_sam_nwpu400_cpu"]
ROWS = 6  # of a run's record


def main() -> None:
    names = AS_SHIPPED if torch.cuda.is_available() else CUT_DOWN
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", help=f"default here: {', '.join(names)}")
    parser.add_argument("--data", required=True, help="a data set with boxes")
    parser.add_argument("--work-dir", type=Path, required=True)
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()

    for config in args.configs or [f"mmwsod::wsod/{name}.py" for name in names]:
        folder = args.work_dir / Path(config).stem
        if not (folder / "result.json").exists():
            write_json(folder / "result.json", run(config, args.data, args.cfg_options, folder))
    tables = map(describe, sorted(args.work_dir.glob("*/result.json")))
    write_text(args.work_dir / "reproduction.md", text := "\n".join(tables))
    print(text)


def run(config: str, data: str, options: list[str], folder: Path) -> dict[str, Any]:
    cfg = load_config(config, data, parse_options(options))
    steps = max(1, cfg.train_cfg.get("max_iters", cfg.schedule.iters) // ROWS)
    interval = int(float(f"{steps:.1g}"))
    cfg.update(work_dir=str(folder), resume=True, experiment_name=str(folder))
    # On a CPU a validation costs as much as 40 steps.
    cfg.train_cfg.setdefault("val_interval", interval * (1 if torch.cuda.is_available() else 4))
    cfg.default_hooks.seed_quality = dict(type="SeedQualityHook", interval=interval)
    cfg.default_hooks.model_file.threshold_pictures = 1  # scoring needs no thresholds
    metrics = train(cfg).test()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if torch.cuda.is_available():
        memory = torch.cuda.max_memory_allocated()
    return dict(metrics=metrics, peak_bytes=memory)


def describe(path: Path) -> str:
    result, rows = read_json(path), read_json(path.with_name(PROGRESS_FILE))
    columns = ["iteration", "seeds_per_picture", "seed_precision", "seed_recall"]
    columns += ["top_seed_hits", "embedding_auc", "mAP"]
    table = [[round(row[name], 1) if name in row else "" for name in columns] for row in rows]
    minutes = [sum(row[name] for row in rows) / 60 for name in ("seconds", "core_seconds")]
    metrics = result["metrics"]  # a test without the training pictures has no CorLoc
    scores = [f"{metrics[name]:.1f} {name}" for name in ("mAP", "CorLoc") if name in metrics]
    return (
        f"## {path.parent.name}\n\n"
        f"{' and '.join(scores)}. "
        f"Training took {minutes[0]:.0f} minutes, {minutes[1]:.0f} core-minutes and "
        f"{result['peak_bytes'] / 1e9:.1f} GB.\n\n"
        f"{GithubFlavoredMarkdownTable([columns, *table]).table}\n"
    )


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"error: {error}")
