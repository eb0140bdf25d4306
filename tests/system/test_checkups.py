"""A run that measures whether mirroring pays, and whether it overfits."""

import csv
import json

import h5py
import numpy as np
import pytest
from conftest import FP32, harness, losses_of, ranks, read_json, refused, run, save_scan

SMALL = ["--channels", "8,16", "--threads", 1, "--validate-every", "never", *FP32]
CPU = [*SMALL, "--device", "cpu"]


def packed(folder, cases, make_row, shape=(8, 8, 8)):
    """`make_row` may paint on each case's noise."""
    random = np.random.default_rng(0)
    rows = []
    for case in range(cases):
        image = random.normal(size=shape).astype("f4")
        row = make_row(case, image, random)
        rows.append({"image": save_scan(folder / f"c{case}.nii", image)} | row)
    with (folder / "cases.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    run("voxtrain", "pack", folder / "cases.csv", folder / "store")
    return folder / "store"


def findings_of(folder):
    with h5py.File(folder / "results.h5") as results:
        return list(results["checkups"].asstr()) if "checkups" in results else []


def course_of(folder):
    with h5py.File(folder / "checkpoint.h5") as checkpoint:
        return json.loads(checkpoint["course"][0])


def mirrored_by(folder):
    return read_json("inspect", folder / "model.h5")["plan"]["mirror_axes"]


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    """Of two bright blocks, the label is the one with the lower x. A patient has two scans."""
    folder = tmp_path_factory.mktemp("blocks")

    def make_row(case, image, random):
        z, y = random.integers(1, 4, 2)
        mask = np.zeros(image.shape, "u1")
        mask[z : z + 4, y : y + 4, 1:3] = 1
        image += 4 * (mask + mask[:, :, ::-1])
        return {"mask": save_scan(folder / f"m{case}.nii", mask), "group": f"p{case // 2}"}

    return packed(folder, 20, make_row)


@pytest.mark.parametrize("column", ["class", "finding", "value"])
def test_it_mirrors_what_was_learnt_by_heart_but_not_the_side_that_matters(tmp_path, column):
    def make_row(case, image, random):
        image[0] = np.kron(random.normal(size=(4, 4)), np.ones((4, 4)))
        image[:, :, [0, 1] if case % 2 else [14, 15]] += 6
        side, whim = case % 2, case // 2 % 2  # only the case's own pattern tells the second
        if column == "class":
            return {column: 2 * side + whim}
        return {f"{column}_side": side, f"{column}_whim": whim}

    store = packed(tmp_path, 140, make_row, (1, 16, 16))
    options = ["--steps", 1500, "--augmentation", "light", "--fold", "all", "--threads", 1]
    log = run("voxtrain", "train", store, tmp_path / "run", *options, *FP32, with_errors=True)
    assert mirrored_by(tmp_path / "run") == [False, True, False], log
    assert "so it is turned on" in log
    for text in [log, (tmp_path / "run/report.html").read_text()]:
        assert all(finding in text for finding in findings_of(tmp_path / "run"))


def test_an_organ_is_not_mirrored_onto_its_look_alike(blocks, tmp_path):
    def train(name, *more):
        run("voxtrain", "train", blocks, tmp_path / name, "--steps", 400, *more, *CPU)
        return read_json("inspect", tmp_path / name)["mean_dice"]

    assert train("measured") > 0.95
    assert not mirrored_by(tmp_path / "measured")[2]
    assert train("mirrored", "--mirror-axes", "all", "--augmentation", "light") < 0.8
    assert findings_of(tmp_path / "mirrored") == []


def numbers_in(findings):
    return [float(word.rstrip(",;")) for word in " ".join(findings).split() if "." in word]


def test_ranks_splits_pauses_and_the_device_change_no_checkup(blocks, tmp_path):
    # With so low a rate, rounding does not grow from step to step.
    options = ["--steps", 80, "--batch-size", 8, "--learning-rate", 1e-4, *SMALL]

    def train(program, name, *more, status=0):
        run(*program, "train", blocks, tmp_path / name, *options, *more, status=status)
        return tmp_path / name

    cpu = ["--device", "cpu"]
    whole = train(["voxtrain"], "whole", *cpu)
    assert len(findings_of(whole)) == 2
    train(["voxtrain"], "paused", *cpu, "--stop-after-steps", 20, status=75)
    train(["voxtrain"], "paused", *cpu, "--stop-after-steps", 1, status=75)
    assert losses_of(train(["voxtrain"], "paused", *cpu)).tolist() == losses_of(whole).tolist()
    assert findings_of(tmp_path / "paused") == findings_of(whole)

    train(["voxtrain"], "cuda", *cpu, "--stop-after-steps", 40, status=75)
    train([harness()], "cuda", "--device", "cuda", "--stop-after-steps", 1, status=75)
    for other in [
        train(ranks(3), "three", *cpu),
        train(ranks(2), "split", *cpu, "--split", 2),
        train(["voxtrain"], "cuda", *cpu),
    ]:
        np.testing.assert_allclose(losses_of(other), losses_of(whole), atol=1e-3)
        ours, theirs = (numbers_in(findings_of(folder)) for folder in (other, whole))
        np.testing.assert_allclose(ours, theirs, atol=1.1e-3)


def test_whole_patients_are_set_aside_from_the_training_cases_and_come_back(blocks, tmp_path):
    train = ["voxtrain", "train", blocks, tmp_path, "--steps", 200, *CPU]
    run(*train, "--stop-after-steps", 1, status=75)
    with h5py.File(blocks / "index.h5") as index:
        names = index["names"].asstr()[:]
    aside = set(names[course_of(tmp_path)["set_aside"]])
    assert aside
    assert aside < set(read_json("inspect", blocks)["folds"][0]["train"])
    assert {f"c{int(name[1:]) ^ 1}" for name in aside} == aside
    assert "--mirror-axes: none, was as measured" in refused(*train, "--mirror-axes", "none")
    run(*train, "--fold", 1, "--accept-changes", "--stop-after-steps", 1, status=75)
    assert course_of(tmp_path)["set_aside"] == []
    assert "cannot measure itself" in findings_of(tmp_path)[-1]


def test_cases_that_a_parent_knows_do_not_count_as_unseen(blocks, tmp_path):
    train = ["voxtrain", "train", blocks]
    run(*train, tmp_path / "parent", "--steps", 1, "--mirror-axes", "ap", *CPU)
    run(*train, tmp_path / "child", "--steps", 200, "--init-from", tmp_path / "parent", *CPU)
    (finding,) = findings_of(tmp_path / "child")
    assert "cannot measure itself" in finding
    assert mirrored_by(tmp_path / "child") == [False, True, False]


def test_no_blank_case_is_set_aside_nor_one_of_the_few_with_a_label(tmp_path):
    def make_row(case, image, _):
        mask = np.zeros(image.shape, "u1")
        mask[2:5, 2:5, 2:5] = [1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4][case] if case < 13 else 0
        return {"case": f"c{case:02}", "mask": save_scan(tmp_path / f"m{case}.nii", mask)}

    store = packed(tmp_path, 21, make_row)
    options = ["--steps", 200, "--fold", "all", "--stop-after-steps", 1, *CPU]
    run("voxtrain", "train", store, tmp_path / "run", *options, status=75)
    aside = course_of(tmp_path / "run")["set_aside"]
    assert len(aside) == 3
    assert max(aside) < 9


def test_too_few_cases_are_all_trained_on(tmp_path):
    run("voxtrain", "synth", tmp_path / "scans", "--cases", 5, "--size", 12)
    run("voxtrain", "pack", tmp_path / "scans", tmp_path / "store")
    run("voxtrain", "train", tmp_path / "store", tmp_path / "run", "--steps", 50, *CPU)
    (finding,) = findings_of(tmp_path / "run")
    assert "too few cases" in finding
    assert mirrored_by(tmp_path / "run") == [False] * 3


def test_each_fold_has_checkups_of_its_own_and_the_same_settings(blocks, tmp_path):
    options = ["--fold", "each", "--steps", 160, *CPU]
    assert "differs in" not in run(*ranks(2), "train", blocks, tmp_path, *options, with_errors=True)
    report = (tmp_path / "report.html").read_text()
    for fold in range(5):
        (finding,) = findings_of(tmp_path / f"fold-{fold}")
        assert f"fold {fold}: {finding}" in report
