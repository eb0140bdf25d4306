"""A run whose spacing and network are fitted to its length, and the choices of loss."""

import json
import shutil
import sys

import nibabel
import numpy as np
import onnxruntime
import pytest
from conftest import ROOT, TINY, harness, losses_of, refused, run
from scipy import ndimage

FP32 = ["--device", "cpu", "--precision", "fp32", "--threads", 1]
SHORT = ["--steps", 24, *FP32]


@pytest.fixture(scope="module")
def body(tmp_path_factory):
    """Scans, their store, and a run with the defaults."""
    folder = tmp_path_factory.mktemp("body")
    run("voxtrain", "synth", folder / "scans", "--cases", 5, "--size", "40x72x72")
    run("voxtrain", "pack", folder / "scans", folder / "store")
    log = run("voxtrain", "train", folder / "store", folder / "run", *SHORT, with_errors=True)
    (folder / "log").write_text(log)
    return folder


def test_a_short_run_is_coarse_and_says_why(body):
    plan = json.loads(run("voxtrain", "inspect", body / "run/model.h5", "--json"))["plan"]
    assert plan["averaged_from"] == [1, 1, 1]
    assert max(plan["spacing"]) > 1
    assert plan["network"]["lean"]
    for text in [(body / "log").read_text(), (body / "run/report.html").read_text()]:
        assert "at a coarser spacing" in text


def test_predict_gives_a_coarse_runs_own_score(body, tmp_path):
    expected = json.loads((body / "run/summary.json").read_text())["mean_dice"]
    run("voxtrain", "predict", body / "run", body / "scans/imagesTr", tmp_path, "--held-out", *FP32)
    scores = run(
        "voxtrain", "evaluate", tmp_path, body / "scans/labelsTr", "--skip-missing", "--json"
    )
    assert expected > 0.3
    assert json.loads(scores)["mean_dice"] == pytest.approx(expected, abs=1e-6)


def test_it_pauses_and_goes_on_streamed_and_on_more_ranks(body, tmp_path):
    train = ["voxtrain", "train", body / "store", tmp_path, *FP32]
    run(
        "mpirun",
        "-n",
        2,
        "--oversubscribe",
        *train,
        "--steps",
        24,
        "--stop-after-steps",
        2,
        status=75,
    )
    run(*train, "--load", "streamed", "--stop-after-steps", 2, status=75)
    np.testing.assert_allclose(losses_of(tmp_path), losses_of(body / "run")[:4], atol=1e-3)
    assert "--spacing: the store's, was" in refused(*train, "--spacing", 1)


def test_runs_of_one_store_at_two_spacings_make_an_ensemble(body, tmp_path):
    fine = tmp_path / "fine"
    run(
        "voxtrain",
        "train",
        body / "store",
        fine,
        "--steps",
        1,
        "--patch-size",
        40,
        "--fold",
        "all",
        *TINY,
    )
    scan = body / "scans/imagesTr/phantom_000000_0000.nii.gz"
    maps = []
    for number, runs in enumerate([body / "run", fine, f"{body / 'run'},{fine}"]):
        run("voxtrain", "predict", runs, scan, tmp_path / str(number), "--probabilities", *FP32)
        (file,) = (tmp_path / f"{number}/probabilities").glob("*.nii.gz")
        maps.append(nibabel.load(file).get_fdata())
    np.testing.assert_allclose(maps[2], (maps[0] + maps[1]) / 2, atol=1e-4)


def test_its_onnx_has_the_spacing_that_the_network_sees(body, tmp_path):
    run("voxtrain", "export", body / "run", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    settings = json.loads(run("voxtrain", "inspect", body / "run", "--json"))["settings"]
    assert json.loads(metadata["spacing"]) == settings["spacing"]
    patch = json.loads(metadata["patch"])
    assert session.run(None, {"image": np.ones((1, 1, *patch), "f4")})[0].shape == (1, 3, *patch)


def test_a_store_of_the_first_release_is_planned_for(tmp_path):
    old = shutil.copytree(ROOT / "tests/fixtures/format-1/store", tmp_path / "store")
    assert "plan: " in run(
        "voxtrain", "train", old, tmp_path / "run", "--steps", 2, with_errors=True
    )


@pytest.mark.parametrize("loss", ["balanced", "focal", "tversky", "top-k"])
def test_each_loss_is_its_own_and_the_same_on_both_devices(store, tmp_path, loss):
    def train(program, name, *more):
        options = ["--steps", 2, "--patch-size", 8, "--fold", "all", "--augmentation", "strong"]
        run(program, "train", store, tmp_path / name, *options, *TINY, *more)
        return losses_of(tmp_path / name)

    ours = train("voxtrain", "cpu", "--loss", loss, "--device", "cpu")
    assert abs(ours[0] - train("voxtrain", "dice", "--loss", "dice", "--device", "cpu")[0]) > 2e-3
    np.testing.assert_allclose(
        train(harness(), "cuda", "--loss", loss, "--device", "cuda"), ours, atol=1e-3
    )


def test_a_lopsided_phantom_has_look_alikes_and_no_label_that_forbids_mirroring(tmp_path):
    scans = tmp_path / "scans"
    run("voxtrain", "synth", scans, "--look-alikes", 8, "--cases", 5, "--size", 48)
    for file in (scans / "labelsTr").iterdir():
        organ = nibabel.load(file).get_fdata() == 1
        scan = nibabel.load(scans / "imagesTr" / file.name.replace(".", "_0000.", 1)).get_fdata()
        bright = ndimage.gaussian_filter(scan, 1) > 1.5 * np.median(scan)
        assert ndimage.label(organ)[1] == 1
        assert ndimage.label(bright & ~organ)[1] >= 4
        ball, lobe = (np.argwhere(organ & part).mean(axis=0) for part in (bright, ~bright))
        assert min((lobe - ball)[:2]) > 0
    assert "may mirror:   si,ap,lr" in run("voxtrain", "pack", scans, tmp_path / "store")


def test_a_label_that_is_never_predicted_is_named(tmp_path):
    run("voxtrain", "synth", tmp_path / "scans", "--organs", 100, "--cases", 3, "--size", 48)
    masks = [nibabel.load(file).get_fdata() for file in (tmp_path / "scans/labelsTr").iterdir()]
    volumes = np.bincount(np.ravel(masks).astype(int))[1:]
    assert len(volumes) == 100
    assert volumes.max() > 200 * volumes.min() > 0
    run("voxtrain", "pack", tmp_path / "scans", tmp_path / "store")
    options = ["--steps", 1, "--spacing", 4, *TINY]
    log = run("voxtrain", "train", tmp_path / "store", tmp_path / "run", *options, with_errors=True)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    missed = [
        key
        for key, label in summary["labels"].items()
        if label["predicted_volume"] == 0 < label["reference_volume"]
    ]
    assert missed
    for text in [log, (tmp_path / "run/report.html").read_text()]:
        assert all(f"{key} (organ {key})" in text.partition("never predicts")[2] for key in missed)


def test_the_accuracy_table_resumes(phantoms, tmp_path):
    bench = [
        sys.executable,
        ROOT / "bench/accuracy.py",
        phantoms.parent,
        tmp_path,
        "--time",
        "0.3s",
        "--ranks",
        1,
    ]
    table = run(*bench, "--seeds", 1, 2)
    scores = [
        json.loads(file.read_text())["mean_dice"]
        for file in sorted(tmp_path.glob("*/*/*/summary.json"))
    ]
    assert f"| {np.mean(scores):.3f} | {scores[0]:.3f}, {scores[1]:.3f} |" in table
    assert run(*bench, "--seeds", 1, 2, with_errors=True) == table
