"""Detecting with a student, whose stand-in makes every expected box known to the pixel."""

import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from rasterio import Affine
from stand_in import UTM, SquareFinder, boxes_at, squares, write_raster, write_student
from support import mmwsod, random_boxes, run_script, write_files
from torchvision.ops import batched_nms, box_convert

from mmwsod import Detector
from mmwsod.apis.student import Student, decode
from mmwsod.io.detections import Detections, read_coco_detections
from mmwsod.io.files import list_files
from mmwsod.io.onnx_model import embed_onnx
from mmwsod.io.outputs import locked
from mmwsod.io.pictures import read_picture
from mmwsod.records import read_collection
from mmwsod.visualization.drawing import font, thumbnail

GRID = [(x, y) for x in range(5, 380, 32) for y in range(7, 380, 32)]


def rounded(boxes):
    return sorted(np.round(boxes).tolist())


def saved(out):
    return read_coco_detections(out / "detections.json")[0]


@pytest.mark.parametrize("window", [None, 100])
def test_144_objects_give_144_boxes(student, window):
    found = Detector(student, window=window)(squares((390, 401), GRID))
    assert len(GRID) == 144 and rounded(found.boxes) == boxes_at(GRID)


def test_decoding_is_torchvisions_nms():
    boxes, scores = random_boxes(300, 200), torch.rand(3, 300)
    output = torch.cat([box_convert(boxes, "xyxy", "cxcywh").T, scores]).numpy()
    labels, rows = torch.nonzero(scores >= 0.2, as_tuple=True)
    kept = batched_nms(boxes[rows], scores[labels, rows], labels, 0.3)
    found = decode(output, (200, 200), 0.2, 0.3)
    assert np.allclose(found.boxes, boxes[rows[kept]], atol=1e-4)
    assert found.labels.tolist() == labels[kept].tolist()


def test_either_file_detects_without_pytorch(student, tmp_path):
    torch.save({}, tmp_path / "model.pth")
    embed_onnx(student, tmp_path / "model.pth")
    scene = write_raster(tmp_path / "a.tif", squares((90, 90), [(20, 30)]), **UTM)
    program = (
        "import sys; from mmwsod.cli import main; main(sys.argv[1:]); "
        "print('heavy:', {'torch', 'mmengine', 'mmdet', 'matplotlib'} & set(sys.modules))"
    )
    for model in (student, tmp_path / "model.pth"):
        command = ["detect", model, scene, "--out", tmp_path / "out", "--overwrite"]
        assert "heavy: set()" in run_script(sys.executable, "-c", program, *command, PATH="")
        assert rounded(saved(tmp_path / "out")["a.tif"].boxes) == boxes_at([(20, 30)])


def test_a_checkpoint_uses_its_pytorch_model_where_there_is_a_gpu(student, tmp_path, monkeypatch):
    pretend_gpu = type("Gpu", (str,), dict(type="cuda"))("cpu")
    model = SimpleNamespace(exported=lambda pictures: SquareFinder()(pictures.flip(3)))
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("mmwsod.apis.teacher.load_model", lambda path: (model, None, None))
    monkeypatch.setattr("mmwsod.utils.hardware.default_device", lambda: pretend_gpu)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda device: "pretend")
    torch.save({}, tmp_path / "model.pth")
    embed_onnx(student, tmp_path / "model.pth")
    found = Detector(tmp_path / "model.pth")(squares((96, 96), [(20, 30)]))
    assert rounded(found.boxes) == boxes_at([(64, 30)])  # mirrored, as only that model sees it


def test_a_student_labels_each_picture_for_its_tags(tiny_run, tmp_path):
    classes = ["court", "plane", "tank"]
    model = shutil.copy(tiny_run / "model.pth", tmp_path / "model.pth")
    embed_onnx(write_student(tmp_path / "model.onnx", classes=classes[:2]), model)
    picture = squares(None, [(388, 388)], 1, 77, squares((400, 400), GRID))
    for tag in classes[:2]:
        (tmp_path / "data" / tag).mkdir(parents=True)
        Image.fromarray(picture[:, :: 1 if tag == "court" else -1]).save(
            tmp_path / f"data/{tag}/a.png"
        )
    assert mmwsod("label", model, tmp_path / "data", "--out", tmp_path / "out") == 0
    boxes = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert [each["category_id"] for each in boxes] == [1] * 144 + [2]  # under its threshold


def test_detections_read_back_as_a_data_set(student, tmp_path):
    write_raster(tmp_path / "in/site/a.tif", squares((50, 50), [(9, 9)]))
    assert mmwsod("detect", student, tmp_path / "in", "--out", tmp_path / "out") == 0
    (record,) = read_collection(tmp_path / "out/detections.json").records
    assert record.path == tmp_path / "in/site/a.tif" and list(record.tags) == ["car"]


def test_detecting_needs_no_cache(student, tmp_path, monkeypatch):
    write_files(tmp_path, {"a.png": None, "a file": ""})
    monkeypatch.setenv("MMWSOD_CACHE", str(tmp_path / "a file/cache"))
    assert mmwsod("detect", student, tmp_path, "--out", tmp_path / "out") == 0


def test_a_scene_is_brought_to_the_models_resolution_on_each_axis(tmp_path, capsys):
    model = write_student(tmp_path / "model.onnx", gsd=[0.5, 0.5])
    fine = squares((100, 150), [(20, 40), (100, 60)]).repeat(4, axis=1)
    place = dict(UTM, transform=UTM["transform"] * Affine.scale(0.25, 1))
    scene = write_raster(tmp_path / "a.tif", fine, **place)
    assert mmwsod("detect", model, scene, "--out", tmp_path / "out") == 0
    assert "from pixels of 0.13 × 0.5 m to the model's 0.5 × 0.5 m" in capsys.readouterr().out
    assert rounded(saved(tmp_path / "out")["a.tif"].boxes) == [
        [80, 40, 128, 52],
        [400, 60, 448, 72],
    ]


def test_a_scene_that_is_far_too_coarse_is_refused(tmp_path, capsys):
    model = write_student(tmp_path / "model.onnx", gsd=[0.01, 0.01])
    scene = write_raster(tmp_path / "a.tif", squares((50, 50), []), **UTM)
    assert mmwsod("detect", model, scene, "--out", tmp_path / "out") == 1
    assert "50 times as large" in capsys.readouterr().err


def test_the_model_remembers_bands_and_stretch(tmp_path):
    model = write_student(tmp_path / "model.onnx", bands=[4, 3, 2], stretch=[0, 2550])
    values = squares((90, 90), [(20, 30)], brightness=153)[..., [0, 2, 1, 0]].astype(np.uint16) * 10
    found = Detector(model)(write_raster(tmp_path / "a.tif", values))
    assert found.names == ["car"] and found.scores == pytest.approx(0.6)


def test_other_thresholds_do_not_run_the_network_again(student, tmp_path, monkeypatch, capsys):
    picture = squares((90, 90), [(10, 10)], label=0, brightness=102)
    Image.fromarray(squares(None, [(50, 50)], 1, 204, picture)).save(tmp_path / "a.png")
    command = ["detect", student, tmp_path / "a.png", "--out", tmp_path / "out", "--overwrite"]
    assert mmwsod(*command) == 0
    assert "       0 car\n       1 船\n1 objects" in capsys.readouterr().out
    monkeypatch.setattr(Student, "find", None)
    for thresholds, labels in {
        "Car=0.3": [1, 0],
        "car=0.3,船=0.9": [0],
        "0.9,car=0.15": [0],
    }.items():
        assert mmwsod(*command, "--score-thr", thresholds) == 0
        assert saved(tmp_path / "out")["a.png"].labels.tolist() == labels


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--score-thr", "30"], "between 0 and 1"),
        (["--score-thr", "-0.1"], "between 0 and 1"),
        (["--score-thr", "car=nan"], "between 0 and 1"),
        (["--score-thr", "bus=0.5"], "no class 'bus'"),
        (["--format", "gpkg"], "none of the pictures has a georeference"),
        (["--import", "no_such_parts"], "cannot import 'no_such_parts'"),
    ],
)
def test_flags_that_are_refused(student, tmp_path, capsys, flags, message):
    write_files(tmp_path, {"a.png": None})
    assert mmwsod("detect", student, tmp_path, "--out", tmp_path / "out", *flags) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_results_are_replaced_only_when_asked_and_then_whole(student, tmp_path, capsys):
    a, b = (
        write_raster(tmp_path / n, squares((50, 50), [(9, 9)]), **UTM) for n in ("a.tif", "b.tif")
    )
    out = write_files(tmp_path / "out", {"a.geojson": "edited", "mine.geojson": "mine"})
    assert mmwsod("detect", student, a, "--out", out) == 1
    assert "--overwrite" in capsys.readouterr().err and (out / "a.geojson").read_text() == "edited"
    assert mmwsod("detect", student, a, "--out", out, "--overwrite") == 0
    assert json.loads((out / "a.geojson").read_text())["features"]
    assert mmwsod("detect", student, b, "--out", out, "--overwrite") == 0
    expected = ["b.geojson", "b.qml", "detections.json", "mine.geojson"]
    assert list_files(out) == expected and list_files(out / "drawn") == ["b.tif.png"]

    a.write_text("broken")
    assert mmwsod("detect", student, a, "--out", out, "--overwrite") == 1
    assert mmwsod("detect", student, out / "drawn", "--out", out, "--overwrite") == 1
    assert "would replace this input" in capsys.readouterr().err and list_files(out) == expected


def test_a_busy_folder_is_refused(student, tmp_path, capsys):
    write_files(tmp_path, {"a.png": None})
    with locked(tmp_path / "out"):
        for command in (["detect", student], ["propose"]):
            assert mmwsod(*command, tmp_path / "a.png", "--out", tmp_path / "out") == 1
            assert "another run is writing there" in capsys.readouterr().err


def test_drawings_are_never_input(student, tmp_path):
    write_files(tmp_path, {"a.png": None})
    assert mmwsod("detect", student, tmp_path, "--out", tmp_path / "first") == 0
    shutil.move(tmp_path / "first/drawn", tmp_path / "renamed")
    assert mmwsod("detect", student, tmp_path, "--out", tmp_path / "second") == 0
    assert list(saved(tmp_path / "second")) == ["a.png"]


def test_a_large_scenes_drawing_is_made_from_its_windows(student, tmp_path):
    picture = squares((64, 8192), [(5000, 20)])
    picture[:, :4000] = 200
    assert (
        mmwsod("detect", student, write_raster(tmp_path / "a.tif", picture), "--out", tmp_path) == 0
    )
    drawn = read_picture(tmp_path / "drawn/a.tif.png")
    assert drawn.shape == (32, 4096, 3) and drawn[13, 2503].tolist() != [90] * 3
    assert (drawn[:, :1998] == 200).all() and (drawn[:, 2002:2490] == 90).all()


def test_chinese_names_are_drawn_with_their_own_characters():
    found, ground = Detections.from_rows([[20, 40, 90, 90, 0.5, 0]]), squares((256, 256), [])
    drawings = {thumbnail(ground, found, [name]).tobytes() for name in ("飞机", "储罐", "舰船")}
    assert len(drawings) == 3  # a font that lacks them draws the same empty squares for all
    assert font(10, "飞机").size >= 14
