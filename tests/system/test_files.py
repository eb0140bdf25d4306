"""Our files through other people's readers, and theirs through ours."""

import json
import zlib

import h5py
import nibabel
import numpy as np
import pytest
from conftest import TINY, run

# Exchanged, reversed and slightly tilted axes.
AFFINE = np.array([[0, 0.1, -2.0, 30], [-1.0, 0, 0, 5], [0, 1.5, 0.1, -7], [0, 0, 0, 1]])


@pytest.fixture(scope="module")
def decathlon(tmp_path_factory):
    """Two-channel 4-D scans as nibabel writes them, with the labels 4 and 300."""
    folder = tmp_path_factory.mktemp("decathlon")
    random = np.random.default_rng(0)
    for part in ("imagesTr", "labelsTr"):
        (folder / part).mkdir()
    names = [f"é_{index:04}.nii.gz" for index in range(5)]
    for index, name in enumerate(names):
        mask = np.zeros((24, 20, 16), np.int16)
        mask[2 + index : 12 + index, 3:12, 2:9] = 4
        mask[15:22, 12:18, 8 + index : 15] = 300
        image = np.stack([mask == 4, mask == 300], -1) + random.normal(1, 0.1, (*mask.shape, 2))
        for part, values in (("imagesTr", image.astype(np.float32)), ("labelsTr", mask)):
            nibabel.save(nibabel.Nifti1Image(values, AFFINE), folder / part / name)
    cases = [{"image": f"./imagesTr/{name}", "label": f"./labelsTr/{name}"} for name in names]
    labels = {"0": "background", "4": "<b>", "300": "=1+1"}
    description = {"modality": {"0": "T1", "1": "T2"}, "labels": labels, "training": cases}
    (folder / "dataset.json").write_text(json.dumps(description))
    run("voxtrain", "pack", folder, folder / "store")
    schedule = ["--steps", 150, "--learning-rate", 0.02, "--device", "cpu"]
    run("voxtrain", "train", folder / "store", folder / "run", *TINY, *schedule)
    return folder


def test_h5py_reads_a_store_as_the_reoriented_normalised_scans(decathlon):
    scan = nibabel.as_closest_canonical(nibabel.load(decathlon / "imagesTr/é_0003.nii.gz"))
    expected = scan.get_fdata().T
    expected -= expected.mean((1, 2, 3), keepdims=True)
    expected /= expected.std((1, 2, 3), keepdims=True)
    with h5py.File(decathlon / "store/index.h5") as index:
        assert index.attrs["format_version"] == 4
        assert index["names"][3].decode() == "é_0003"
        spacing = json.loads(index.attrs["plan"])["spacing"]
        row = index["rows"][3]
    np.testing.assert_allclose(spacing, scan.header.get_zooms()[2::-1], rtol=1e-6)
    path = decathlon / f"store/shard-{row['shard']:05}.h5"
    with h5py.File(path) as shard:
        case = shard["cases/é_0003"]
        assert case["image"].dtype == np.float16
        np.testing.assert_allclose(case["image"][:], expected, atol=4e-3)
        assert all(case["mask"][tuple(at)] == label for label, at in case["foreground"])
        offset, size, checksum = case["chunks"][0]
    assert zlib.crc32(path.read_bytes()[offset : offset + size]) == checksum


def test_a_prediction_has_its_scans_affine_and_the_users_labels(decathlon, tmp_path):
    run("voxtrain", "predict", decathlon / "run", decathlon / "imagesTr", tmp_path)
    ours, theirs = (nibabel.load(f / "é_0001.nii.gz") for f in (tmp_path, decathlon / "labelsTr"))
    np.testing.assert_array_equal(ours.affine, theirs.affine)
    scores = json.loads(run("voxtrain", "evaluate", tmp_path, decathlon / "labelsTr", "--json"))
    for label in (4, 300):
        a, b = ours.get_fdata() == label, theirs.get_fdata() == label
        dice = 2 * (a & b).sum() / (a.sum() + b.sum())
        assert dice > 0.9
        assert scores["cases"]["é_0001"][str(label)]["dice"] == pytest.approx(dice)


def test_h5py_reads_a_runs_files(decathlon):
    summary = json.loads((decathlon / "run/summary.json").read_text())
    assert summary["labels"]["300"]["name"] == "=1+1"
    with h5py.File(decathlon / "run/results.h5") as results:
        assert list(results["train/step"]) == list(range(1, 151))
        assert results["train/loss"][-1] < results["train/loss"][0]
        assert results["train/compute_seconds"].attrs["units"] == b"s"
        assert np.mean(results["validation/dice"]) == pytest.approx(summary["mean_dice"])
    with h5py.File(decathlon / "run/model.h5") as model:
        assert model["parameters/encoder.0.0.conv.weight"].shape[:2] == (4, 2)
        assert model["parameters/decoder.0.up.weight"].shape[:2] == (8, 4)
