"""What no default may do: leak a patient, flatter a score, or forget how a model saw its data."""

import csv
import json
import shutil
import subprocess

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
from conftest import (
    FP32,
    SHORT,
    TINY,
    fold_by_case,
    ranks,
    read_json,
    refused,
    run,
    save_scan,
    wait_until,
    write_manifest,
)
from contour_files import box, write_rtstruct, write_scan
from PIL import Image


def rows_of(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def plan_of(run_folder):
    return read_json("inspect", run_folder / "model.h5")["plan"]


@pytest.fixture(scope="module")
def model(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model") / "run"
    run("voxtrain", "train", store, folder, *SHORT)
    return folder


def test_columns_of_patients_and_of_a_split_are_heeded(phantoms, tmp_path):
    def pack(name, how=run, **columns):
        manifest = write_manifest(tmp_path / "m.csv", phantoms, range(10), **columns)
        return how("voxtrain", "pack", manifest, tmp_path / name, "--strict")

    patients = {"Subject ID": "aabbccddee"}
    pack("pairs", **patients)
    folds = fold_by_case(tmp_path / "pairs")
    assert all(folds[f"c{i}"] == folds[f"c{i + 1}"] for i in range(0, 10, 2))
    pack("split", split=["Train"] * 6 + ["val", "validation", "TEST", "test"], **patients)
    (fold,) = read_json("inspect", tmp_path / "split")["folds"]
    assert (len(fold["train"]), fold["val"]) == (6, ["c6", "c7"])
    assert "c8: share a group" in pack("no", refused, split=["train"] * 9 + ["test"], **patients)
    assert "--allow unused-column" in pack("no", refused, split=["train"] * 9 + ["later"])
    assert "mask_2 is not read" in pack("no", refused, mask_2="x" * 10)
    assert "in several groups" in pack("no", refused, group="ab" * 5, **patients)


def write_export(folder, seeds, name="Zzyzx"):
    for seed in seeds:
        own = folder / f"{name}-{seed}"
        write_scan(own, seed)
        write_rtstruct(own / "rs", f"1.8.{seed}", GTVp=[box((1, 4), (1, 4), 3)])
        for file in own.iterdir():
            tags = pydicom.dcmread(file)
            tags.update({"PatientID": f"{name}{seed}", "FrameOfReferenceUID": f"1.8.{seed}"})
            tags.update({"PatientName": name, "PixelSpacing": [2, 0.5]})
            tags.save_as(file)
    return folder


def pack_export(export, store, *options, how=run):
    manifest = export.with_suffix(".csv")
    run("voxtrain", "inspect", export, "--output", manifest, "--overwrite")
    return how("voxtrain", "pack", manifest, store, *options, with_errors=True)


def test_exports_follow_one_another_and_leave_no_name(tmp_path):
    labels = {"labels": {"background": 0, "tumour": 1}, "structures": {"tumour": ["GTV*"]}}
    (tmp_path / "d.json").write_text(json.dumps(labels | {"channel_names": {"0": "CT"}}))
    store, first = tmp_path / "store", write_export(tmp_path / "first", range(5))
    for seed, depth in ((0, 6), (1, 9)):
        for file in (first / f"Zzyzx-{seed}").iterdir():
            if pydicom.dcmread(file).get("ImagePositionPatient", [0] * 3)[2] == depth:
                file.write_bytes(file.read_bytes()[:-9]) if seed else file.unlink()
    described = ["--dataset-json", tmp_path / "d.json"]
    assert "--allow missing-slices" in pack_export(first, store, *described, how=refused)
    pack_export(first, store, *described, "--allow", "missing-slices", "--skip-bad")
    said = pack_export(write_export(tmp_path / "second", range(3, 7)), store, "--add")
    assert "added 2 cases" in said
    assert "corrected" not in said
    assert "missing-slices" in [doubt["kind"] for doubt in read_json("inspect", store)["doubts"]]
    run("voxtrain", "train", store, tmp_path / "run", *TINY, "--steps", 2)
    for file in [*store.iterdir(), *(tmp_path / "run").glob("*.*")]:
        assert b"Zzyzx" not in file.read_bytes(), file


@pytest.mark.parametrize("files_a_folder", [10, 1000])
def test_an_export_in_any_layout_is_packed_and_predicted(tmp_path, files_a_folder):
    files = sorted(write_export(tmp_path / "tree", range(4)).glob("*/*"))
    for number, file in enumerate(files):
        folder = tmp_path / f"export/{number // files_a_folder}"
        folder.mkdir(parents=True, exist_ok=True)
        file.rename(folder / f"IM{number:04}")
    pack_export(tmp_path / "export", tmp_path / "store")
    with h5py.File(tmp_path / "store/index.h5") as index:
        assert index["rows"]["original_extent"][:, 0].tolist() == [6] * 4
        names = list(index["names"].asstr())
    run("voxtrain", "train", tmp_path / "store", tmp_path / "run", *TINY, "--steps", 2)
    run(*ranks(2), "predict", tmp_path / "run", tmp_path / "export", tmp_path / "out")
    written = {file.name[:-7] for file in (tmp_path / "out").glob("*.gz")}
    assert len(written) == len(names)
    # A folder that holds one whole series, and no other, gives it its name.
    assert written - set(names) == ({"2"} if files_a_folder == 10 else set())
    for file in sorted((tmp_path / "export").glob("*/*"))[:6]:
        file.write_bytes(file.read_bytes()[:300])
    said = refused("voxtrain", "predict", "run", "export", "again", "--strict", cwd=tmp_path)
    assert "IM0000" in said


def test_contours_follow_their_scans_identity_and_are_no_truth(tmp_path):
    pack_export(write_export(tmp_path / "old", range(3)), tmp_path / "store")
    run("voxtrain", "train", tmp_path / "store", tmp_path / "run", *TINY, "--steps", 2)
    for name in ("Zzyzx", "anon"):
        (scan,) = write_export(tmp_path / name, [5], name).iterdir()
        (scan / "rs").unlink()
        scan = scan.rename(scan.with_name("p"))
        run(
            "voxtrain",
            "predict",
            tmp_path / "run",
            scan,
            tmp_path / "out",
            "--format",
            "seg,rtstruct",
        )
        assert [pydicom.dcmread(file).PatientName for file in tmp_path.glob("out/*.dcm")] == [
            name
        ] * 2
    shutil.copy(tmp_path / "out/p.rtstruct.dcm", scan)
    run("voxtrain", "inspect", scan.parent, "--output", tmp_path / "again.csv")
    assert [row["mask"] for row in rows_of(tmp_path / "again.csv")] == [""]


def test_a_prediction_is_a_label_only_once_it_is_corrected(phantoms, model, tmp_path):
    run("voxtrain", "predict", model, phantoms / "imagesTr", tmp_path / "out")
    masks = sorted(tmp_path.glob("out/*.gz"))
    pack = [
        "voxtrain",
        "pack",
        write_manifest(tmp_path / "m.csv", phantoms, [0], mask=masks),
        tmp_path / "s",
    ]
    assert "--allow own-prediction" in refused(*pack)
    mask = nibabel.load(masks[0])
    values = np.asarray(mask.dataobj).copy()
    values[0, 0, 0] = 2 if values[0, 0, 0] == 1 else 1
    nibabel.save(nibabel.Nifti1Image(values, mask.affine, mask.header), masks[0])
    run(*pack)


def test_predict_reads_as_pack_did(tmp_path):
    square = np.pad(np.ones((10, 8), "u1"), ((6, 16), (4, 20)))
    for i in range(5):
        noise = np.random.default_rng(i).integers(0, 40, square.shape, "u1")
        Image.fromarray(noise + 120 * square).save(tmp_path / f"{i}.png")
    Image.fromarray(square).save(tmp_path / "mask.png")
    (tmp_path / "m.csv").write_text(
        "image,mask\n" + "".join(f"{i}.png,mask.png\n" for i in range(5))
    )
    spacing = ["--source-spacing", "1x0.4x0.4"]
    run("voxtrain", "pack", "m.csv", "store", *spacing, cwd=tmp_path)
    run("voxtrain", "train", "store", "run", *TINY, "--steps", 2, cwd=tmp_path)
    run("voxtrain", "predict", "run", "m.csv", "out", *spacing, cwd=tmp_path)
    assert "kept 5" in run("voxtrain", "predict", "run", "m.csv", "out", "--strict", cwd=tmp_path)
    assert "no new" in run(
        "voxtrain", "pack", "m.csv", "store", "--add", cwd=tmp_path, with_errors=True
    )


def test_held_out_cases_are_known_by_their_voxels(phantoms, store, model, tmp_path):
    held_out = [int(name[-1]) for name, fold in fold_by_case(store).items() if fold == 0]
    predict = ["voxtrain", "predict", model, tmp_path / "m.csv", tmp_path / "out", "--held-out"]
    write_manifest(tmp_path / "m.csv", phantoms, range(10))
    run(*predict)
    assert sorted(file.name for file in tmp_path.glob("out/*.gz")) == [
        f"c{i}.nii.gz" for i in held_out
    ]
    trained = min({*range(10)} - {*held_out})
    write_manifest(tmp_path / "m.csv", phantoms, [trained], case=[f"phantom_{held_out[0]:06}"] * 10)
    assert "was trained on this scan" in refused(*predict, "--overwrite")


def test_a_reviewers_column_and_earlier_rows_stay(phantoms, model, tmp_path):
    def predict(rows, *options):
        manifest = write_manifest(tmp_path / "m.csv", phantoms, rows)
        run("voxtrain", "predict", model, manifest, tmp_path / "out", *options)

    predict([0, 1], "--uncertainty")
    header, *lines = (tmp_path / "out/cases.csv").read_text().splitlines()
    notes = [header + ",Review", *(f'{line},"redo, {line[:2]}"' for line in lines)]
    (tmp_path / "out/cases.csv").write_text("\n".join(notes))
    predict([1, 2], "--uncertainty")
    reviews = {row["case"]: row["Review"] for row in rows_of(tmp_path / "out/cases.csv")}
    assert reviews == {"c0": "redo, c0", "c1": "redo, c1", "c2": ""}
    predict([0], "--overwrite", "--mirror-axes", "lr")
    rows = {row["case"]: row for row in rows_of(tmp_path / "out/cases.csv")}
    assert (rows["c0"]["confidence"], rows["c0"]["Review"]) == ("", "redo, c0")
    assert float(rows["c1"]["confidence"]) >= 0


def test_a_folder_of_folds_is_a_run(phantoms, store, model, tmp_path):
    folder, scans = tmp_path / "cv", phantoms / "imagesTr"
    each = ["voxtrain", "train", store, folder, "--fold", "each", "--no-pictures", *FP32]
    run(*each, *TINY, "--steps", 3, "--init-from", model, "--stop-after-steps", 2, status=75)
    assert "--steps: 4, was 3" in refused(*ranks(2), *each[1:], "--steps", 4)
    (folder / "fold-3").touch()
    refused(*each)
    (folder / "fold-3").unlink()
    assert read_json("inspect", folder)["missing"] == [3, 4]
    assert "was started from" in refused(*each, "--init-from", folder / "fold-0")
    for words in (["summary", folder], ["predict", folder, scans, tmp_path / "out"]):
        assert "fold 3, 4 are unfinished" in refused("voxtrain", *words)
    assert len(read_json("summary", folder, "--allow", "missing-folds")["runs"]) == 3

    run(*each)
    first, *others = (
        one["settings"] | {"fold": 0} for one in read_json("inspect", folder)["runs"].values()
    )
    assert (first["init_from"], others) == (str(model), [first] * 4)
    refused(*each, "--steps", 4)
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["raw_mean_dice"] == summary["mean_dice"]
    with h5py.File(folder / "fold-4/results.h5") as results:
        assert "pictures" not in results["validation"]
    run("voxtrain", "export", f"{folder},{model}", tmp_path / "all.onnx", "--best")
    tune = ["--init-from", folder, "--fold", 2, "--steps", 1, *TINY]
    assert "cv/fold-2" in run(
        "voxtrain", "train", store, tmp_path / "child", *tune, with_errors=True
    )


def write_blobs(folder, count, second_in=()):
    for i in range(count):
        mask = np.zeros((16, 16, 16), "u1")
        mask[2:7, 2:7, 2 + i % 4 : 7 + i % 4] = 1
        mask[11:14, 11:14, 11:14] = i in second_in
        save_scan(folder / f"labelsTr/{i:02}.nii", mask)
        noise = np.random.default_rng(i).normal(size=mask.shape)
        save_scan(folder / f"imagesTr/{i:02}.nii", (noise + 9 * mask).astype("f4"))
    return write_manifest(
        folder / "m.csv", folder, range(count), fold=[0, 1, 1, *[""] * (count - 3)]
    )


def test_specks_follow_from_the_training_masks_alone(tmp_path):
    run("voxtrain", "pack", write_blobs(tmp_path, 22, second_in=[0]), tmp_path / "store")
    for fold, steps in ((0, 150), (1, 1)):
        run(
            "voxtrain",
            "train",
            tmp_path / "store",
            tmp_path / f"{fold}",
            "--fold",
            fold,
            "--steps",
            steps,
            *TINY,
        )
    assert "keep_largest" not in plan_of(tmp_path / "1")
    assert plan_of(tmp_path / "0")["speck_ml"] == {"1": pytest.approx(0.0625)}
    summary = json.loads((tmp_path / "0/summary.json").read_text())
    assert summary["mean_dice"] < summary["raw_mean_dice"]

    scan = np.asarray(nibabel.load(tmp_path / "imagesTr/00.nii").dataobj).T
    two = save_scan(tmp_path / "two.nii", np.concatenate([scan, scan], 2))
    said = run("voxtrain", "predict", tmp_path / "0", two, tmp_path / "out", with_errors=True)
    assert "two: dropped" in said
    mask = nibabel.load(tmp_path / "out/two.nii.gz").get_fdata().T
    assert (mask[4, 4, [4, 20]].tolist(), mask[10:].sum()) == ([1, 1], 0)


@pytest.mark.parametrize("column", ["class", "finding_rare"])
def test_probabilities_are_for_the_datas_prevalence(tmp_path, column):
    """The scans are all one picture, so the prevalence is all that can be learnt."""
    for i in range(44):
        Image.fromarray(np.eye(16, dtype="u1")).save(tmp_path / f"{i}.png")
    lines = "".join(f"{i}.png,{int(i < 4)}\n" for i in range(40))
    (tmp_path / "m.csv").write_text(f"image,{column}\n{lines}")
    run("voxtrain", "pack", "m.csv", "store", cwd=tmp_path)
    train = [
        "voxtrain",
        "train",
        "store",
        "--fold",
        "all",
        "--channels",
        "4,8",
        "--threads",
        1,
        *FP32,
    ]
    run(*train, "run", "--steps", 300, cwd=tmp_path)
    run(*train, "child", "--init-from", "run", "--steps", 1, "--learning-rate", 1e-9, cwd=tmp_path)
    for name in ("run", "child"):
        run(
            "voxtrain",
            "predict",
            name,
            "0.png",
            f"{name}.out",
            "--uncertainty",
            *FP32,
            cwd=tmp_path,
        )
        (row,) = rows_of(tmp_path / f"{name}.out/predictions.csv")
        probability = float(row.get("p_1") or row["p_rare"])
        assert probability == pytest.approx(0.1, abs=0.03)
        (said,) = rows_of(tmp_path / f"{name}.out/cases.csv")
        assert float(said["confidence"]) == pytest.approx(
            probability if row[column] == "1" else 1 - probability
        )


def test_a_findings_threshold_allows_for_the_focal_loss(tmp_path):
    """The scans are all alike, so each has the prevalence, and must lie at the threshold."""
    Image.fromarray(np.eye(16, dtype="u1")).save(tmp_path / "0.png")
    lines = "".join(f"c{i},0.png,{int(i < 4)}\n" for i in range(40))
    (tmp_path / "m.csv").write_text(f"case,image,finding_rare\n{lines}")
    run("voxtrain", "pack", "m.csv", "store", cwd=tmp_path)
    options = ["--fold", "all", "--channels", "4,8", "--threads", 1, "--loss", "focal", *FP32]
    run("voxtrain", "train", "store", "run", "--steps", 300, *options, cwd=tmp_path)
    run("voxtrain", "predict", "run", "0.png", "out", *FP32, cwd=tmp_path)
    (row,) = rows_of(tmp_path / "out/predictions.csv")
    (threshold,) = plan_of(tmp_path / "run")["thresholds"]
    assert float(row["p_rare"]) == pytest.approx(threshold, rel=0.15)


def test_plan_from_needs_the_models_channels(phantoms, model, tmp_path):
    words = ["voxtrain", "pack", phantoms, tmp_path / "store", "--plan-from", model]
    assert "its channel 0 is SUV" in refused(*words, "--channel-names", "SUV")


def test_two_jobs_do_not_write_one_backup(store, tmp_path):
    def train(name, *options):
        backup = ["--backup-to", tmp_path / "backup"]
        return ["voxtrain", "train", store, tmp_path / name, *TINY, *backup, *options]

    words = map(str, train("first", "--steps", 10**6))
    with subprocess.Popen(list(words), stderr=subprocess.PIPE, text=True) as first:
        wait_until((tmp_path / "backup/results.h5").exists)
        run(*train("second", "--steps", 2))
        first.terminate()
        assert "another job has since taken it" in first.communicate(timeout=60)[1]
    for name in ("checkpoint.h5", "model.h5"):
        assert (tmp_path / "backup" / name).read_bytes() == (
            tmp_path / "second" / name
        ).read_bytes()


def test_fine_tuning_begins_where_the_parent_ended(tmp_path):
    def pack(name, rows, *options):
        manifest = write_manifest(tmp_path / "m.csv", tmp_path, rows)
        run("voxtrain", "pack", manifest, tmp_path / name, "--channel-names", "CT", *options)

    def tune(store, *options, how=run):
        child = tmp_path / f"{store}-child"
        still = ["--init-from", tmp_path / "parent", "--steps", 1, "--learning-rate", 1e-9, *FP32]
        return how("voxtrain", "train", tmp_path / store, child, *still, *options), child

    write_blobs(tmp_path, 10)
    pack("first", range(5), "--spacing", "2x2x2")
    run("voxtrain", "train", tmp_path / "first", tmp_path / "parent", *SHORT, "--patch-size", 8)
    parent = plan_of(tmp_path / "parent")
    pack("finer", range(5, 10))
    pack("planned", range(5, 10), "--plan-from", tmp_path / "parent")
    assert read_json("inspect", tmp_path / "finer")["plan"]["channels"] != parent["channels"]
    for store in ("finer", "planned"):
        child = plan_of(tune(store)[1])
        assert all(child[key] == parent[key] for key in ("spacing", "channels", "network"))
    pack("coarser", range(5, 10), "--spacing", "3x3x3")
    assert "--plan-from" in tune("coarser", how=refused)[0]
    tune("coarser", "--allow", "other-plan")
