"""Every fold in one launch, comparing runs, uncertainty, and cases that join a store."""

import csv
import json
import os
import shutil

import nibabel
import numpy as np
import pytest
from conftest import (
    FP32,
    GROUPS,
    ROOT,
    SHORT,
    TINY,
    fold_by_case,
    harness,
    losses_of,
    ranks,
    read_json,
    refused,
    run,
    write_manifest,
)


@pytest.fixture(scope="module")
def folds(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds") / "my runs"
    run("voxtrain", "train", store, folder, "--fold", "each", *SHORT)
    return folder


def test_folds_side_by_side_pause_and_give_the_same_losses(store, folds, tmp_path):
    train = ["train", store, tmp_path, "--fold", "each", *SHORT]
    said = run(*ranks(4), *train, "--stop-after-steps", 7, status=75, with_errors=True)
    assert "5 folds, 2 at a time, on 2 ranks each" in said
    assert not (tmp_path / "summary.json").exists()
    assert "fold 1: resuming after step 7" in run(*ranks(3), *train, with_errors=True)
    for fold in range(5):
        ours, alone = (losses_of(folder / f"fold-{fold}")[:10] for folder in (tmp_path, folds))
        np.testing.assert_allclose(ours, alone, atol=1e-3)
    pooled = json.loads((tmp_path / "summary.json").read_text())
    assert pooled == read_json("summary", tmp_path)
    assert len(pooled["cases"]) == 10


def test_folds_side_by_side_on_the_cuda_device(store, folds, tmp_path):
    options = ["--fold", "each", "--device", "cuda", "--share-gpu", "--stop-after-steps", 2, *SHORT]
    run(*ranks(4)[:-1], harness(), "train", store, tmp_path, *options, status=75)
    for name in ("fold-0", "fold-1"):
        np.testing.assert_allclose(
            losses_of(tmp_path / name), losses_of(folds / name)[:2], atol=1e-3
        )


def test_a_fold_that_fails_is_named_and_the_one_beside_it_goes_on(store, tmp_path):
    (tmp_path / "fold-0").write_text("in the way")
    said = refused(*ranks(2), "train", store, tmp_path, "--fold", "each", *SHORT)
    assert "voxtrain: fold 0:" in said
    assert (tmp_path / "fold-3/summary.json").exists()


def test_each_fold_predicts_its_own_cases(phantoms, folds, tmp_path):
    run(*ranks(2), "predict", folds, phantoms / "imagesTr", tmp_path, "--held-out", *FP32)
    scores = read_json("evaluate", tmp_path, phantoms / "labelsTr")
    assert scores["trained_on"] == []
    assert scores["mean_dice"] == pytest.approx(read_json("summary", folds)["mean_dice"], abs=1e-4)


def test_out_of_fold_classes_make_one_table(phantoms, tmp_path):
    manifest = write_manifest(
        tmp_path / "m.csv", phantoms, range(10), mask=None, **{"class": "ab" * 5}
    )
    run("voxtrain", "pack", manifest, tmp_path / "store")
    run("voxtrain", "train", tmp_path / "store", tmp_path / "runs", "--fold", "each", *SHORT)
    predict = [
        "predict",
        tmp_path / "runs",
        manifest,
        tmp_path / "out",
        "--held-out",
        "--uncertainty",
    ]
    run("voxtrain", *predict, *FP32)
    assert "kept 10" in run("voxtrain", *predict, *FP32)
    scores, pooled = (
        read_json("evaluate", tmp_path / "out", manifest),
        read_json("summary", tmp_path / "runs"),
    )
    assert scores["cases"] == pooled["cases"]
    for row in csv.DictReader((tmp_path / "out/cases.csv").read_text().splitlines()):
        assert float(row["confidence"]) == pytest.approx(
            max(scores["cases"][row["case"]]["probabilities"])
        )


def test_compare_pairs_the_cases(store, folds, tmp_path):
    run("voxtrain", "train", store, tmp_path, "--fold", "each", "--steps", 1, *TINY)
    found = read_json("compare", tmp_path, folds)
    assert found["settings"] == {"--steps": ["1", "40"]}
    assert (found["better"], found["cases"]) == ("second", 10)
    first, second = (read_json("summary", runs)["mean_dice"] for runs in (tmp_path, folds))
    assert found["difference"] == pytest.approx(second - first)
    assert read_json("compare", folds, tmp_path)["better"] == "first"

    itself = read_json("compare", folds, folds / "fold-2")
    assert (itself["better"], itself["cases"], itself["difference_interval"]) == (None, 2, [0, 0])
    assert "no held-out case in common" in refused(
        "voxtrain", "compare", folds / "fold-0", folds / "fold-1"
    )


def test_uncertainty_follows_from_the_probabilities(phantoms, folds, tmp_path):
    predict = [
        "predict",
        folds,
        phantoms / "imagesTr",
        tmp_path,
        "--uncertainty",
        "--probabilities",
    ]
    (tmp_path / "cases.csv").write_text("case,image")
    assert "--overwrite" in refused("voxtrain", *predict)
    (tmp_path / "cases.csv").unlink()
    run(*ranks(3), *predict, "--all-components", *FP32)
    table = (tmp_path / "cases.csv").read_text()
    rows = list(csv.reader(table.splitlines()))[1:]
    assert len(rows) == 10
    assert rows == sorted(rows, key=lambda row: float(row[1]))
    for case, confidence, *volumes in rows:
        images = [
            nibabel.load(tmp_path / part / f"{case}.nii.gz")
            for part in (".", "uncertainty", "probabilities")
        ]
        mask, doubt, probabilities = (image.get_fdata() for image in images)
        np.testing.assert_allclose(doubt, 1 - probabilities.max(-1), atol=1e-5)
        dice = []
        for label, volume in enumerate(volumes, 1):
            own, p = mask == label, probabilities[..., label] * (probabilities[..., label] >= 0.01)
            dice.append(2 * p[own].sum() / (own.sum() + p.sum()) if own.any() else 1 - p.max())
            assert float(volume) == pytest.approx(
                own.sum() * np.prod(images[0].header.get_zooms()) / 1000
            )
        assert float(confidence) == pytest.approx(np.mean(dice), abs=1e-4)

    assert "kept 10" in run("voxtrain", *predict, "--all-components", *FP32)
    assert (tmp_path / "cases.csv").read_text() == table

    one = ["voxtrain", "predict", folds, next((phantoms / "imagesTr").iterdir()), tmp_path]
    run(*one, "--uncertainty", "--all-components", *FP32)
    assert len((tmp_path / "cases.csv").read_text().splitlines()) == len(table.splitlines())
    run(*one, "--overwrite", "--mirror-axes", "all")
    _, *rows = (line.split(",") for line in (tmp_path / "cases.csv").read_text().splitlines())
    assert [row[1] == "" for row in rows] == [True] + [False] * 9


@pytest.fixture
def small_store(phantoms, tmp_path):
    run(
        "voxtrain",
        "pack",
        write_manifest(tmp_path / "old.csv", phantoms, range(6), group=GROUPS),
        tmp_path / "store",
    )
    return tmp_path / "store"


def test_added_cases_move_no_fold_and_no_run(phantoms, small_store, tmp_path):
    store, before = small_store, fold_by_case(small_store)
    shards = {path: path.read_bytes() for path in store.glob("shard-*")}
    train = ["voxtrain", "train", store]
    run(*train, tmp_path / "whole", *SHORT)
    for name in ("paused", "taking"):
        run(*train, tmp_path / name, *SHORT, "--stop-after-steps", 5, status=75)

    for rows in (range(6, 8), range(10)):
        run(
            *ranks(2),
            "pack",
            write_manifest(tmp_path / "new.csv", phantoms, rows, group=GROUPS),
            store,
            "--add",
        )
    after = fold_by_case(store)
    assert (len(after), after | before) == (10, after)
    assert (after["c6"], after["c8"]) == (after["c3"], after["c7"])
    assert all(path.read_bytes() == content for path, content in shards.items())
    assert read_json("inspect", store, "--verify")["verified"]
    assert "no new or corrected case" in run(
        "voxtrain", "pack", tmp_path / "new.csv", store, "--add", with_errors=True
    )

    assert "has gained 4 cases" in run(*train, tmp_path / "paused", *SHORT, with_errors=True)
    np.testing.assert_array_equal(losses_of(tmp_path / "paused"), losses_of(tmp_path / "whole"))
    said = run(
        *train,
        tmp_path / "taking",
        *SHORT,
        "--accept-changes",
        "--load",
        "resident",
        with_errors=True,
    )
    assert "taking in the 4 cases" in said
    assert "trained on" not in said


def test_an_add_that_is_cut_short_leaves_the_old_store(phantoms, small_store, tmp_path):
    before = (small_store / "index.h5").read_bytes()
    add = [
        "voxtrain",
        "pack",
        write_manifest(tmp_path / "new.csv", phantoms, range(6, 8), group=GROUPS),
        small_store,
        "--add",
    ]
    run(*add)
    (small_store / "index.h5").write_bytes(before)  # as after a kill just before it is replaced
    os.truncate(small_store / "shard-00001.h5", 100)
    assert read_json("inspect", small_store, "--verify")["cases"] == 6
    write_manifest(tmp_path / "new.csv", phantoms, range(7, 10), group=GROUPS)
    run(*add)
    assert read_json("inspect", small_store, "--verify")["cases"] == 9


def test_cases_that_do_not_fit_a_store_are_refused(phantoms, small_store, tmp_path):
    def add(*options, rows=(6,), **columns):
        manifest = write_manifest(tmp_path / "new.csv", phantoms, rows, **columns)
        return refused("voxtrain", "pack", manifest, small_store, "--add", *options)

    elsewhere = (fold_by_case(small_store)["c3"] + 1) % 5
    assert "c6: is in the group of c3" in add(group=GROUPS, fold=[elsewhere] * 10)
    assert "folds 0 to 4" in add(fold=[5] * 10)
    assert "is for classification" in add(mask=None, **{"class": "a" * 10})
    assert "its channels are a, b" in add("--channel-names", "a,b")
    labels = json.loads((phantoms / "dataset.json").read_text())
    last = max(labels["labels"], key=labels["labels"].get)
    labels["labels"]["ignore"] = labels["labels"].pop(last)
    (tmp_path / "ignoring.json").write_text(json.dumps(labels))
    assert "has an ignore label" in add("--dataset-json", tmp_path / "ignoring.json")
    assert read_json("inspect", small_store)["cases"] == 6


def test_values_that_a_store_cannot_hold_are_not_added(phantoms, tmp_path):
    store, names = tmp_path / "store", ["--channel-names", "noNorm"]
    run("voxtrain", "pack", write_manifest(tmp_path / "m.csv", phantoms, range(6)), store, *names)
    scan = nibabel.load(sorted((phantoms / "imagesTr").iterdir())[6])
    nibabel.save(nibabel.Nifti1Image(scan.get_fdata() + 1e5, scan.affine), tmp_path / "big.nii")
    write_manifest(tmp_path / "m.csv", phantoms, [6], image=[tmp_path / "big.nii"] * 10)
    assert "no more than 65504" in refused("voxtrain", "pack", tmp_path / "m.csv", store, "--add")


def test_a_store_learns_its_groups_and_keeps_cases_without_a_fold_in_training(phantoms, tmp_path):
    def pack(rows, *options, **columns):
        manifest = write_manifest(tmp_path / "m.csv", phantoms, rows, **columns)
        return run("voxtrain", "pack", manifest, tmp_path / "store", *options, with_errors=True)

    pack(range(6))
    assert "has no group for 6 cases" in pack(
        [9], "--add", "--allow", "unlinked-groups", group=GROUPS
    )
    assert "no group" not in pack(range(7), "--add", group=GROUPS)
    before = fold_by_case(tmp_path / "store")
    assert before["c6"] == before["c3"]
    pack(range(9), "--add", group=GROUPS, fold=[before.get(f"c{i}", "") for i in range(10)])
    assert fold_by_case(tmp_path / "store") == before


def test_cases_join_a_store_of_the_first_release(phantoms, tmp_path):
    old = shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "old")
    run(
        "voxtrain",
        "pack",
        write_manifest(tmp_path / "m.csv", phantoms, [0]),
        old / "store",
        "--add",
    )
    run("voxtrain", "train", old / "store", old / "paused", "--device", "cpu", *FP32)
    np.testing.assert_allclose(losses_of(old / "paused"), losses_of(old / "finished"), atol=1e-3)
    run("voxtrain", "train", old / "store", tmp_path / "new", "--fold", "all", *SHORT)
