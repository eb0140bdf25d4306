"""A store that lives with its dataset: corrections, removals, repairs, and patients' keys."""

import json
import os
import shutil

import h5py
import nibabel
import numpy as np
import pytest
from conftest import (
    GROUPS,
    ROOT,
    SHORT,
    fold_by_case,
    losses_of,
    ranks,
    read_json,
    refused,
    run,
    write_manifest,
)


@pytest.fixture
def scans(phantoms, tmp_path):
    return shutil.copytree(phantoms, tmp_path / "scans")


def pack(scans, *options, rows=range(10), how=run, env=None, **columns):
    manifest = write_manifest(scans.parent / "m.csv", scans, rows, **columns)
    words = ["voxtrain", "pack", manifest, scans.parent / "store", *options]
    return how(*words, with_errors=True, env=os.environ | (env or {}))


def rewrite(folder, which, change):
    file = sorted(folder.iterdir())[which]
    volume = nibabel.load(file)
    values = change(np.asarray(volume.dataobj))
    nibabel.save(nibabel.Nifti1Image(values, volume.affine, volume.header), file)
    return values


def shift(values):
    return np.roll(values, 2, 0)


def stored(store, name, part):
    with h5py.File(store / "index.h5") as index:
        shard = index["rows"][list(index["names"].asstr()).index(name)]["shard"]
    with h5py.File(store / f"shard-{shard:05}.h5") as file:
        return file[f"cases/{name}/{part}"][:]


def test_a_correction_moves_no_fold_and_no_run(scans, tmp_path):
    store, train = tmp_path / "store", ["voxtrain", "train", tmp_path / "store"]
    pack(scans, rows=range(8))
    folds = fold_by_case(store)
    run(*train, tmp_path / "whole", *SHORT)
    run(*train, tmp_path / "paused", *SHORT, "--stop-after-steps", 5, status=75)

    pack(scans, "--add", rows=range(9))
    masks = [rewrite(scans / "labelsTr", which, shift) for which in range(8)]
    rewrite(scans / "imagesTr", 8, np.negative)
    assert "corrected 9 cases: c0, c1" in pack(scans, "--add", "--shard-size", "30k")
    assert "no new or corrected" in pack(scans, "--add", "--strict")
    assert fold_by_case(store) | folds == fold_by_case(store)
    np.testing.assert_array_equal(stored(store, "c3", "original_mask"), masks[3].T)
    assert read_json("inspect", store, "--verify")["cases"] == 10

    run(*ranks(1), "train", store, tmp_path / "paused", *SHORT)
    np.testing.assert_array_equal(losses_of(tmp_path / "paused"), losses_of(tmp_path / "whole"))
    run(*train, tmp_path / "later", *SHORT, "--load", "streamed", "--cache-dir", tmp_path / "cache")
    compared = read_json("compare", tmp_path / "whole", tmp_path / "later")
    assert "other scans or references" in " ".join(compared["caveats"])


def test_an_older_store_takes_a_correction_and_its_run_goes_on(tmp_path):
    old = shutil.copytree(ROOT / "tests/fixtures/format-2", tmp_path / "old")
    add = ["voxtrain", "pack", old / "scans", old / "store", "--add"]
    assert "no new or corrected" in run(*add, with_errors=True)
    rewrite(old / "scans/labelsTr", 1, shift)
    assert "corrected 1 case" in run(*add, with_errors=True)
    run(
        "voxtrain", "train", old / "store", old / "paused", "--device", "cpu", "--precision", "fp32"
    )
    np.testing.assert_allclose(losses_of(old / "paused"), losses_of(old / "finished"), atol=1e-3)


def test_a_name_on_another_scan_is_refused_and_a_scan_under_another_name_is_known(scans):
    pack(scans, rows=range(5))
    moved = [f"c{(i + 6) % 10}" for i in range(10)]
    said = pack(scans, "--add", how=refused, case=moved)
    assert "is unlike the scan that the store has" in said
    assert "is the scan that the store has as c4" in said
    assert "added 5 cases" in pack(scans, "--add", case=[f"new-{i}" for i in range(10)])


def test_answers_are_corrected_and_a_column_that_is_left_out_stays(scans, tmp_path):
    pack(scans, mask=None, finding_a=[0, 1] * 5, finding_b=[1] * 3 + [0] * 7)
    assert "corrected 1 case: c0" in pack(scans, "--add", mask=None, finding_a=[1, 1] + [0, 1] * 4)
    with h5py.File(tmp_path / "store/index.h5") as index:
        assert index["answers"][:4].tolist() == [[1, 1], [1, 1], [0, 1], [1, 0]]


def test_a_removed_case_leaves_the_disk_with_its_earlier_versions(scans, tmp_path):
    store, names = tmp_path / "store", [f"person-{letter}" for letter in "abcdefghij"]
    pack(scans, "--shard-size", "50k", case=names, group=GROUPS)
    rewrite(scans / "labelsTr", 1, shift)
    pack(scans, "--add", case=names, group=GROUPS)
    folds, image = fold_by_case(store), stored(store, "person-a", "image")
    assert "has no case nobody" in refused("voxtrain", "pack", store, "--remove", "nobody")
    run(*ranks(2), "pack", store, "--remove", "person-b, person-j")
    for name in ("person-b", "person-j"):
        assert not any(name.encode() in file.read_bytes() for file in store.iterdir())
        del folds[name]
    assert fold_by_case(store) == folds
    np.testing.assert_array_equal(stored(store, "person-a", "image"), image)
    assert read_json("inspect", store, "--verify")["cases"] == 8
    run("voxtrain", "train", store, tmp_path / "run", *SHORT, "--load", "resident")


def test_the_advice_for_a_damaged_shard_mends_the_store(scans, tmp_path):
    store = tmp_path / "store"
    pack(scans, rows=range(6))
    pack(scans, "--add")
    identity = read_json("inspect", store)["identity"]
    (store / "shard-00000.h5").unlink()
    assert "--add" in refused("voxtrain", "inspect", store)
    assert "no sound files for c0" in pack(scans, "--add", rows=range(1, 10), how=refused)
    pack(scans, "--add")
    assert read_json("inspect", store, "--verify")["identity"] == identity


def test_an_add_that_is_run_again_keeps_its_shards(scans, tmp_path):
    pack(scans, rows=range(4))
    before = (tmp_path / "store/index.h5").read_bytes()
    pack(scans, "--add", "--shard-size", "30k")
    (tmp_path / "store/index.h5").write_bytes(before)
    (tmp_path / "store/shard-00001.h5").unlink()
    assert "keeping 2 finished shards" in pack(scans, "--add", "--shard-size", "30k")
    assert read_json("inspect", tmp_path / "store", "--verify")["cases"] == 10


def test_groups_need_their_key_or_their_cases(scans, tmp_path):
    def hashes():
        with h5py.File(tmp_path / "store/index.h5") as index:
            return set(index["groups"][:6])

    other = {"VOXTRAIN_KEY_FILE": str(tmp_path / "keys/other")}
    pack(scans, rows=range(6), group=GROUPS)
    first = hashes()
    assert "another key" in pack(scans, "--add", rows=[6], group=GROUPS, env=other, how=refused)
    assert (tmp_path / "keys/other").stat().st_mode & 0o077 == 0
    assert "unlinked-groups" in pack(scans, "--add", rows=[6], how=refused)
    pack(scans, "--add", "--strict", rows=range(7), group=GROUPS, env=other)
    assert not hashes() & first
    folds = fold_by_case(tmp_path / "store")
    assert folds["c6"] == folds["c3"]


def test_groups_that_the_folds_already_part_are_refused_or_left_out_of_scores(scans, tmp_path):
    pack(scans, fold=[0, 1] * 5)
    pairs = ["a", "a", *"bcdefghi"]
    assert "c0, c1: share groups" in pack(scans, "--add", group=pairs, how=refused)
    pack(scans, "--add", "--allow", "leak", group=pairs)
    run("voxtrain", "train", tmp_path / "store", tmp_path / "run", *SHORT)
    assert json.loads((tmp_path / "run/summary.json").read_text())["trained_on"] == ["c0"]


def test_a_parent_knows_another_scan_of_its_patient(scans, tmp_path):
    pack(scans, rows=range(6), group=GROUPS)
    run("voxtrain", "train", tmp_path / "store", tmp_path / "parent", "--fold", "all", *SHORT)
    shutil.rmtree(tmp_path / "store")
    pack(scans, rows=range(6, 10), group=GROUPS, fold=[0] * 9 + [1])
    tune = ["--init-from", tmp_path / "parent", *SHORT]
    run("voxtrain", "train", tmp_path / "store", tmp_path / "child", *tune)
    assert json.loads((tmp_path / "child/summary.json").read_text())["trained_on"] == ["c6"]
    predict = ["voxtrain", "predict", tmp_path / "parent", tmp_path / "m.csv", tmp_path / "out"]
    assert "trained on 1 of these" in run(*predict, with_errors=True)


def test_a_namesake_with_a_new_image_and_a_new_mask_is_another_scan(scans):
    pack(scans)
    rewrite(scans / "imagesTr", 1, lambda values: values + 1)
    rewrite(scans / "labelsTr", 1, shift)
    assert "c1: " in (said := pack(scans, "--add", how=refused))
    assert "--allow other-scan" in said


def test_a_correction_does_not_lose_the_full_mask(scans, tmp_path):
    full = sorted(shutil.copytree(scans / "labelsTr", tmp_path / "full").iterdir())
    rewrite(scans / "labelsTr", 1, shift)
    pack(scans, full_mask=full)
    rewrite(scans / "labelsTr", 1, shift)
    assert "would lose the full mask" in pack(scans, "--add", how=refused)
    assert "corrected 1 case: c1" in pack(scans, "--add", full_mask=full)


def test_a_patient_is_not_renamed_by_halves_nor_tested_under_another_key(scans, tmp_path):
    groups = list("aabcdeefgh")
    pack(scans, rows=range(6), group=groups)
    assert "c1: shared a group" in pack(scans, "--add", rows=[0], group=["new"], how=refused)
    other = {"VOXTRAIN_KEY_FILE": str(tmp_path / "other")}
    sides = {"group": groups, "split": ["train"] * 6 + ["test"] * 4}
    assert "--allow leak" in pack(scans, "--add", rows=[1, 6], how=refused, **sides)
    assert "test case's patient" in pack(
        scans, "--add", rows=[1, 6], how=refused, env=other, **sides
    )


def test_a_removal_takes_what_a_killed_add_has_left(scans, tmp_path):
    pack(scans)
    leftovers = [tmp_path / "store" / name for name in ("shard-00009.h5", ".shard-00010.h5.part")]
    for file in leftovers:
        shutil.copy(tmp_path / "store/shard-00000.h5", file)
    run("voxtrain", "pack", tmp_path / "store", "--remove", "c1")
    assert not any(file.exists() for file in leftovers)


def test_the_record_of_bad_cases_names_no_file(scans, tmp_path):
    np.savez(tmp_path / "Zzyzx.npz", x=np.ones((4, 4, 4)))
    (tmp_path / "Zzyzx").mkdir()
    images, masks = (sorted((scans / part).iterdir()) for part in ("imagesTr", "labelsTr"))
    images[:2], masks[2] = ("Zzyzx.npz:y", "Zzyzx.npz:y[*]"), "Zzyzx"
    said = pack(scans, "--skip-bad", image=images, mask=masks, fold=[0, 1, 0, "Zzyzx", *[1, 0] * 3])
    assert "4 bad cases" in said
    with h5py.File(tmp_path / "store/index.h5") as index:
        assert [line[:3] for line in index["skipped"].asstr()] == ["c0:", "c1:", "c2:", "c3:"]
    assert b"Zzyzx" not in (tmp_path / "store/index.h5").read_bytes()
