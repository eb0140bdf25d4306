"""Our scores beside MONAI's and scikit-learn's, and what a run does with them."""

import csv
import io
import json

import h5py
import nibabel
import numpy as np
import pytest
from conftest import ROOT, TINY, refused, run, save_scan
from sklearn import metrics

LEARNS = [*TINY, "--channels", "8,16", "--learning-rate", 0.01]


def held_out_dice(trained, dataset, masks, *options, evaluating=()):
    """What `evaluate` makes of the masks that `predict` writes for a run's validation cases."""
    scans, references = dataset / "imagesTr", dataset / "labelsTr"
    run("voxtrain", "predict", trained, scans, masks, "--held-out", "--precision", "fp32", *options)
    scores = run("voxtrain", "evaluate", masks, references, "--skip-missing", "--json", *evaluating)
    return json.loads(scores)["mean_dice"]


def test_surface_scores_agree_with_monai(tmp_path):
    with h5py.File(ROOT / "tests/fixtures/peers.h5") as file:
        monai = {name: values[:] for name, values in file["monai"].items()} | dict(
            file["monai"].attrs
        )
    for part in ("predicted", "reference"):
        for case, mask in enumerate(monai[part]):
            save_scan(tmp_path / part / f"{case}.nii.gz", mask, monai["spacing"])
    evaluate = [
        "mpirun",
        "-n",
        2,
        "voxtrain",
        "evaluate",
        tmp_path / "predicted",
        tmp_path / "reference",
    ]
    table = run(*evaluate, "--surface-tolerance", monai["tolerance"], "--output", tmp_path, "--csv")
    with h5py.File(tmp_path / "scores.h5") as file:
        ours = {
            name: file["validation"][name][:]
            for name in ("hd95", "surface_dice", "label_hd95_interval")
        }
        assert file["validation/hd95"].attrs["units"] == b"mm"
    # Where one mask is empty, MONAI has an infinite distance or none, and we have none.
    np.testing.assert_allclose(
        ours["hd95"], np.where(np.isinf(monai["hd95"]), np.nan, monai["hd95"]), rtol=1e-5
    )
    np.testing.assert_allclose(ours["surface_dice"], monai["surface_dice"], rtol=1e-6)
    in_csv = [float(row["hd95_mm"] or "nan") for row in csv.DictReader(io.StringIO(table))]
    np.testing.assert_allclose(in_csv, ours["hd95"].ravel())
    label = json.loads((tmp_path / "scores.json").read_text())["labels"]["2"]
    assert (label["missed"], label["false_positives"], label["absent"]) == (1, 1, 2)
    assert label["hd95_interval"] == list(ours["label_hd95_interval"][1])
    assert "exists" in refused(*evaluate, "--output", tmp_path)


def assert_agrees_with_sklearn(scores, rows, truth):
    classes = list(scores["classes"])
    answers, true = [row["class"] for row in rows], [truth[row["case"]] for row in rows]
    probabilities = np.array([[float(row[f"p_{name}"]) for name in classes] for row in rows])
    if len(classes) == 2:
        auc = metrics.roc_auc_score(true, probabilities[:, 1])
        recall = metrics.recall_score(true, answers, pos_label=classes[1])
        assert scores["specificity"] == pytest.approx(
            metrics.recall_score(true, answers, pos_label=classes[0])
        )
    else:
        auc = metrics.roc_auc_score(true, probabilities, multi_class="ovr")
        recall = metrics.recall_score(true, answers, average="macro")
    assert (scores["auc"], scores["sensitivity"]) == pytest.approx((auc, recall))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(true, answers))
    assert scores["confusion"] == metrics.confusion_matrix(true, answers).tolist()
    assert scores["auc_interval"][0] <= auc <= scores["auc_interval"][1]


@pytest.mark.parametrize("classes", [["No", "Yes"], ["a", "b", "c"]])
def test_class_scores_agree_with_sklearn_also_with_ties(tmp_path, classes):
    random = np.random.default_rng(0)
    truth, rows = {}, []
    for case in range(60):
        label = random.choice(len(classes))
        shares = random.multinomial(7, 0.7 / len(classes) + 0.3 * np.eye(len(classes))[label]) / 7
        truth[f"{case:03}"] = classes[label]
        rows.append(
            {"case": f"{case:03}", "class": classes[shares.argmax()]}
            | {f"p_{name}": share for name, share in zip(classes, shares, strict=True)}
        )
    with (tmp_path / "predictions.csv").open("w") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    (tmp_path / "truth.csv").write_text(
        "case,class\n" + "".join(f"{case},{name}\n" for case, name in truth.items())
    )
    scores = json.loads(run("voxtrain", "evaluate", tmp_path, tmp_path / "truth.csv", "--json"))
    assert_agrees_with_sklearn(scores, rows, truth)


def test_a_classifier_tells_real_blocks_apart_in_unseen_groups(real_scans, tmp_path):
    manifest = real_scans / "head-or-body/manifest.csv"
    two = ["mpirun", "-n", 2, "voxtrain"]
    run(*two, "pack", manifest, tmp_path / "store")
    run(*two, "train", tmp_path / "store", tmp_path / "run", "--steps", 100, "--precision", "fp32")
    run(*two, "predict", tmp_path / "run", manifest, tmp_path, "--held-out", "--precision", "fp32")
    again = run(
        *two, "predict", tmp_path / "run", manifest, tmp_path, "--held-out", "--precision", "fp32"
    )
    assert "predicted 0 cases" in again
    listed = {row["case"]: row for row in csv.DictReader(manifest.open())}
    rows = list(csv.DictReader((tmp_path / "predictions.csv").open()))
    held_out = {row["case"] for row in rows}
    assert not {listed[case]["group"] for case in held_out} & {
        listed[case]["group"] for case in listed.keys() - held_out
    }
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["auc"] >= 0.99
    assert_agrees_with_sklearn(summary, rows, {case: row["class"] for case, row in listed.items()})


def test_folds_are_pooled_and_predict_as_an_ensemble(phantoms, store, tmp_path):
    for fold in (0, 1):
        run(
            "voxtrain",
            "train",
            store,
            tmp_path / f"runs/{fold}",
            *LEARNS,
            "--steps",
            30,
            "--fold",
            fold,
        )
    summaries = [
        json.loads((tmp_path / f"runs/{fold}/summary.json").read_text()) for fold in (0, 1)
    ]
    pooled = json.loads(run("voxtrain", "summary", tmp_path / "runs", "--json"))
    assert pooled["cases"] == summaries[0]["cases"] | summaries[1]["cases"]
    assert pooled["mean_dice"] == pytest.approx(np.mean([each["mean_dice"] for each in summaries]))
    assert "one run for each fold" in refused("voxtrain", "summary", "runs/0,runs/0", cwd=tmp_path)

    def probabilities(runs):
        output = tmp_path / runs.replace("/", "")
        run(
            "voxtrain",
            "predict",
            runs,
            phantoms / "imagesTr",
            output,
            "--probabilities",
            cwd=tmp_path,
        )
        return nibabel.load(output / "probabilities/phantom_000003.nii.gz").get_fdata()

    np.testing.assert_allclose(
        probabilities("runs/0,runs/1"),
        (probabilities("runs/0") + probabilities("runs/1")) / 2,
        atol=1e-6,
    )


def test_validating_at_intervals_keeps_the_best_and_changes_no_step(phantoms, store, tmp_path):
    train = ["mpirun", "-n", 2, "voxtrain", "train", store]
    options = [*LEARNS, "--steps", 40, "--learning-rate", 0.3, "--all-components"]
    run(*train, tmp_path / "never", *options, "--validate-every", "never")
    run(
        *train,
        tmp_path / "run",
        *options,
        "--validate-every",
        4,
        "--stop-after-steps",
        18,
        status=75,
    )
    run("voxtrain", "report", tmp_path / "run")
    assert "So far" in (tmp_path / "run/report.html").read_text()
    run(*train, tmp_path / "run", *options, "--validate-every", 4)
    with (
        h5py.File(tmp_path / "run/results.h5") as ours,
        h5py.File(tmp_path / "never/results.h5") as plain,
    ):
        np.testing.assert_array_equal(ours["train/loss"], plain["train/loss"])
        assert list(ours["validation/curve/step"]) == list(range(4, 41, 4))
        best = ours["validation/curve/score"][:].max()
    dice = held_out_dice(tmp_path / "run", phantoms, tmp_path / "masks", "--best")
    assert dice == pytest.approx(best, abs=1e-3)


def test_by_default_validation_waits_until_it_costs_little(store, tmp_path):
    run("voxtrain", "train", store, tmp_path, *TINY, "--steps", 150)
    with h5py.File(tmp_path / "results.h5") as results:
        assert list(results["validation/curve/step"]) == [60, 120, 150]


def blocks_dataset(folder, paint, labels, **more):
    """Ten noisy scans; `paint(image, mask)` draws each."""
    random = np.random.default_rng(0)
    for case in range(10):
        image, mask = (
            random.normal(0, 0.05, (16, 16, 16)).astype("f4"),
            np.zeros((16, 16, 16), "u1"),
        )
        paint(image, mask, case)
        save_scan(folder / f"imagesTr/{case}_0000.nii", image)
        save_scan(folder / f"labelsTr/{case}.nii", mask)
    (folder / "dataset.json").write_text(
        json.dumps({"channel_names": {"0": "noNorm"}, "labels": labels, **more})
    )
    run("voxtrain", "pack", folder, folder / "store")


def test_what_would_gain_on_the_held_out_cases_is_not_fitted_to_them(tmp_path):
    splits = [{"train": list("012345"), "val": list("6789")}]
    (tmp_path / "splits_final.json").write_text(json.dumps(splits))

    def paint(image, mask, case):
        mask[1:7, 1:7, 1:7], mask[10:15, 1:6, 1:6], mask[10:14, 10:14, 1:5] = 1, 2, 2
        image += np.choose(mask, (0, 1, -1))
        image[2:6, 10:14, 10:14] += case >= 6  # a decoy that training has never met

    blocks_dataset(tmp_path, paint, {"one": 1, "pair": 2})
    run("voxtrain", "train", tmp_path / "store", tmp_path / "run", *LEARNS, "--steps", 80)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["keep_largest"] == []
    for key, options in (("mean_dice", []), ("raw_mean_dice", ["--all-components"])):
        dice = held_out_dice(tmp_path / "run", tmp_path, tmp_path / key, *options)
        assert dice == pytest.approx(summary[key], abs=1e-4)
    assert summary["mean_dice"] == summary["raw_mean_dice"] < 0.95


def test_regions_are_learnt_from_masks_that_are_partly_ignored(tmp_path):
    def paint(image, mask, case):
        mask[3:13, 3:13, 3:13], mask[5:10, 5:10, 4 + case % 3 : 10] = 1, 2
        image += mask
        mask[:, case : case + 6] = 3

    labels = {"background": 0, "whole": [1, 2], "core": 2, "ignore": 3}
    blocks_dataset(tmp_path, paint, labels, regions_class_order=[1, 2])
    run(
        "voxtrain",
        "train",
        tmp_path / "store",
        tmp_path / "run",
        *LEARNS,
        "--steps",
        80,
        "--model",
        "resunet",
    )
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert list(summary["labels"]) == ["1,2", "2"]
    assert summary["mean_dice"] > 0.9
    regions = ["--dataset-json", tmp_path / "dataset.json"]
    dice = held_out_dice(tmp_path / "run", tmp_path, tmp_path / "masks", evaluating=regions)
    assert dice == pytest.approx(summary["mean_dice"], abs=1e-3)


def test_mirroring_never_swaps_left_and_right(tmp_path):
    def paint(image, mask, _):
        mask[5:11, 5:11, 1:6], mask[5:11, 5:11, 10:15] = 1, 2
        image += mask > 0
        image[:, :, 7:9] -= 1  # the midline, which alone tells the two apart

    blocks_dataset(tmp_path, paint, {"left": 1, "right": 2})
    log = run(
        "voxtrain",
        "train",
        tmp_path / "store",
        tmp_path / "run",
        *LEARNS,
        "--steps",
        150,
        "--recipe",
        "nnunet",
        with_errors=True,
    )
    assert "mirroring si,ap\n" in log
    run(
        "voxtrain",
        "predict",
        tmp_path / "run",
        tmp_path / "imagesTr",
        tmp_path / "masks",
        "--mirror",
    )
    assert (
        json.loads(
            run("voxtrain", "evaluate", tmp_path / "masks", tmp_path / "labelsTr", "--json")
        )["mean_dice"]
        > 0.8
    )
