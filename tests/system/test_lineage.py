"""A score says if its cases were trained on, and no file passes for what it is not."""

import json
import os
import shutil
import subprocess
import zipfile

import h5py
import numpy as np
import pytest
from conftest import ROOT, TINY, refused, run, wait_until


def train(store, folder, *options, **how):
    return run("voxtrain", "train", store, folder, *TINY, *options, with_errors=True, **how)


def fold_of(store, fold=0):
    return json.loads(run("voxtrain", "inspect", store, "--json"))["folds"][fold]


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def damage(file, dataset="parameters/head.0.weight"):
    with h5py.File(file) as opened:
        offset = opened[dataset].id.get_chunk_info(0).byte_offset + 2
    content = bytearray(file.read_bytes())
    content[offset] ^= 16
    file.write_bytes(content)


@pytest.fixture(scope="module")
def parent(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent") / "run"
    train(store, folder, "--steps", 20)
    return folder


@pytest.fixture(scope="module")
def repacked(phantoms, store, tmp_path_factory):
    """The same scans under other names, in a fold that holds out two trained cases and two not."""
    folder = tmp_path_factory.mktemp("repacked")
    first = fold_of(store)
    rows = ["case,image,mask,fold"]
    for i, name in enumerate(first["val"] + first["train"]):
        files = f"{phantoms}/imagesTr/{name}_0000.nii.gz,{phantoms}/labelsTr/{name}.nii.gz"
        rows.append(f"n{i},{files},{int(i >= 4)}")
    (folder / "m.csv").write_text("\n".join(rows))
    description = ["--dataset-json", phantoms / "dataset.json"]
    run("voxtrain", "pack", folder / "m.csv", folder / "store", *description)
    return folder


@pytest.mark.parametrize("way", ["--init-from", "--accept-changes"])
def test_trained_cases_are_left_out_of_the_score(parent, repacked, tmp_path, way):
    folder = tmp_path / "run"
    if way == "--accept-changes":
        shutil.copytree(parent, folder)
    options = [way, parent / "model.h5"] if way == "--init-from" else [way]
    said = train(repacked / "store", folder, "--steps", 22, *options)
    assert "n2, n3" in said
    assert "over 2 cases" in said
    summary = summary_of(folder)
    assert summary["trained_on"] == ["n2", "n3"]
    with h5py.File(folder / "results.h5") as results:
        assert list(results["validation/trained_on"]) == [0, 0, 1, 1]
        held_out = np.nanmean(results["validation/dice"][:2], 0).mean()
        assert held_out != pytest.approx(np.nanmean(results["validation/dice"], 0).mean())
    assert summary["mean_dice"] == pytest.approx(held_out)
    assert "trained on 2" in (folder / "report.html").read_text()
    assert "trained on 2" in run("voxtrain", "summary", folder)
    run("voxtrain", "predict", folder, repacked / "m.csv", tmp_path / "out", "--held-out")
    assert sorted(file.name for file in tmp_path.glob("out/*.gz")) == ["n0.nii.gz", "n1.nii.gz"]


def test_a_grandparent_counts_and_there_may_be_nothing_left(parent, store, tmp_path):
    train(store, tmp_path / "child", "--steps", 1, "--init-from", parent, "--fold", 1)
    assert summary_of(tmp_path / "child")["mean_dice"] is None
    train(store, tmp_path / "next", "--steps", 1, "--init-from", tmp_path / "child", "--fold", 1)
    assert summary_of(tmp_path / "next")["trained_on"] == fold_of(store, 1)["val"]


def test_an_older_parent_is_known_only_in_its_own_store(store, tmp_path):
    old = ROOT / "tests/fixtures/format-2"
    start = ["--steps", 1, "--init-from", old / "finished"]
    run("voxtrain", "train", old / "store", tmp_path / "same", *start, "--fold", 1)
    assert summary_of(tmp_path / "same")["trained_on"] == fold_of(old / "store", 1)["val"]
    run("voxtrain", "train", store, tmp_path / "other", *start)
    assert "not known" in summary_of(tmp_path / "other")["caveats"][0]


def test_evaluate_names_the_trained_cases(parent, phantoms, store, tmp_path):
    run("voxtrain", "predict", parent, phantoms / "imagesTr", tmp_path)
    scores = json.loads(run("voxtrain", "evaluate", tmp_path, phantoms / "labelsTr", "--json"))
    assert scores["trained_on"] == fold_of(store)["train"]
    assert summary_of(parent)["caveats"] == []


def test_scores_against_partial_labels_say_so(phantoms, tmp_path):
    data = shutil.copytree(phantoms, tmp_path / "data")
    description = json.loads((data / "dataset.json").read_text())
    description["labels"] = {"background": 0, "a": 1, "ignore": 2}
    (data / "dataset.json").write_text(json.dumps(description))
    run("voxtrain", "pack", data, tmp_path / "store")
    assert "partial labels" in train(tmp_path / "store", tmp_path / "run", "--steps", 1)
    words = [data / "labelsTr", data / "labelsTr", "--dataset-json", data / "dataset.json"]
    assert "partial labels" in run("voxtrain", "evaluate", *words)


def test_summary_warns_of_runs_that_differ(parent, store, tmp_path):
    train(store, tmp_path / "run", "--steps", 1, "--fold", 1)
    said = run("voxtrain", "summary", f"{parent},{tmp_path / 'run'}", with_errors=True)
    assert "differs in --steps" in said


def test_earlier_models_are_set_aside_and_none_is_lost(parent, store, tmp_path):
    folder = shutil.copytree(parent, tmp_path / "run")
    for steps in (21, 22):
        train(store, folder, "--steps", steps, "--fold", "all", "--accept-changes")
    assert not (folder / "best.h5").exists()
    assert (folder / "model.previous-2.h5").exists()
    for name in ("best", "model"):
        assert (folder / f"{name}.previous.h5").read_bytes() == (parent / f"{name}.h5").read_bytes()


@pytest.mark.parametrize("name", ["best.h5", "report.html"])
def test_a_new_run_replaces_nothing(store, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert name in train(store, tmp_path, "--steps", 1, status=1)
    assert (tmp_path / name).read_text() == "mine"


def test_fine_tuning_at_the_parents_patch_keeps_its_widths(store, tmp_path):
    patch = ["--patch-size", 32, "--steps", 1, "--fold", "all"]
    train(store, tmp_path / "a", *patch)
    run("voxtrain", "train", store, tmp_path / "b", *patch, "--init-from", tmp_path / "a")
    networks = [json.loads(run("voxtrain", "inspect", tmp_path / name, "--json")) for name in "ab"]
    assert networks[0]["settings"]["network"] == networks[1]["settings"]["network"]


def test_damage_is_copied_neither_to_a_backup_nor_from_it(store, tmp_path):
    folder, backup = tmp_path / "run", tmp_path / "backup"
    options = ["--steps", 4, "--backup-to", backup]
    train(store, folder, *options, "--stop-after-steps", 2, status=75)
    damage(backup / "checkpoint.h5")
    assert "damaged" in train(store, folder, *options)
    sound = (backup / "best.h5").read_bytes()
    damage(folder / "best.h5")
    assert "damaged" in train(store, folder, *options)
    assert (backup / "best.h5").read_bytes() == sound
    damage(backup / "best.h5")
    assert "not restored" in train(store, tmp_path / "elsewhere", *options)
    assert not (tmp_path / "elsewhere/best.h5").exists()


def test_a_damaged_mask_is_not_kept(parent, phantoms, tmp_path):
    words = ["voxtrain", "predict", parent, phantoms / "imagesTr", tmp_path, "--held-out"]
    run(*words)
    mask = next(tmp_path.glob("*.gz"))
    sound = mask.read_bytes()
    mask.write_bytes(sound[:-4])
    assert "kept 1" in run(*words)
    assert mask.read_bytes() == sound


def test_a_killed_classifier_keeps_its_rows_and_one_rank_pauses_all(phantoms, tmp_path):
    scans = sorted(phantoms.glob("imagesTr/*"))
    for name, count in (("few", 10), ("many", 100_000)):
        rows = (f"c{i:06},{scans[i % 10]},{i % 2}" for i in range(count))
        (tmp_path / f"{name}.csv").write_text("\n".join(["case,image,class", *rows]))
    run("voxtrain", "pack", tmp_path / "few.csv", tmp_path / "store")
    train(tmp_path / "store", tmp_path / "run", "--steps", 1)
    out = tmp_path / "out"

    def predict(name):
        return ["voxtrain", "predict", tmp_path / "run", tmp_path / name, out, "--threads", "1"]

    def rows_of(rank):
        journal = out / f".predictions.stamps.{rank}"
        return journal.read_text().count("\n") if journal.exists() else 0

    with subprocess.Popen(predict("many.csv")) as job:
        wait_until(lambda: rows_of(0) >= 10)
        job.kill()
    assert "kept 10" in run(*predict("few.csv"))
    scores = json.loads(run("voxtrain", "evaluate", out, tmp_path / "few.csv", "--json"))
    assert scores["trained_on"] == fold_of(tmp_path / "store")["train"]

    with subprocess.Popen(["mpirun", "-n", "2", "--oversubscribe", *predict("many.csv")]) as job:
        wait_until(lambda: rows_of(0) and rows_of(1))
        run("kill", "-TERM", run("pgrep", "--parent", job.pid).split()[-1])
        assert job.wait() == 75
    assert (out / ".predictions.stamps").read_text().count("\n") < 40_000


def test_a_pytorch_checkpoint_is_not_called_damaged(store, tmp_path):
    with zipfile.ZipFile(tmp_path / "final.pth", "w") as archive:
        archive.writestr("final/data.pkl", "")
    said = refused(
        "voxtrain", "train", store, tmp_path / "run", "--init-from", tmp_path / "final.pth"
    )
    assert "from_nnunet.py" in said
    assert "damaged" not in said


def test_an_end_time_that_is_past_does_not_pause_a_run(store, tmp_path):
    train(store, tmp_path, "--steps", 3, env=os.environ | {"SLURM_JOB_END_TIME": "1000"})
    assert summary_of(tmp_path)["steps"] == 3
