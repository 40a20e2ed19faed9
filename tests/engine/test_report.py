import os
import shutil
import subprocess

import pytest
from bs4 import BeautifulSoup
from support import CONFIGS, metrics_in, mmwsod, train_tiny, write_files

HOSTILE = "<img src=x onerror=\"document.title='broken'\"> & $\\x$"


def in_a_browser(page):
    """The page as Chromium has understood it."""
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not browser:
        pytest.skip("needs Chromium")
    flags = "headless disable-gpu disable-background-networking disable-component-update dump-dom"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [browser, *(f"--{flag}" for flag in flags.split()), page.as_uri()]
    profile = f"--user-data-dir={page.parent / 'profile'}"
    done = subprocess.run([*command, profile], capture_output=True, timeout=120, check=True)
    return BeautifulSoup(done.stdout, "html.parser")


def headings(page):
    return [each.text for each in page.select("h2")]


def test_training_and_testing_leave_a_whole_report(tiny_run, tmp_path):
    arguments = [tiny_run / "run_config.py", tiny_run / "model.pth", "--work-dir", tmp_path]
    assert mmwsod("test", *arguments) == 0
    for folder in (tiny_run, tmp_path):
        page = BeautifulSoup((folder / "report.html").read_bytes(), "html.parser")
        assert {"Precision against recall", "Worst", "Losses", "Seeds"} < set(headings(page))
        assert page.select_one("#figures tfoot td").text == f"{metrics_in(folder)['mAP']:.1f}"
        assert all(image["src"].startswith("data:") for image in page.select("img"))
        assert not page.select("script, link")
        assert len(page.select_one(".seeds").select("img")) == 3 * 2  # branches × moments


def test_without_boxes_and_with_any_names(tmp_path):
    quoted = HOSTILE.replace('"', '""')
    table = f'image,labels\n<b>1.png,"{quoted}"\n2.png,船\n3.png,\n'
    files = {"labels.csv": table, "<b>1.png": None, "2.png": None, "3.png": None}
    assert (
        train_tiny(write_files(tmp_path / "data", files), tmp_path, config=CONFIGS / "default.py")
        == 0
    )
    page = in_a_browser(tmp_path / "report.html")
    assert headings(page) == ["Figures", "Best", "Worst", "Missed", "Losses", "Seeds"]
    assert {each.text for each in page.select("#figures tbody th")} == {HOSTILE, "船"}
    assert {each.text for each in page.select("#best small")} == {"<b>1.png", "2.png"}
    assert page.title.text == "mmwsod: data" and not page.select("b, [onerror]")


def test_tensorboard_gets_losses_and_seeds(tiny_data, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    options = {
        "visualizer.vis_backends.0.type": "TensorboardVisBackend",
        "default_hooks.logger.interval": 1,
    }
    assert train_tiny(tiny_data, tmp_path, "--no-validate", **options) == 0
    (folder,) = tmp_path.glob("*/vis_data")
    tags = events.EventAccumulator(str(folder)).Reload().Tags()
    assert {"loss_mil", "seeds"} < set(tags["scalars"]) and "seeds_1" in tags["images"]
    assert "Losses" in (tmp_path / "report.html").read_text()
