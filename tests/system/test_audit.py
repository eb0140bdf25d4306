"""What `pack`, `predict` and `evaluate` say of data that is readable but wrong."""

import json
import shutil

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK
from conftest import TINY, refused, run, save_scan

LABELS = {"background": 0, "organ": 1, "lesion": 2}


def sound_case(seed):
    random = np.random.default_rng(seed)
    mask = np.zeros((16, 18, 20), "u1")
    mask[3:11, 3:12, 3 + seed % 2 : 12] = 1
    mask[12:14, 13:16, 14:17] = 2
    ct = np.choose(mask, [-100, 60, 250]) + random.normal(0, 8, mask.shape)
    ct[:, :2] = -1000
    pet = random.gamma(1, 0.3, mask.shape) + 9 * (mask == 2)
    return {"ct": ct.astype("f4"), "pet": pet.astype("f4"), "mask": mask, "spacing": (1, 1, 1)}


def write_case(folder, name, case):
    for i, channel in enumerate(["ct", "pet"]):
        save_scan(folder / f"imagesTr/{name}_000{i}.nii.gz", case[channel], case["spacing"])
    save_scan(folder / f"labelsTr/{name}.nii.gz", case["mask"], case["spacing"])


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    for i in range(10):
        write_case(folder, f"c{i}", sound_case(i))
    description = {"channel_names": {"0": "CT", "1": "PET"}, "labels": LABELS}
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


@pytest.fixture
def data(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "data")


@pytest.fixture(scope="module")
def model(sound, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    run("voxtrain", "pack", sound, folder / "store", "--strict")
    run("voxtrain", "train", folder / "store", folder / "run", *TINY, "--steps", 2)
    return folder / "run"


def packed(source, *options):
    store = source.parent / "store"
    run("voxtrain", "pack", source, store, *options)
    return json.loads(run("voxtrain", "inspect", store, "--json"))


def fold_of(store, name):
    return next(i for i, fold in enumerate(store["folds"]) if name in fold["val"])


OF_SCANS = {
    "spacing": lambda case: {"spacing": (5, 5, 5)},
    "Hounsfield": lambda case: {"ct": case["ct"] + 1024},
    "swapped": lambda case: {"ct": case["pet"], "pet": case["ct"]},
    "blank": lambda case: {"pet": 0 * case["pet"]},
}
OF_MASKS = {
    "empty": lambda case: {"mask": 0 * case["mask"]},
    "all foreground": lambda case: {"mask": np.maximum(case["mask"], 1)},
    "look swapped": lambda case: {"mask": np.array([0, 2, 1], "u1")[case["mask"]]},
    "lacks label 2": lambda case: {"mask": case["mask"] % 2},
}


@pytest.mark.parametrize("word", [*OF_SCANS, *OF_MASKS])
def test_pack_names_the_odd_case_and_no_other(data, word):
    write_case(data, "c3", sound_case(3) | (OF_SCANS | OF_MASKS)[word](sound_case(3)))
    assert word in refused("voxtrain", "pack", data, data.parent / "strict", "--strict")
    [warning] = packed(data)["warnings"]
    assert warning.startswith("c3: ")
    assert word in warning


def test_ct_on_another_scale_does_not_set_the_clipping(data):
    write_case(data, "c3", sound_case(3) | OF_SCANS["Hounsfield"](sound_case(3)))
    assert packed(data)["plan"]["channels"][0]["high"] <= sound_case(3)["ct"].max() + 50


@pytest.mark.parametrize("word", OF_SCANS)
def test_predict_names_the_odd_scan_and_no_other(model, tmp_path, word):
    write_case(tmp_path, "good", sound_case(20))
    write_case(tmp_path, "odd", sound_case(21) | OF_SCANS[word](sound_case(21)))
    words = ["voxtrain", "predict", model, tmp_path / "imagesTr", tmp_path / "out"]
    assert word in refused(*words, "--strict")
    assert [file.name for file in (tmp_path / "out").glob("*.gz")] == ["good.nii.gz"]
    if kind := {"Hounsfield": "modality", "swapped": "swapped-channels"}.get(word):
        assert f"--allow {kind}" in refused(*words)
        words += ["--allow", kind]
    [warning] = [line for line in run(*words, with_errors=True).splitlines() if "warning" in line]
    assert "odd: " in warning


def test_a_model_without_norms_still_knows_hounsfield_units(model, tmp_path):
    with h5py.File(shutil.copy(model / "model.h5", tmp_path), "r+") as file:
        del file["norms"], file["lineage"]
    write_case(tmp_path, "odd", sound_case(21) | {"ct": sound_case(21)["ct"] + 1024})
    words = ["predict", tmp_path / "model.h5", tmp_path / "imagesTr", tmp_path / "out"]
    assert "Hounsfield" in refused("voxtrain", *words)


def test_predict_names_what_it_passes_over(model, data):
    (data / "imagesTr/p4.mgz").write_bytes(b"x")
    words = ["predict", model, data / "imagesTr", data / "out"]
    assert "p4.mgz" in run("voxtrain", *words, with_errors=True)


def test_identical_scans_share_a_fold(data):
    for name in ("d1", "d2", "d3"):
        write_case(data, name, sound_case(0))
    store = packed(data)
    assert len({fold_of(store, name) for name in ("c0", "d1", "d2", "d3")}) == 1
    assert "d2" in store["warnings"][0]


def manifest(data, column, cells, target="mask"):
    rows = [
        f"c{i},imagesTr/c{i}_0000.nii.gz,labelsTr/c{i}.nii.gz,{cell}"
        for i, cell in enumerate(cells)
    ]
    (data / "m.csv").write_text("\n".join([f"case,image,{target},{column}", *rows]))
    return data / "m.csv"


def test_two_spellings_of_a_group_share_a_fold(data):
    store = packed(manifest(data, "group", ["P-007", "p_7", *"abcdefgh"]))
    assert fold_of(store, "c0") == fold_of(store, "c1")
    assert store["warnings"][0].startswith("c0, c1: their groups are spelt differently")
    assert "p_7" not in json.dumps(store)


@pytest.mark.parametrize(
    ("column", "cells", "word"),
    [
        ("class", [f"{40 + 1.5 * i}" for i in range(10)], "numbers"),
        ("class", ["a", "b", "a|b"] * 3, "list"),
    ],
)
def test_a_column_that_looks_like_something_else(data, column, cells, word):
    store = packed(manifest(data, column, cells, "unused" if column == "class" else "mask"))
    assert any(word in warning for warning in store["warnings"])


def test_a_column_of_patients_is_the_group(data):
    store = packed(manifest(data, "patient_id", "aaabbbcdef"))
    for cases in (("c0", "c1", "c2"), ("c3", "c4", "c5")):
        assert len({fold_of(store, case) for case in cases}) == 1


def test_monais_folds_are_kept(data):
    cases = [
        {"image": f"imagesTr/c{i}_0000.nii.gz", "label": f"labelsTr/c{i}.nii.gz", "fold": i // 4}
        for i in range(10)
    ]
    description = {"modality": {"0": "CT"}, "labels": LABELS, "training": cases}
    (data / "dataset.json").write_text(json.dumps(description))
    assert [len(fold["val"]) for fold in packed(data)["folds"]] == [4, 4, 2]


def test_a_label_that_resampling_loses_is_named(data):
    case = sound_case(3)
    case["mask"][case["mask"] == 2] = 0
    case["mask"][13, 13, 13] = 2
    write_case(data, "c3", case)
    warnings = packed(data, "--spacing", "3 3 3")["warnings"]
    [warning] = [warning for warning in warnings if "--spacing 1x1x1" in warning]
    assert "c3" in warning.partition(": ")[0].split(", ")
    assert "label 2 (lesion)" in warning


def test_values_past_float16_keep_their_ratios(data):
    description = {"channel_names": {"0": "CT", "1": "noNorm"}, "labels": LABELS}
    (data / "dataset.json").write_text(json.dumps(description))
    pet = sound_case(3)["pet"] * 3e4
    write_case(data, "c3", sound_case(3) | {"pet": pet})
    packed(data)
    with h5py.File(data.parent / "store/shard-00000.h5") as shard:
        stored = shard["cases/c3/image"][1].astype(float)
    np.testing.assert_allclose(stored / stored.max(), pet / pet.max(), atol=1e-3)


def test_a_mask_that_lost_its_header_can_be_trusted_by_its_indices(data):
    mask = sound_case(3)["mask"]
    save_scan(data / "labelsTr/c3.nii.gz", mask, (2, 2, 2))
    assert "--trust-indices" in refused("voxtrain", "pack", data, data.parent / "no")
    assert packed(data, "--trust-indices")["warnings"] == []
    with h5py.File(data.parent / "store/shard-00000.h5") as shard:
        np.testing.assert_array_equal(shard["cases/c3/original_mask"], mask)


def test_slicers_segments_are_read_by_name_padded_and_merged(data, sound):
    mask = sound_case(3)["mask"][2:15, 1:17, 2:18]
    image = SimpleITK.GetImageFromArray(np.stack([mask == 2, mask == 1], -1).astype("u1"), True)
    image.SetDirection(np.diag([-1.0, -1, 1]).ravel())
    image.SetOrigin((-2, -1, 2))
    for layer, name in enumerate(["Lesion", "Organ"]):
        for key, value in {"Name": name, "LabelValue": 1, "Layer": layer}.items():
            image.SetMetaData(f"Segment{layer}_{key}", str(value))
    (data / "labelsTr/c3.nii.gz").unlink()
    SimpleITK.WriteImage(image, data / "labelsTr/c3.seg.nrrd")
    words = [sound / "labelsTr", data / "labelsTr", "--dataset-json", data / "dataset.json"]
    assert json.loads(run("voxtrain", "evaluate", *words, "--json"))["mean_dice"] == 1
    packed(data)
    with h5py.File(data.parent / "store/shard-00000.h5") as shard:
        np.testing.assert_array_equal(shard["cases/c3/original_mask"], sound_case(3)["mask"])


def test_evaluate_says_when_the_labels_do_not_meet(sound, tmp_path):
    for name, value in (("ones", 1), ("others", 255)):
        save_scan(tmp_path / name / "a.nii.gz", value * (sound_case(0)["mask"] % 2))
    words = ["voxtrain", "evaluate", tmp_path / "others", tmp_path / "ones"]
    assert "share no label" in run(*words, with_errors=True)
    assert "undeclared label 255" in refused(*words, "--dataset-json", sound / "dataset.json")


def test_evaluate_reads_class_numbers_as_pack_does(tmp_path):
    (tmp_path / "dataset.json").write_text('{"labels": {"low": 1, "high": 2}}')
    (tmp_path / "p.csv").write_text("case,class,p_low,p_high\na,low,0.9,0.1\nb,high,0.2,0.8\n")
    (tmp_path / "t.csv").write_text("case,class\na,1\nb,2\n")
    words = ["evaluate", "p.csv", "t.csv", "--dataset-json", "dataset.json", "--json"]
    assert json.loads(run("voxtrain", *words, cwd=tmp_path))["accuracy"] == 1


def test_names_that_are_not_utf8_stay_apart(tmp_path):
    for name in ("M\udcfcller", "M\udcf6ller"):
        save_scan(tmp_path / f"{name}.nii", sound_case(0)["mask"])
    scores = json.loads(run("voxtrain", "evaluate", tmp_path, tmp_path, "--json"))
    assert set(scores["cases"]) == {"Müller", "Möller"}


def test_a_mask_of_a_scan_whose_axes_are_not_quite_square_opens_in_itk(model, tmp_path):
    affine = np.eye(4)
    affine[0, 2] = 0.004
    for i, channel in enumerate(["ct", "pet"]):
        image = nibabel.Nifti1Image(sound_case(20)[channel].T, affine)
        nibabel.save(image, tmp_path / f"a_000{i}.nii.gz")
    run("voxtrain", "predict", model, tmp_path, tmp_path / "out")
    assert SimpleITK.ReadImage(tmp_path / "out/a.nii.gz").GetSize() == (20, 18, 16)
