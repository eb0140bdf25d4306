"""Lesions beside scipy's, post-processing that the user sets, and scores by a column."""

import csv
import io
import json
import shutil

import h5py
import nibabel
import numpy as np
import onnx
import pytest
from conftest import FP32, TINY, peers_python, ranks, read_json, refused, run, save_scan
from scipy import ndimage

SPACING = (4, 3, 2.5)
MILLILITRES = np.prod(SPACING) / 1000
METRICS = ("lesion_sensitivity", "lesion_precision", "lesion_f1", "false_lesions_per_case")


def pieces_of(flags):
    return ndimage.label(flags, np.ones((3, 3, 3)))


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def voxels_of(file):
    return np.asarray(nibabel.load(file).dataobj).T


def lesions_by_scipy(case, name, values, predicted, reference):
    sides = {"reference": np.isin(reference, values), "prediction": np.isin(predicted, values)}
    for (side, own), other in zip(sides.items(), reversed(sides.values()), strict=True):
        parts, count = pieces_of(own)
        for piece in (parts == number for number in range(1, count + 1)):
            yield (
                case,
                name,
                side,
                int(piece.sum()),
                int((piece & other).sum()),
                *ndimage.center_of_mass(piece),
            )


def scores_by_scipy(lesions, cases):
    drawn = [shared > 0 for _, _, side, _, shared, *_ in lesions if side == "reference"]
    found = [shared > 0 for _, _, side, _, shared, *_ in lesions if side == "prediction"]
    sensitivity, precision = np.mean(drawn), np.mean(found)
    f1 = 2 / (1 / sensitivity + 1 / precision) if sensitivity and precision else 0
    return sensitivity, precision, f1, found.count(False) / cases


@pytest.mark.parametrize(
    ("seed", "count", "labels"),
    [(0, 1, {"a": 1, "b": 2}), (1, 3, {"a": 1, "b": 2}), (2, 2, {"whole": [1, 2], "core": [2]})],
)
def test_lesions_that_touch_merge_and_split_are_counted_as_by_scipy(tmp_path, seed, count, labels):
    random, expected, cases = np.random.default_rng(seed), [], 12
    for case in range(cases):
        shape = (1 if case == 0 else 9, 14, 17)
        field = ndimage.gaussian_filter(random.normal(size=shape), 0.8)
        reference, predicted = (
            np.digitize(field / field.std() + noise * random.normal(size=shape), (1.5, 2.1)).astype(
                "u1"
            )
            for noise in (0.1, 0.5)
        )
        predicted *= case != 1
        reference *= case != 2
        save_scan(tmp_path / f"found/c{case}.nii.gz", predicted, SPACING)
        save_scan(tmp_path / f"true/c{case}.nii.gz", reference, SPACING)
        for name, values in labels.items():
            expected += lesions_by_scipy(f"c{case}", name, values, predicted, reference)
    regions = {"regions_class_order": [1, 2]} if "whole" in labels else {}
    (tmp_path / "dataset.json").write_text(
        json.dumps({"labels": {"background": 0} | labels} | regions)
    )
    words = [
        "evaluate",
        "found",
        "true",
        "--dataset-json",
        "dataset.json",
        "--lesion-table",
        "table.csv",
        "--json",
    ]
    scores = json.loads(run(*ranks(count), *words, cwd=tmp_path))

    table = [
        (
            row["case"],
            row["name"],
            row["mask"],
            int(row["voxels"]),
            int(row["shared_voxels"]),
            *(float(row[axis]) for axis in "zyx"),
        )
        for row in rows_of((tmp_path / "table.csv").read_text())
    ]
    assert sorted(row[:5] for row in table) == sorted(row[:5] for row in expected)
    for row in table:
        assert any(
            own[:5] == row[:5] and np.allclose(own[5:], row[5:], atol=0.051) for own in expected
        )
    for label in scores["labels"].values():
        own = [row for row in expected if row[1] == label["name"]]
        assert [label[key] for key in METRICS] == pytest.approx(scores_by_scipy(own, cases))
        low, high = label["lesion_f1_interval"]
        assert 0 < low < label["lesion_f1"] < high < 1
        small = [row for row in own if 0.1 <= row[3] * MILLILITRES < 1]
        assert [label["lesions_by_size"]["0.1 to 1 mL"][key] for key in METRICS] == pytest.approx(
            scores_by_scipy(small, cases)
        )


@pytest.fixture(scope="module")
def spotted(tmp_path_factory):
    """Runs on one organ with several spots around it, of which some are too faint to find."""
    folder, random = tmp_path_factory.mktemp("spots"), np.random.default_rng(0)
    rows = ["case,image,mask,Site,sex,Reader name"]
    for case in range(20):
        mask, image = np.zeros((16, 16, 16), "u1"), random.normal(100, 8, (16, 16, 16))
        mask[2:7, 3:13, 3:13] = 1
        image[mask == 1] -= 60
        for y, x in ((1, 1), (1, 9), (9, 1), (9, 9)):
            spot = np.s_[10 : 12 + random.integers(4), y : y + 3, x : x + 2 + random.integers(4)]
            mask[spot] = 2
            image[spot] += 0 if (y, x, case % 2) == (9, 9, 0) else 80
        save_scan(folder / f"images/c{case}.nii.gz", image.astype("f4"), SPACING)
        save_scan(folder / f"masks/c{case}.nii.gz", mask, SPACING)
        site = ("<b>North</b>", "=South", "<B>north</B> ", "=South")[case % 4]
        rows.append(
            f"c{case},images/c{case}.nii.gz,masks/c{case}.nii.gz,"
            f"{site},{'FM'[case // 10]},Secret{case % 2}"
        )
    (folder / "cases.csv").write_text("\n".join(rows))
    (folder / "labels.json").write_text('{"labels": {"background": 0, "organ": 1, "spot": 2}}')
    run("voxtrain", "pack", "cases.csv", "store", "--dataset-json", "labels.json", cwd=folder)
    words = [
        "--fold",
        "each",
        "--steps",
        80,
        "--validate-every",
        "never",
        "--no-pictures",
        *TINY,
        "--channels",
        "8,16",
    ]
    run("voxtrain", "train", folder / "store", folder / "runs", *words)
    return folder


def test_a_label_in_several_pieces_has_its_lesions_counted_unasked(spotted, tmp_path):
    pooled = json.loads((spotted / "runs/summary.json").read_text())["labels"]
    assert "lesions" not in pooled["1"]
    assert pooled["2"]["lesions"] == 80
    assert 50 < pooled["2"]["found_lesions"] < 80
    page = (spotted / "runs/report.html").read_text()
    assert "FROC" in page
    assert "<img" not in page
    with h5py.File(spotted / "runs/fold-0/results.h5") as results:
        assert "pictures" not in results["validation"]

    run(
        "voxtrain",
        "predict",
        spotted / "runs",
        spotted / "images",
        tmp_path / "masks",
        "--held-out",
        *FP32,
    )
    table = ["--lesion-table", tmp_path / "table.csv", "--dataset-json", spotted / "labels.json"]
    again = read_json("evaluate", tmp_path / "masks", spotted / "masks", *table)["labels"]
    assert [again["2"][key] for key in METRICS] == pytest.approx(
        [pooled["2"][key] for key in METRICS]
    )
    spots = [
        row for row in (tmp_path / "table.csv").read_text().splitlines() if ",organ," not in row
    ]
    assert sorted(spots) == sorted((spotted / "runs/lesions.csv").read_text().splitlines())
    assert read_json("summary", spotted / "runs", "--lesions")["labels"]["1"]["lesions"] == 20


def test_scores_by_a_column(spotted, tmp_path):
    scores = read_json("summary", spotted / "runs", "--by", "site,Sex", "--output", tmp_path)
    assert sorted(value.lower() for value in scores["by"]["site"]) == ["<b>north</b>", "=south"]
    south = [scores["cases"][f"c{case}"]["2"]["dice"] for case in range(1, 20, 2)]
    assert scores["by"]["site"]["=South"]["labels"]["2"]["dice"] == pytest.approx(np.mean(south))
    assert scores["by"]["site"]["=South"]["labels"]["2"]["lesions"] == 40
    assert scores["by"]["sex"]["F"]["cases"] == 10
    assert "'=South" in {row["cell"] for row in rows_of((tmp_path / "by.csv").read_text())}
    assert "&lt;b&gt;north" in (spotted / "runs/report.html").read_text().lower()
    assert b"Secret" not in (spotted / "store/index.h5").read_bytes()

    assert "but only sex, site" in refused(
        "voxtrain", "summary", spotted / "runs", "--by", "age", status=2
    )
    (tmp_path / "ages.csv").write_text(
        "case;Age\n" + "".join(f"c{case};{case // 5 * 10}\n" for case in range(20))
    )
    ages = ["--by", "age", "--manifest", tmp_path / "ages.csv"]
    assert list(read_json("summary", spotted / "runs", *ages)["by"]["age"]) == [
        "0",
        "10",
        "20",
        "30",
    ]
    perfect = read_json("evaluate", spotted / "masks", spotted / "cases.csv", "--by", "sex")
    assert (perfect["by"]["sex"]["M"]["cases"], perfect["by"]["sex"]["M"]["mean_dice"]) == (10, 1)
    (tmp_path / "ages.csv").write_text("case,age\nc0,3\n")
    assert "ages.csv: has no row for c" in refused("voxtrain", "summary", spotted / "runs", *ages)


def test_many_runs_are_compared_with_the_first(spotted, tmp_path):
    run("voxtrain", "train", spotted / "store", tmp_path / "short", "--steps", 2, *TINY)
    names = [spotted / "runs", spotted / "runs/fold-1", tmp_path / "short"]
    many = read_json("compare", *names, "--by", "sex")["comparisons"]
    assert many == [read_json("compare", names[0], name, "--by", "sex") for name in names[1:]]
    assert many[0]["difference"] == 0 > many[1]["difference"]
    assert sum(own["cases"] for own in many[1]["by"]["sex"].values()) == many[1]["cases"] == 4
    assert f"{names[2]}, 4 cases" in run("voxtrain", "compare", *names)


def test_post_processing_is_what_scipy_makes_of_the_probabilities(spotted, tmp_path):
    words = [
        "voxtrain",
        "predict",
        spotted / "runs/fold-0",
        spotted / "images/c1.nii.gz",
        tmp_path,
        *FP32,
        "--overwrite",
    ]
    run(*words, "--probabilities", "--threshold", "Spot=0.15", "--all-components")
    each = voxels_of(tmp_path / "probabilities/c1.nii.gz")
    low = voxels_of(tmp_path / "c1.nii.gz")
    np.testing.assert_array_equal(low, np.where(each[2] > 0.15, 2, each[:2].argmax(0)))
    assert (low != each.argmax(0)).any()

    parts, _ = pieces_of(each.argmax(0) == 2)
    sizes = np.bincount(parts.flat)[1:]
    least = np.median(sizes)
    assert sizes.min() < least
    run(*words, "--least-volume", f"spot={least * MILLILITRES}")
    np.testing.assert_array_equal(
        voxels_of(tmp_path / "c1.nii.gz") == 2, np.isin(parts, 1 + np.flatnonzero(sizes >= least))
    )
    run(*words, "--keep-largest", "spot", "--uncertainty")
    np.testing.assert_array_equal(
        voxels_of(tmp_path / "c1.nii.gz") == 2, parts == 1 + sizes.argmax()
    )
    assert "spots" in refused(*words, "--keep-largest", "spots", status=2)


def test_a_run_is_scored_with_its_post_processing_and_hands_it_on(spotted, tmp_path):
    trained = shutil.copytree(spotted / "runs/fold-0", tmp_path / "run")
    post = ["--keep-largest", "spot", "--threshold", "spot=0.3", "--least-volume", "organ=1000"]
    assert "post-processing" in refused(
        "voxtrain", "train", spotted / "store", trained, *post, *FP32
    )
    run(*ranks(2), "train", spotted / "store", trained, *post, "--accept-changes", *FP32)
    summary = json.loads((trained / "summary.json").read_text())
    assert (summary["labels"]["1"]["dice"], summary["labels"]["2"]["predicted_lesions"]) == (0, 4)
    assert summary["post_processing"]["keep_largest"] == ["spot"]
    assert "<img" not in (trained / "report.html").read_text()
    best = read_json("inspect", trained / "best.h5")["plan"]
    assert best["post_processing"] == summary["post_processing"]

    run("voxtrain", "predict", trained, spotted / "images", tmp_path / "masks", "--held-out", *FP32)
    again = read_json("evaluate", tmp_path / "masks", spotted / "masks", "--skip-missing")
    assert again["mean_dice"] == pytest.approx(summary["mean_dice"], abs=1e-3)
    both = f"{trained},{spotted}/runs/fold-1"
    assert "post-processing" in refused(
        "voxtrain", "predict", both, spotted / "images", tmp_path / "mixed"
    )

    run("voxtrain", "export", trained, tmp_path / "model.onnx", "--threshold", "none")
    stated = {entry.key: entry.value for entry in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert json.loads(stated["post_processing"]) == summary["post_processing"] | {"threshold": {}}

    run("voxtrain", "export", trained, tmp_path / "bundle", "--bundle")
    case = next(iter(summary["cases"])) + ".nii.gz"
    config = [
        "--config_file",
        tmp_path / "bundle/configs/inference.json",
        "--output_dir",
        tmp_path / "theirs",
    ]
    run(
        peers_python(),
        "-m",
        "monai.bundle",
        "run",
        *config,
        "--dataset_dir",
        spotted / "images" / case,
        cwd=tmp_path / "bundle",
    )
    np.testing.assert_array_equal(
        voxels_of(tmp_path / "theirs" / case), voxels_of(tmp_path / "masks" / case)
    )


def test_a_finished_run_gives_up_its_pictures(spotted, tmp_path):
    words = ["voxtrain", "train", spotted / "store", tmp_path, "--steps", 2, *TINY]
    run(*words)
    assert "<img" in (tmp_path / "report.html").read_text()
    assert "--accept-changes" in refused(*words, "--no-pictures")
    for more in (["--no-pictures"], ["--steps", 3]):
        run(*words, *more, "--accept-changes")
        assert "<img" not in (tmp_path / "report.html").read_text()


def test_only_the_programs_own_outdated_tables_are_removed(spotted, tmp_path):
    words = ["voxtrain", "summary", spotted / "runs", "--output", tmp_path, "--overwrite"]
    run(*words, "--by", "sex")
    run(*words)
    assert not (tmp_path / "by.csv").exists()
    (tmp_path / "by.csv").write_text("mine")
    run(*words)
    assert (tmp_path / "by.csv").read_text() == "mine"
