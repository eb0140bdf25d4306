"""What users stored with earlier releases. Never regenerate a tests/fixtures/format-N: add one."""

import json
import shutil

import h5py
import nibabel
import numpy as np
import pytest
from conftest import ROOT, run
from PIL import Image

FP32 = ["--device", "cpu", "--precision", "fp32"]


@pytest.fixture(params=sorted(ROOT.glob("tests/fixtures/format-*")), ids=lambda path: path.name)
def old(request, tmp_path):
    """Phantoms, their store, a finished run, and the same run paused ten steps before its end."""
    return shutil.copytree(request.param, tmp_path / "old")


def test_a_checkpoint_resumes_on_its_store(old):
    run("voxtrain", "train", old / "store", old / "paused", *FP32)
    with h5py.File(old / "paused/results.h5") as now, h5py.File(old / "finished/results.h5") as was:
        np.testing.assert_allclose(now["train/loss"], was["train/loss"], atol=1e-3)


def test_a_model_predicts_as_it_did(old):
    expected = json.loads(run("voxtrain", "inspect", old / "finished", "--json"))["mean_dice"]
    scans, masks = old / "scans", old / "masks"
    run("voxtrain", "predict", old / "finished", scans / "imagesTr", masks, "--held-out", *FP32)
    scores = run("voxtrain", "evaluate", masks, scans / "labelsTr", "--skip-missing", "--json")
    assert expected > 0.3
    assert json.loads(scores)["mean_dice"] == pytest.approx(expected, abs=1e-3)


def test_a_paused_recipe_keeps_the_augmentation_that_it_began_with(tmp_path):
    """Format 2 has none of the keys that later made the nnunet recipe exact."""
    old = shutil.copytree(ROOT / "tests/fixtures/format-2", tmp_path / "old")
    with h5py.File(old / "paused/checkpoint.h5", "r+") as file:
        file.attrs["settings"] = np.bytes_(file.attrs["settings"].replace(b'"fast"', b'"nnunet"'))
    run("voxtrain", "train", old / "store", old / "paused", "--recipe", "nnunet", *FP32)
    with h5py.File(old / "paused/results.h5") as now, h5py.File(old / "finished/results.h5") as was:
        np.testing.assert_allclose(now["train/loss"], was["train/loss"], atol=1e-3)


def test_reading_a_store_writes_nothing_into_it(old):
    before = (old / "store").stat().st_mtime_ns
    run("mpirun", "-n", 2, "--oversubscribe", "voxtrain", "train", old / "store", old / "paused")
    assert (old / "store").stat().st_mtime_ns == before


@pytest.mark.parametrize("task", ["findings", "values"])
def test_another_task_on_a_store_with_added_cases(tmp_path, task):
    old = shutil.copytree(ROOT / "tests/fixtures/other-tasks", tmp_path / "old") / task
    run("voxtrain", "train", old / "store", old / "paused", *FP32)
    expected = np.loadtxt(old / "predictions.csv", str, delimiter=",")
    for name in ("finished", "paused"):
        scans, out = old.with_suffix(".csv"), tmp_path / name
        run("voxtrain", "predict", old / name, scans, out, "--held-out", *FP32)
        found = np.loadtxt(out / "predictions.csv", str, delimiter=",")
        assert (list(found[0]), list(found[:, 0])) == (list(expected[0]), list(expected[:, 0]))
        np.testing.assert_allclose(
            found[1:, 1].astype(float), expected[1:, 1].astype(float), atol=1e-3
        )
    run("voxtrain", "report", old / "finished")
    assert expected[1, 0] in (old / "finished/report.html").read_text()
    assert ("flatters" in run("voxtrain", "summary", old / "finished")) == (task == "findings")
    if task == "findings":
        with h5py.File(old / "paused/model.h5") as model:
            thresholds = json.loads(model.attrs["plan"])["thresholds"]
        assert thresholds == pytest.approx([0.5, 0.5], abs=0.15)


@pytest.fixture
def pictures(tmp_path):
    """PNG images, their store, a model with its prediction for 0.png, and a pre-trained model."""
    shutil.unpack_archive(ROOT / "tests/fixtures/pictures.tar.xz", tmp_path, filter="data")
    return tmp_path


def test_a_model_of_pictures_predicts_as_it_did(pictures):
    run("voxtrain", "predict", "run", "0.png", "now", "--probabilities", *FP32, cwd=pictures)
    folders = [pictures / "now", pictures / "out"]
    now, was = (nibabel.load(folder / "probabilities/0.nii.gz").get_fdata() for folder in folders)
    np.testing.assert_allclose(now, was, atol=1e-4)
    now, was = (np.asarray(Image.open(folder / "0.png")) for folder in folders)
    assert was.min() < was.max()
    np.testing.assert_array_equal(now, was)


def test_a_pretrained_model_is_fine_tuned_on_a_store_of_pictures(pictures):
    words = ["train", "store", "tuned", "--init-from", "pre/model.h5", "--steps", 1, *FP32]
    said = run("voxtrain", *words, cwd=pictures, with_errors=True)
    assert "all but head.0.weight, head.0.bias\n" in said
