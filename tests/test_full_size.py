"""The README's commands as a user runs them."""

import sys

import pytest
from support import PAPER, ROOT, flags, metrics_in, run_script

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
    # Ten full-size views of a picture take minutes on a CPU: two test pictures, 00365 and 06486.
    test += flags({"test_dataloader.dataset.indices": [0, 1, 18, 22]})
    printed = run_script(sys.executable, *test, timeout=HOURS)
    assert "mAP" in printed and "CorLoc" in printed
    tags = {"baseballfield", "basketballcourt", "groundtrackfield", "storagetank", "vehicle"}
    corlocs = metrics_in(tmp_path)["per_class"]["CorLoc"]
    assert {name for name, value in corlocs.items() if value is not None} == tags


def test_the_1200_pixel_scale_fits_in_12_gb(shared, tmp_path):
    script = """
import resource, sys, torch
from mmwsod.cli import main
assert main(sys.argv[1:]) == 0
on_host = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(torch.cuda.max_memory_allocated() if torch.cuda.is_available() else on_host)
"""
    options = {"train_pipeline.2.short_sides": [1200], "train_cfg.max_iters": 2}
    options["default_hooks.model_file"] = options["default_hooks.history"] = None
    arguments = ["--data", shared / "dior_mini", "--work-dir", tmp_path, "--no-validate"]
    printed = run_script(sys.executable, "-c", script, "train", PAPER, *arguments, *flags(options))
    assert int(printed.split()[-1]) < 12e9


def test_the_demo_from_a_git_url_in_a_new_environment(tmp_path):
    run_script(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    run_script(
        programs / "pip", "install", f"mmwsod[all] @ git+file://localhost{ROOT}", timeout=HOURS
    )
    run_script(programs / "mmwsod", "demo", "--work-dir", "demo", cwd=tmp_path, timeout=HOURS)
    assert metrics_in(tmp_path / "demo")["mAP"] >= 50
