import json
import shutil

import numpy as np
import pytest
from pycocotools.coco import COCO
from support import CONFIGS, mmwsod, train_tiny, write_files

from mmwsod import Detector
from mmwsod.io.pictures import read_picture


@pytest.mark.parametrize("config", ["default", "fgsim_taf_dior"])
def test_the_model_file_alone_detects_what_test_scored(config, tiny_data, tmp_path):
    run, model = tmp_path / "run", tmp_path / "moved.pth"
    assert train_tiny(tiny_data, run, "--no-validate", config=CONFIGS / f"{config}.py") == 0
    assert mmwsod("test", run / "run_config.py", run / "model.pth") == 0
    tested = json.loads((run / "metrics.json").read_text())
    shutil.move(run / "model.pth", model)
    shutil.rmtree(run)

    assert mmwsod("detect", model, tiny_data, "--out", tmp_path, "--score-thr", 0) == 0
    for split, figure in dict(test="mAP", trainval="CorLoc").items():
        flags = ["--split", split, "--json", tmp_path / "saved.json"]
        assert mmwsod("evaluate", tiny_data, tmp_path / "detections.json", *flags) == 0
        saved = json.loads((tmp_path / "saved.json").read_text())
        assert saved[figure] == pytest.approx(tested[figure], abs=0.01)
    assert tested["mAP"] > 0


def test_the_coco_file_and_the_drawings(tiny_run, tmp_path):
    pictures = write_files(tmp_path / "in", {"a/1.png": None, "b/1.png": None, "港 2.tif": None})
    out, model = tmp_path / "out", tiny_run / "model.pth"
    assert mmwsod("detect", model, pictures, "--out", out, "--score-thr", 0.01) == 0
    coco = COCO(out / "detections.json")
    assert [(i["id"], i["file_name"], i["width"], i["height"]) for i in coco.imgs.values()] == [
        (1, "a/1.png", 50, 40),
        (2, "b/1.png", 50, 40),
        (3, "港 2.tif", 50, 40),
    ]
    assert {number: each["name"] for number, each in coco.cats.items()} == {
        1: "court",
        2: "plane",
        3: "tank",
    }
    assert coco.anns
    for each in coco.anns.values():
        x, y, width, height = each["bbox"]
        assert each["score"] >= 0.01 and min(x, y) >= 0 and x + width < 50.1 and y + height < 40.1
    assert not np.array_equal(
        read_picture(out / "drawn/a/1.png"), read_picture(pictures / "a/1.png")
    )
    assert (out / "drawn/港 2.tif.png").exists()

    flags = ["--out", out, "--score-thr", 1, "--overwrite"]
    assert mmwsod("detect", model, pictures / "a/1.png", *flags) == 0
    assert np.array_equal(read_picture(out / "drawn/1.png"), read_picture(pictures / "a/1.png"))
    assert not COCO(out / "detections.json").anns


def test_a_broken_picture_does_not_cost_the_others(tiny_run, tmp_path, capsys):
    pictures = write_files(tmp_path / "in", {"1.jpg": "no picture", "2.jpg": None})
    assert mmwsod("detect", tiny_run / "model.pth", pictures, "--out", tmp_path) == 1
    assert "1.jpg: broken" in capsys.readouterr().err
    assert [each["file_name"] for each in COCO(tmp_path / "detections.json").imgs.values()] == [
        "2.jpg"
    ]


def test_a_truncated_checkpoint(tiny_run, tiny_data, tmp_path, capsys):
    write_files(tmp_path, {"cut.pth": (tiny_run / "model.pth").read_bytes()[:5000]})
    assert mmwsod("detect", tmp_path / "cut.pth", tiny_data, "--out", tmp_path) == 1
    assert "cut.pth: cut short" in capsys.readouterr().err


def test_a_teacher_uses_trainings_caches_and_adds_nothing(tiny_data, tmp_path, empty_cache):
    assert train_tiny(tiny_data, tmp_path, "--no-validate", config=CONFIGS / "teacher.py") == 0
    detector, entries, calls = Detector(tmp_path / "model.pth"), set(empty_cache.rglob("*")), []
    detector.network.model.backbone.register_forward_hook(lambda *_: calls.append("features"))
    (source,) = detector.network.sources
    generate = source.generate
    source.generate = lambda picture: calls.append("proposals") or generate(picture)

    detector(tiny_data / "JPEGImages/trainval_000.jpg")
    assert not calls
    detector(tiny_data / "JPEGImages/test_000.jpg")
    assert calls == ["proposals", "features"] and set(empty_cache.rglob("*")) == entries
