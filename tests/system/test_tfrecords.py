"""`pack` on files that TensorFlow wrote; see tests/fixtures/make_tfrecords.py."""

import json
import shutil

import h5py
import numpy as np
import pytest
from conftest import ROOT, refused, run

RAW = {"image": "image/raw", "image_type": "int16", "mask": "mask/raw", "mask_type": "uint8"}


def dataset(folder, **mapping):
    shutil.copytree(ROOT / "tests/fixtures/tfrecords", folder / "in")
    description = {
        "channel_names": {"0": "noNorm", "1": "noNorm"},
        "labels": {"background": 0, "one": 1, "two": 2},
        "tfrecords": {"files": "plain*", "case": "id", "spacing": "spacing", **mapping},
    }
    (folder / "in/dataset.json").write_text(json.dumps(description))
    return ["mpirun", "-n", 2, "voxtrain", "pack", folder / "in", folder / "store"]


def image_of(case):
    return (np.arange(4 * (5 + case) * 6 * 2) * (7 + case) % 101 - 200).reshape(4, 5 + case, 6, 2)


@pytest.mark.parametrize(
    "mapping",
    [
        {**RAW, "shape": "shape"},
        {**RAW, "shape": "shape", "files": "*.gz"},
        {"image": "image/floats", "mask": "mask/integers", "shape": ["depth", "height", 6, 2]},
        {"image": "image/tensor", "mask": "mask/tensor", "axes": "xyz"},
    ],
)
def test_each_encoding_gives_the_voxels(tmp_path, mapping):
    run(*dataset(tmp_path, **mapping))
    order = (2, 1, 0) if "axes" in mapping else (0, 1, 2)
    with h5py.File(tmp_path / "store/shard-00000.h5") as shard:
        assert json.loads(shard.attrs["plan"])["spacing"] == [(2.5, 1, 0.5)[i] for i in order]
        for case in range(3):
            stored, image = shard[f"cases/scan {9 - case}"], image_of(case).transpose(*order, 3)
            np.testing.assert_array_equal(stored["image"], np.moveaxis(image, 3, 0))
            np.testing.assert_array_equal(stored["mask"], image[..., 0] % 3)


def test_classes_and_groups(tmp_path):
    mapping = {"class": "diagnosis", "group": "patient", "case": "", "files": "*.tfrec*"}
    run(*dataset(tmp_path, image="image/tensor", **mapping))
    with h5py.File(tmp_path / "store/index.h5") as index:
        assert index["names"][4] == b"zipped_000001"
        assert list(index["classes"]) == [0, 1, 0] * 2
        assert [label["name"] for label in json.loads(index.attrs["plan"])["labels"]] == [
            "background",
            "one",
        ]
        assert len(set(index["rows"]["validates_in"][[0, 1, 3, 4]])) == 1


@pytest.mark.parametrize(
    ("offset", "cause", "good"),
    [
        (9, "length fails its checksum", 0),
        (100, "the record fails its checksum", 2),
        (-1, "truncated", 2),
    ],
)
def test_both_checksums_are_checked(tmp_path, offset, cause, good):
    pack = dataset(tmp_path, **RAW, shape="shape")
    content = bytearray((tmp_path / "in/plain.tfrecord").read_bytes())
    content[offset] ^= 1
    (tmp_path / "in/plain.tfrecord").write_bytes(content if offset > 0 else content[:-9])
    assert cause in refused(*pack)
    if good:
        assert f"{good} cases" in run(*pack, "--skip-bad")


def test_a_wrong_mapping_says_what_is_there(tmp_path):
    assert "only " in refused(*dataset(tmp_path / "a", image="scan", mask="mask/raw"))
    assert "correct its shape or type" in refused(*dataset(tmp_path / "b", **RAW, shape=[4, 4, 4]))
    assert 'did you mean "shape"' in refused(*dataset(tmp_path / "c", **RAW, shap="shape"))
