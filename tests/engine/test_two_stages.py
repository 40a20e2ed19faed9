"""A teacher and its student in one run."""

import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from mmdet.apis import inference_detector, init_detector
from mmengine.hooks import DistSamplerSeedHook
from support import CONFIGS, PAPER, TINY_STUDENT, metrics_in, mmwsod, train_tiny, weights_of

from mmwsod import Detector
from mmwsod.apis.teacher import load_model
from mmwsod.config import load_config
from mmwsod.config.stages import is_students
from mmwsod.engine import lessons
from mmwsod.engine.checkpoint import read_checkpoint
from mmwsod.engine.exporting import onnx_graph
from mmwsod.engine.finds import unpacked
from mmwsod.io.pictures import read_picture

DEFAULT = CONFIGS / "default.py"
LONGER = {"train_cfg.max_iters": 6, "student.train_cfg.max_iters": 6}
LONGER["default_hooks.checkpoint.interval"] = 2


def train(data, work_dir, *flags, config=DEFAULT, **options):
    return train_tiny(data, work_dir, *flags, config=config, **{**TINY_STUDENT, **options})


@pytest.fixture(scope="module")
def run(tiny_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_stages")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lessons, "MIN_ITERS", 0)  # so that it relabels
        assert train(tiny_data, folder, **LONGER) == 0
    return folder


def test_the_student_is_the_model_and_the_teacher_is_kept(run):
    assert read_checkpoint(run / "model.pth")[1].is_students
    assert not read_checkpoint(run / "teacher.pth")[1].is_students
    assert {"mAP", "F1", "CorLoc"} <= metrics_in(run).keys() & metrics_in(run)["teacher"].keys()
    assert "teacher" in (run / "report.html").read_text()


@pytest.mark.parametrize("name", ["model.pth", "teacher.pth"])
def test_the_runs_config_tests_either_model(run, name, tmp_path):
    assert mmwsod("test", run / "run_config.py", run / name, "--work-dir", tmp_path) == 0
    trained = metrics_in(run) if name == "model.pth" else metrics_in(run)["teacher"]
    for key in ("per_class", "thresholds"):
        assert metrics_in(tmp_path)[key] == trained[key]


def test_the_runs_config_shows_the_teachers_samples_and_features(run, tiny_data, tmp_path):
    config, picture = run / "run_config.py", tiny_data / "JPEGImages/test_000.jpg"
    assert mmwsod("browse-dataset", config, "--output-dir", tmp_path, "--count", 1) == 0
    assert mmwsod("features", config, picture, "--out", tmp_path) == 0
    assert (tmp_path / "001_trainval_000.jpg").exists() and any(tmp_path.glob("*.features.png"))


def test_what_needs_a_checkpoint_says_so_of_an_onnx_file(run, tiny_data, tmp_path, capsys):
    assert mmwsod("label", run / "model.onnx", tiny_data, "--out", tmp_path) == 1
    assert "give the run's model.pth" in capsys.readouterr().err


def test_mmdets_inference_and_both_files_give_the_same_boxes(run, tiny_data):
    picture = tiny_data / "JPEGImages/test_000.jpg"
    model = init_detector(str(run / "run_config.py"), str(run / "model.pth"), device="cpu")
    best = inference_detector(model, str(picture)).pred_instances[:3]
    assert len(best) == 3
    for name in ("model.pth", "model.onnx"):
        found = Detector(run / name, score_thr=0.005)(picture)
        for box, score in zip(best.bboxes.numpy(), best.scores.numpy(), strict=True):
            same = np.abs(found.boxes - box).max(axis=1) < 0.05
            assert np.abs(found.scores[same] - score).min() < 1e-4


@pytest.mark.parametrize("zoom", [0.375, 0.875, 2])
def test_the_graph_zooms_pictures_of_any_size_as_pytorch_does(run, tiny_data, zoom):
    model, _, _ = load_model(run / "model.pth")
    third = round(zoom / 3 * 1024) / 1024
    model.zooms.copy_(torch.tensor([zoom, third, zoom]))
    session = onnxruntime.InferenceSession(onnx_graph(model))
    pixels = np.tile(read_picture(tiny_data / "JPEGImages/test_000.jpg"), (1, 2, 1))[:, :160]
    pictures = torch.tensor(pixels / 255).float().permute(2, 0, 1)[None]
    with torch.no_grad():
        expected = model.exported(pictures).numpy()
    assert np.allclose(session.run(None, dict(pictures=pictures.numpy()))[0], expected, atol=2e-2)
    fine, coarse, _ = expected[0, 4:] > 0
    assert (fine != coarse).all()
    # The points cover the picture as it was given, and at most a coarse cell beyond.
    for points, each in ((fine, zoom), (coarse, third)):
        assert 160 - 16 / each < expected[0, 0, points].max() < 160 + 48 / each


class Stop(BaseException):
    pass


@pytest.mark.parametrize("in_student, stop_at", [(False, 3), (True, 1), (True, 5)])
def test_a_run_stopped_in_either_stage_goes_on_as_an_unbroken_one(
    run, tiny_data, tmp_path, in_student, stop_at, monkeypatch
):
    def stopping(hook, runner, **kwargs):
        if (is_students(runner.cfg), runner.iter) == (in_student, stop_at):
            raise Stop

    monkeypatch.setattr(lessons, "MIN_ITERS", 0)
    with monkeypatch.context() as patch, pytest.raises(Stop):
        patch.setattr(DistSamplerSeedHook, "before_train_iter", stopping)
        train(tiny_data, tmp_path, **LONGER)
    assert not (tmp_path / "model.pth").exists()
    assert mmwsod("train", tmp_path / "run_config.py", "--resume") == 0
    resumed, unbroken = weights_of(tmp_path / "model.pth"), weights_of(run / "model.pth")
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)
    assert metrics_in(tmp_path)["teacher"] == metrics_in(run)["teacher"]


def test_a_student_that_falls_short_leaves_the_teacher_as_the_model(run, tiny_data, tmp_path):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    strict = {"student.custom_hooks.0.min_agreement": 0.6}
    assert train(tiny_data, tmp_path, "--overwrite", **strict) == 0
    assert (tmp_path / "model.pth").read_bytes() == (tmp_path / "teacher.pth").read_bytes()
    assert not (tmp_path / "model.onnx").exists() and not (tmp_path / "student_iter_6.pth").exists()
    assert "model.pth is the teacher" in " ".join(metrics_in(tmp_path)["notes"])
    assert "mil_head" in load_config(tmp_path / "run_config.py").model.roi_head
    assert Detector(tmp_path / "student_model.pth").classes == ["court", "plane", "tank"]


def test_of_many_pictures_the_teacher_sees_a_share(tiny_data, tmp_path, empty_cache):
    assert train(tiny_data, tmp_path, "--no-validate", teacher_pictures=5) == 0
    finds = unpacked(read_checkpoint(tmp_path / "teacher.pth")[0]["finds"])
    assert [len(finds), sum(each is not None for each in finds)] == [12, 5]
    assert len(list(empty_cache.rglob("proposals/*/*/*.npz"))) == 5


def test_a_papers_config_gets_a_student_by_inheriting(tiny_data, tmp_path):
    config = tmp_path / "both.py"
    config.write_text(f'_base_ = ["{PAPER}", "mmwsod::_base_/student.py"]')
    assert train(tiny_data, tmp_path / "run", "--no-validate", config=config) == 0
    assert (tmp_path / "run/model.onnx").exists()


def test_a_run_can_start_from_an_earlier_one(run, tiny_data, tmp_path):
    still = {"optim_wrapper.optimizer.lr": 0, "student.optim_wrapper.optimizer.lr": 0}
    assert train(tiny_data, tmp_path, "--no-validate", load_from=run / "model.pth", **still) == 0
    for file, name in [
        ("model.pth", "bbox_head.output.weight"),
        ("teacher.pth", "roi_head.roi_encoder.fc.weight"),
    ]:
        assert torch.equal(weights_of(tmp_path / file)[name], weights_of(run / file)[name])


def test_a_mistake_in_the_student_shows_before_the_teacher_trains(tiny_data, tmp_path, capsys):
    assert train(tiny_data, tmp_path, **{"student.model.neck.out_chanels": 8}) != 0
    assert "out_chanels" in capsys.readouterr().err and not list(tmp_path.glob("*.pth"))
