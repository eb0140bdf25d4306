"""Findings, numbers, groups, full masks and pre-training, checked against scikit-learn."""

import csv
import json
import os
import shutil

import h5py
import nibabel
import numpy as np
import onnxruntime
import pytest
from conftest import TINY, harness, legible, losses_of, refused, run
from sklearn import metrics

CASES = 120
SMALL = ["--channels", "8,16", "--precision", "fp32", "--threads", 1]


def write_manifest(path, columns, delimiter=","):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def read_table(path):
    with path.open() as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def read_json(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def bars(tmp_path_factory):
    """Pictures with a bar across, a rarer bar down, and a square of some size; in pairs."""
    folder = tmp_path_factory.mktemp("bars")
    random = np.random.default_rng(0)
    across, down = random.random(CASES) < 0.5, np.arange(CASES) % 7 == 0
    side = random.integers(2, 9, CASES)
    images = random.normal(10, 0.1, (CASES, 16, 16))
    for image, has_across, has_down, length in zip(images, across, down, side, strict=True):
        image[1:3] += 2 * has_across
        image[:, 1:3] += 2 * has_down
        image[6 : 6 + length, 6 : 6 + length] -= 2
    np.save(folder / "images.npy", images)
    common = {
        "case": [f"c{i:03}" for i in range(CASES)],
        "image": [f"images.npy[{i}]" for i in range(CASES)],
        "group": [f"MRN-{i // 2}" for i in range(CASES)],
    }

    def with_gaps(values):
        return ["" if i % 11 == 5 else value for i, value in enumerate(values)]

    findings = {"finding_Across": with_gaps(across.astype(int)), "finding_Down": down.astype(int)}
    values = {"value_area": with_gaps(1000 + 10 * side**2), "value_side": side / 10}
    for name, columns in (("findings", findings), ("values", values)):
        run(
            "voxtrain",
            "pack",
            write_manifest(folder / f"{name}.csv", common | columns),
            folder / name,
        )
        run("voxtrain", "train", folder / name, folder / f"{name}-run", "--steps", 500, *SMALL)
    return folder


def held_out(bars, task, folder):
    """What `predict` and `evaluate` make of the validation cases, and the manifest's rows."""
    manifest = bars / f"{task}.csv"
    run("voxtrain", "predict", bars / f"{task}-run", manifest, folder, "--held-out", *SMALL[2:])
    scores = json.loads(run("voxtrain", "evaluate", folder, manifest, "--skip-missing", "--json"))
    return read_table(folder / "predictions.csv"), read_table(manifest), scores


def pairs(predicted, references, column, reference_column):
    known = [case for case in predicted if references[case][reference_column]]
    return np.array(
        [(references[c][reference_column], predicted[c][column]) for c in known], float
    ).T


def test_findings_are_learnt_and_scored(bars, tmp_path):
    predicted, references, evaluated = held_out(bars, "findings", tmp_path)
    summary = read_json(bars / "findings-run/summary.json")
    assert summary["auc"] > 0.95
    for name in ("Across", "Down"):
        truth, probability = pairs(predicted, references, f"p_{name}", f"finding_{name}")
        _, found = pairs(predicted, references, f"finding_{name}", f"finding_{name}")
        assert (found == (probability >= summary["findings"][name]["threshold"])).all()
        for scores in (summary["findings"][name], evaluated["findings"][name]):
            assert (scores["cases"], scores["positives"]) == (len(truth), truth.sum())
            assert scores["auc"] == pytest.approx(metrics.roc_auc_score(truth, probability))
            assert scores["sensitivity"] == pytest.approx(metrics.recall_score(truth, found))
    assert "Threshold" in (bars / "findings-run/report.html").read_text()


def test_numbers_are_learnt_in_their_own_units(bars, tmp_path):
    predicted, references, evaluated = held_out(bars, "values", tmp_path)
    summary = read_json(bars / "values-run/summary.json")
    for name in ("area", "side"):
        truth, guess = pairs(predicted, references, f"value_{name}", f"value_{name}")
        for scores in (summary["values"][name], evaluated["values"][name]):
            assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(truth, guess), 1e-4)
            assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((truth - guess) ** 2)), 1e-4)
            assert scores["r2"] == pytest.approx(metrics.r2_score(truth, guess), 1e-4)
            assert scores["r2"] > 0.8
    with h5py.File(bars / "values-run/results.h5") as results:
        curve = results["validation/curve"]
        assert summary["best_step"] == curve["step"][np.argmin(curve["score"])]
    assert "Predicted area" in (bars / "values-run/report.html").read_text()


@pytest.mark.parametrize("task", ["findings", "values"])
def test_onnx_gives_what_predict_does(bars, tmp_path, task):
    predicted, _, _ = held_out(bars, task, tmp_path / "out")
    run("voxtrain", "export", bars / f"{task}-run", tmp_path / "model.onnx")
    case, row = next(iter(predicted.items()))
    image = np.load(bars / "images.npy")[int(case[1:])]
    image = ((image - image.mean()) / image.std()).astype(np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    outputs = session.run(None, {"image": image[None, None, None]})[0][0]
    if session.get_modelmeta().custom_metadata_map["activation"] == "sigmoid":
        outputs = 1 / (1 + np.exp(-outputs))
    np.testing.assert_allclose(outputs, np.array(list(row.values())[1:3], float), 1e-3, 1e-3)


def test_scores_with_ties_gaps_and_groups(tmp_path):
    random = np.random.default_rng(2)
    truth = random.random(40) < 0.3
    probability = (0.3 * truth + 0.7 * random.random(40)).round(1)
    cases = [f"c{i}" for i in range(40)]
    table = write_manifest(tmp_path / "p.csv", {"case": cases, "p_a": probability})

    def scores(**more):
        columns = {"case": cases, "finding_a": truth.astype(int)} | more
        references = write_manifest(tmp_path / "r.csv", columns)
        return json.loads(run("voxtrain", "evaluate", table, references, "--json"))

    alone = scores()
    assert "by_group" not in alone
    assert alone["auc"] == pytest.approx(metrics.roc_auc_score(truth, probability))
    precision = metrics.average_precision_score(truth, probability)
    assert alone["average_precision"] == pytest.approx(precision)
    grouped = scores(group=np.arange(40) // 2)["by_group"]
    by_pair = (values.reshape(20, 2).max(1) for values in (truth, probability))
    assert (grouped["groups"], grouped["auc"]) == (
        20,
        pytest.approx(metrics.roc_auc_score(*by_pair)),
    )


def test_intervals_resample_groups_whole(tmp_path):
    def interval(copies, **more):
        errors = np.repeat(np.arange(10), copies)
        cases = [f"c{i}" for i in range(len(errors))]
        table = write_manifest(tmp_path / "p.csv", {"case": cases, "value": errors})
        columns = {"case": cases, "value": 0 * errors} | more
        references = write_manifest(tmp_path / "r.csv", columns)
        return json.loads(run("voxtrain", "evaluate", table, references, "--json"))["mae_interval"]

    assert interval(9, group=np.repeat(np.arange(10), 9)) == pytest.approx(interval(1))
    assert np.ptp(interval(9)) < np.ptp(interval(1)) / 2


def test_folds_pool_and_keep_no_groups_names(bars, tmp_path):
    run("voxtrain", "train", bars / "findings", tmp_path / "1", "--steps", 5, "--fold", 1, *SMALL)
    runs = f"{bars / 'findings-run'},{tmp_path / '1'}"
    run("voxtrain", "summary", runs, "--output", tmp_path / "scores")
    pooled = read_json(tmp_path / "scores/scores.json")
    assert pooled["by_group"]["groups"] * 2 == len(pooled["cases"]) > 40
    assert "group_auc" in (tmp_path / "scores/summary.csv").read_text()
    for path in [*(bars / "findings").iterdir(), *(bars / "findings-run").glob("*.*")]:
        assert b"MRN-" not in legible(path)


def test_a_groups_hash_cannot_be_found_by_trying_names_without_the_key(bars, tmp_path):
    def hashes(store):
        with h5py.File(store / "index.h5") as index:
            return set(index["groups"][:])

    stranger = os.environ | {"VOXTRAIN_KEY_FILE": str(tmp_path / "key")}
    run("voxtrain", "pack", bars / "findings.csv", tmp_path / "tried", env=stranger)
    assert len(hashes(bars / "findings")) == CASES // 2
    assert hashes(bars / "findings") == hashes(bars / "values")
    assert hashes(bars / "findings").isdisjoint(hashes(tmp_path / "tried"))
    secret = (tmp_path / "key").read_bytes().strip()
    assert not any(secret in legible(path) for path in (tmp_path / "tried").iterdir())


def packed_answers(bars, folder, cells, title, delimiter=","):
    shutil.rmtree(folder / "store", ignore_errors=True)
    images = [f"{bars}/images.npy[{i}]" for i in range(len(cells))]
    manifest = write_manifest(folder / "m.csv", {"image": images, title: cells}, delimiter)
    run("voxtrain", "pack", manifest, folder / "store")
    with h5py.File(folder / "store/index.h5") as index:
        return index["answers"][:, 0]


def test_answers_as_people_type_them(bars, tmp_path):
    cells = ["TRUE", "no", "1.0", " 0 ", "NA", "Y"]
    answers = packed_answers(bars, tmp_path, cells, "Finding Pleural effusion")
    np.testing.assert_array_equal(answers, [1, 0, 1, 0, np.nan, 1])
    answers = packed_answers(bars, tmp_path, ["1,5", "-2", "1,250", "#N/A"], "value", ";")
    np.testing.assert_array_equal(answers, [1.5, -2, 1.25, np.nan])


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"finding_a": [0, 1, -1]}, 'line 4: its finding_a is "-1"'),
        ({"value": [1, 2, "1,250"]}, "a point for decimals"),
        ({"value": [1, 2, "45Y"]}, "no units"),
        ({"value": [1, 2, "inf"]}, "a plain number"),
        ({"finding_a": [1, "", 1]}, "has only 1 and empty cells"),
        ({"finding_a": [0, 1, 1], "value_b": [1, 2, 3]}, "both findings and values"),
        ({"finding_a": [0, 1, 1], "Finding_A": [0, 1, 1]}, "no name of its own"),
    ],
)
def test_doubtful_answers_are_refused(bars, tmp_path, columns, cause):
    images = {"image": [f"{bars}/images.npy[{i}]" for i in range(3)]}
    manifest = write_manifest(tmp_path / "m.csv", images | columns)
    assert cause in refused("voxtrain", "pack", manifest, tmp_path / "store")


def test_a_value_column_beside_a_class_is_still_only_a_note(bars, tmp_path):
    images = [f"{bars}/images.npy[{i}]" for i in range(4)]
    columns = {"image": images, "class": list("abab"), "value": ["high", "low", "", "?"]}
    manifest = write_manifest(tmp_path / "m.csv", columns)
    assert "classes:      a, b" in run("voxtrain", "pack", manifest, tmp_path / "store")


def test_a_binary_image_keeps_its_shape(tmp_path):
    np.save(tmp_path / "shapes.npy", np.pad([255 * np.eye(6)] * 2, ((0, 0), (4, 4), (4, 4))))
    (tmp_path / "m.csv").write_text("image\nshapes.npy[*]")
    run("voxtrain", "pack", tmp_path / "m.csv", tmp_path / "store", "--unlabelled")
    with h5py.File(tmp_path / "store/shard-00000.h5") as shard:
        np.testing.assert_array_equal(shard["cases/shapes_000000/image"][0, 0], np.eye(6))


HEADLINES = {
    "findings": "auc",
    "values": "mae",
    "pretraining": "restoration_error",
    "slices": "mean_dice",
}


@pytest.mark.parametrize("task", HEADLINES)
def test_three_ranks_and_a_pause_change_no_loss(bars, store, tmp_path, task):
    source, *options = {
        "pretraining": [store, "--pretrain"],
        "slices": [store, "--model", "unet2d"],
    }.get(task, [bars / task])
    options += ["--steps", 8, "--batch-size", 3, *SMALL]
    run("voxtrain", "train", source, tmp_path / "one", *options)
    three = ["mpirun", "-n", 3, "--oversubscribe", "voxtrain", "train", source, tmp_path / "three"]
    run(*three, *options, "--stop-after-steps", 4, status=75)
    run(*three, "--split", 3, "--load", "streamed", *SMALL[2:])
    np.testing.assert_allclose(
        losses_of(tmp_path / "three"), losses_of(tmp_path / "one"), atol=2e-4
    )
    one, three = (read_json(tmp_path / name / "summary.json") for name in ("one", "three"))
    assert three[HEADLINES[task]] == pytest.approx(one[HEADLINES[task]], rel=0.02)


@pytest.mark.parametrize("options", [["findings"], ["values"], ["values", "--pretrain"]])
def test_the_cuda_device_gives_the_cpus_losses(bars, tmp_path, options):
    common = [*options[1:], "--steps", 3, "--fold", "all", *TINY]
    run("voxtrain", "train", bars / options[0], tmp_path / "cpu", "--device", "cpu", *common)
    run(harness(), "train", bars / options[0], tmp_path / "cuda", "--device", "cuda", *common)
    np.testing.assert_allclose(losses_of(tmp_path / "cuda"), losses_of(tmp_path / "cpu"), atol=1e-4)


def test_pretraining_on_a_plain_folder_then_fine_tuning(phantoms, store, tmp_path):
    unlabelled, pretrained = tmp_path / "store", tmp_path / "pre"
    run("voxtrain", "pack", phantoms / "imagesTr", unlabelled, "--unlabelled")
    assert "--pretrain" in refused("voxtrain", "train", unlabelled, pretrained)
    run("voxtrain", "train", unlabelled, pretrained, "--pretrain", "--steps", 4, *SMALL)
    said = refused("voxtrain", "predict", pretrained, phantoms / "imagesTr", tmp_path / "masks")
    assert "--init-from" in said

    tuning = ["--init-from", pretrained, "--steps", 4, *SMALL[2:]]
    said = run("voxtrain", "train", store, tmp_path / "masks-run", *tuning, with_errors=True)
    assert "all but head.0.weight, head.0.bias\n" in said
    assert "warning" not in said
    scans = sorted((phantoms / "imagesTr").iterdir())
    manifest = write_manifest(tmp_path / "m.csv", {"image": scans, "value": range(len(scans))})
    run("voxtrain", "pack", manifest, tmp_path / "values")
    said = run(
        "voxtrain", "train", tmp_path / "values", tmp_path / "run", *tuning, with_errors=True
    )
    assert "all but head.0.weight, head.0.bias\n" in said


def test_a_classifier_is_pretrained_on_its_own_store(bars, tmp_path):
    run("voxtrain", "train", bars / "findings", tmp_path / "pre", "--pretrain", "--steps", 300)
    summary = read_json(tmp_path / "pre/summary.json")
    assert summary["restoration_error"] < 0.9 * summary["blank_error"]
    tuning = ["--init-from", tmp_path / "pre", "--steps", 4]
    said = run("voxtrain", "train", bars / "findings", tmp_path / "run", *tuning, with_errors=True)
    assert "resnet" in said
    assert "all but head.0.weight, head.0.bias\n" in said


def test_partial_labels_are_scored_against_the_full_mask(phantoms, tmp_path):
    images, full = (sorted((phantoms / name).iterdir()) for name in ("imagesTr", "labelsTr"))
    for path in full:
        mask = nibabel.load(path)
        values = np.asarray(mask.dataobj).copy()
        values[:, :, 1::2] = 9
        nibabel.save(nibabel.Nifti1Image(values, mask.affine), tmp_path / path.name)
    description = read_json(phantoms / "dataset.json")
    description["labels"]["ignore"] = 9
    (tmp_path / "labels.json").write_text(json.dumps(description))
    names = [path.name for path in full]
    columns = {"case": [name.split(".")[0] for name in names], "image": images, "mask": names}
    described = ["--dataset-json", tmp_path / "labels.json"]
    for name, more in (("partial", {}), ("full", {"full_mask": full})):
        manifest = write_manifest(tmp_path / f"{name}.csv", columns | more)
        run("voxtrain", "pack", manifest, tmp_path / name, *described)
        run("voxtrain", "train", tmp_path / name, tmp_path / f"{name}-run", "--steps", 60, *TINY)
    summary = read_json(tmp_path / "full-run/summary.json")
    assert (
        summary["ignored_share"]
        == 0
        < read_json(tmp_path / "partial-run/summary.json")["ignored_share"]
    )
    np.testing.assert_array_equal(
        losses_of(tmp_path / "full-run"), losses_of(tmp_path / "partial-run")
    )

    masks = tmp_path / "masks"
    run("voxtrain", "predict", tmp_path / "full-run", manifest, masks, "--held-out", *SMALL[2:])
    for references in (manifest, phantoms / "labelsTr"):
        scores = run("voxtrain", "evaluate", masks, references, "--skip-missing", "--json")
        assert json.loads(scores)["mean_dice"] == pytest.approx(summary["mean_dice"])
