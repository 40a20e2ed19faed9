"""The README's commands as a user runs them."""

import sys

import pytest
from support import PAPER, ROOT, metrics_in, run_script

pytestmark = pytest.mark.slow
HOURS = 3 * 3600


def test_the_default_recipe_on_nwpu400(shared, tmp_path):
    arguments = ["--data", shared / "nwpu400", "--work-dir", tmp_path]
    run_script(sys.executable, "-m", "mmwsod", "train", *arguments, timeout=HOURS)
    assert metrics_in(tmp_path)["mAP"] >= 65


def test_the_papers_config_on_dior_in_two_processes(shared, tmp_path):
    arguments = ["--data", shared / "dior_mini", "--work-dir", tmp_path]
    train = [PAPER, 2, *arguments, "--cfg-options", "train_cfg.max_iters=2"]
    run_script(ROOT / "tools/dist_train.sh", *train, timeout=HOURS, PYTHON=sys.executable)
    test = [ROOT / "tools/test.py", PAPER, tmp_path / "model.pth", *arguments]
    printed = run_script(sys.executable, *test, timeout=HOURS)
    assert "mAP" in printed and "CorLoc" in printed
    assert len(metrics_in(tmp_path)["per_class"]["CorLoc"]) == 17
