"""Several datasets in one store, and labels that were not drawn."""

import json
from collections import Counter

import h5py
import nibabel
import numpy as np
import pytest
from conftest import (
    FP32,
    TINY,
    fold_by_case,
    harness,
    losses_of,
    ranks,
    read_json,
    refused,
    run,
    save_scan,
)
from PIL import Image

ORGANS = {
    "liver": (np.s_[2:7, 2:14, 2:9], 60),
    "spleen": (np.s_[9:14, 3:9, 3:13], -60),
    "kidney": (np.s_[9:14, 11:15, 4:12], 130),
}
LEARNS = ["--steps", 150, "--validate-every", "never", *TINY, "--channels", "8,16"]


def phantom(seed):
    random = np.random.default_rng(seed)
    image, shapes = random.normal(200, 10, (16, 16, 16)).astype("f4"), {}
    shift = random.integers(-1, 2, 3)
    for name, (box, brightness) in ORGANS.items():
        shape = np.zeros(image.shape, bool)
        shape[box] = True
        shapes[name] = np.roll(shape, shift, (0, 1, 2))
        image[shapes[name]] += brightness
    return image, shapes


def mask_of(shapes, values):
    return sum(value * shapes[name] for name, value in values.items()).astype("u1")


def dataset(folder, seeds, values, **keys):
    """In nnU-Net's layout. `values` are those of the organs that are drawn."""
    for number, seed in enumerate(seeds):
        image, shapes = phantom(seed)
        save_scan(folder / f"imagesTr/c{number}_0000.nii.gz", image)
        save_scan(folder / f"labelsTr/c{number}.nii.gz", mask_of(shapes, values))
    described = {
        "channel_names": {"0": "MR"},
        "labels": {"background": 0} | values,
        "file_ending": ".nii.gz",
    }
    (folder / "dataset.json").write_text(json.dumps(described | keys))
    return folder


def dice_by_name(scores):
    return {label["name"]: label["dice"] for label in scores["labels"].values()}


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    dataset(folder / "A", range(10), {"liver": 1, "spleen": 2})
    dataset(folder / "B", range(10, 15), {"kidney": 1})
    dataset(folder / "C", range(20, 25), {"spleen": 1}, labels={"background": 0, "Spleen": 1})
    said = run(*ranks(2), "pack", "A", "B", "C", "store", cwd=folder, with_errors=True)
    run("voxtrain", "train", folder / "store", folder / "run", *LEARNS)
    return folder, said


def test_labels_are_matched_by_name_and_folds_are_even_in_each_source(joined):
    folder, said = joined
    assert "A, 10 cases; draws liver, spleen" in said
    assert "C, 5 cases; draws spleen" in said
    assert "lack" not in said
    folds = Counter(
        (case[0] if "_" in case else "A", fold)
        for case, fold in fold_by_case(folder / "store").items()
    )
    assert folds == {
        (source, fold): 2 if source == "A" else 1 for source in "ABC" for fold in range(5)
    }


def test_each_organ_is_learnt_from_those_who_drew_it_and_scored_only_there(joined, tmp_path):
    folder, _ = joined
    summary = json.loads((folder / "run/summary.json").read_text())
    assert {
        label["name"]: (label["cases"], label["not_drawn"], label["absent"])
        for label in summary["labels"].values()
    } == {"liver": (2, 2, 0), "spleen": (3, 1, 0), "kidney": (1, 3, 0)}
    assert dice_by_name(summary["by"]["source"]["B"]) == {
        "liver": None,
        "spleen": None,
        "kidney": dice_by_name(summary)["kidney"],
    }
    assert read_json("summary", folder / "run")["labels"] == summary["labels"]

    whole = dataset(tmp_path / "whole", range(30, 33), {"kidney": 1, "liver": 2, "spleen": 7})
    run("voxtrain", "predict", folder / "run", whole / "imagesTr", tmp_path / "masks", *FP32)
    words = [
        "evaluate",
        tmp_path / "masks",
        whole / "labelsTr",
        "--dataset-json",
        whole / "dataset.json",
    ]
    assert "--labels-of" in refused("voxtrain", *words)
    assert min(dice_by_name(read_json(*words, "--labels-of", folder / "run")).values()) > 0.85


@pytest.mark.parametrize("loss", ["balanced", "top-k"])
@pytest.mark.parametrize("has_regions", [False, True])
def test_the_losses_are_the_same_on_any_ranks_split_and_on_both_devices(
    joined, tmp_path, loss, has_regions
):
    folder, _ = joined
    store = folder / "store"
    if has_regions:
        nested = {
            "labels": {"background": 0, "organs": [1, 2], "spleen": 2},
            "regions_class_order": [1, 2],
        }
        dataset(tmp_path / "R", range(5), {"liver": 1, "spleen": 2}, **nested)
        run(
            "voxtrain",
            "pack",
            tmp_path / "R",
            folder / "B",
            folder / "C",
            store := tmp_path / "store",
        )
    words = ["--steps", 3, "--fold", "all", "--loss", loss, *TINY, "--batch-size", 3]
    ways = {"one": ["voxtrain"], "three": ranks(3), "split": ranks(2), "cuda": [harness()]}
    for name, start in ways.items():
        own = {"split": ["--split", 2], "cuda": ["--device", "cuda"]}.get(name, [])
        run(*start, "train", store, tmp_path / name, *words, *own)
        np.testing.assert_allclose(
            losses_of(tmp_path / name), losses_of(tmp_path / "one"), atol=1e-4
        )


def test_a_source_is_added_and_a_model_is_fine_tuned_on_other_labels(joined, tmp_path):
    folder, _ = joined
    run("voxtrain", "pack", folder / "A", folder / "B", tmp_path / "store")
    before = fold_by_case(tmp_path / "store")
    run("voxtrain", "pack", folder / "B", folder / "C", tmp_path / "store", "--add")
    sources = read_json("inspect", tmp_path / "store")["sources"]
    assert {name: own["cases"] for name, own in sources.items()} == {"A": 10, "B": 5, "C": 5}
    assert sources["C"]["drawn"] == {"background": 5, "liver": 0, "spleen": 5, "kidney": 0}
    assert before.items() < fold_by_case(tmp_path / "store").items()
    other = dataset(
        tmp_path / "D", range(40, 45), {"liver": 1}, labels={"background": 0, "lung": 1}
    )
    assert 'has the label "lung"' in refused("voxtrain", "pack", other, tmp_path / "store", "--add")

    dataset(tmp_path / "E", range(50, 55), {"kidney": 1, "liver": 2, "spleen": 3})
    run("voxtrain", "pack", tmp_path / "E", tmp_path / "new", "--plan-from", folder / "run")
    run(
        "voxtrain",
        "train",
        tmp_path / "new",
        tmp_path / "tuned",
        "--init-from",
        folder / "run",
        "--steps",
        1,
        "--learning-rate",
        1e-9,
        *FP32,
    )
    assert (
        min(dice_by_name(json.loads((tmp_path / "tuned/summary.json").read_text())).values()) > 0.85
    )


def write_partial(folder, with_column):
    rows = ["case,image,mask,labels_drawn" if with_column else "case,image,mask"]
    for case in range(12):
        image, shapes = phantom(case)
        values, cell = (
            ({"liver": 1, "spleen": 2}, ""),
            ({"liver": 1}, " Liver"),
            ({"spleen": 2}, "2|"),
        )[case % 3]
        save_scan(folder / f"c{case}.nii", image)
        save_scan(folder / f"masks/c{case}.nii", mask_of(shapes, values))
        save_scan(folder / f"found/c{case}.nii", mask_of(shapes, {"liver": 1, "spleen": 2}))
        rows.append(f"c{case},c{case}.nii,masks/c{case}.nii" + f",{cell}" * with_column)
    (folder / "cases.csv").write_text("\n".join(rows))
    (folder / "labels.json").write_text('{"labels": {"background": 0, "liver": 1, "spleen": 2}}')
    return [folder / "cases.csv", "--dataset-json", folder / "labels.json"]


def test_labels_drawn_is_asked_for_and_then_heeded(tmp_path):
    manifest, *named = write_partial(tmp_path, False)
    assert "labels_drawn" in run(
        "voxtrain", "pack", manifest, tmp_path / "store", *named, with_errors=True
    )
    assert read_json("evaluate", tmp_path / "found", manifest, *named)[
        "mean_dice"
    ] == pytest.approx(2 / 3)

    write_partial(tmp_path, True)
    run("voxtrain", "pack", manifest, tmp_path / "store", "--add")
    run("voxtrain", "pack", manifest, tmp_path / "anew", *named, "--strict")
    for store in ("store", "anew"):
        assert read_json("inspect", tmp_path / store)["sources"][""]["drawn"] == {
            "background": 12,
            "liver": 8,
            "spleen": 8,
        }
    scores = read_json("evaluate", tmp_path / "found", manifest, *named, "--lesions")
    assert (
        scores["mean_dice"],
        scores["labels"]["1"]["not_drawn"],
        scores["labels"]["1"]["false_lesions"],
    ) == (1, 4, 0)

    manifest.write_text(manifest.read_text().replace(" Liver", "1"))
    assert read_json("evaluate", tmp_path / "found", manifest)["mean_dice"] == 1
    manifest.write_text(manifest.read_text().replace("2|", "splen"))
    assert '"splen"' in refused("voxtrain", "pack", manifest, tmp_path / "bad", *named)


def stored_mask(store, case):
    with h5py.File(store / "shard-00000.h5") as shard:
        return shard[f"cases/{case}/original_mask"][...]


def test_a_label_map_merges_and_drops_values(tmp_path):
    keys = {
        "labels": {"background": 0, "organ": 1},
        "label_map": {"5": "organ", "6": "organ", "7": "background"},
    }
    folder = dataset(tmp_path / "scans", range(5), {"liver": 5, "spleen": 6, "kidney": 7}, **keys)
    run("voxtrain", "pack", folder, tmp_path / "store")
    merged = mask_of(phantom(0)[1], {"liver": 1, "spleen": 1})
    np.testing.assert_array_equal(stored_mask(tmp_path / "store", "c0"), merged)
    save_scan(tmp_path / "found/c0.nii.gz", merged)
    words = [
        tmp_path / "found",
        folder / "labelsTr",
        "--skip-missing",
        "--dataset-json",
        folder / "dataset.json",
    ]
    assert read_json("evaluate", *words)["mean_dice"] == 1


def test_a_mask_may_be_a_folder_of_structures(tmp_path):
    for case in range(6):
        image, shapes = phantom(case)
        save_scan(tmp_path / f"s{case}/ct.nii.gz", image)
        save_scan(tmp_path / f"found/s{case}.nii.gz", mask_of(shapes, {"liver": 1, "spleen": 2}))
        for name in ("liver", "kidney", "spleen")[: 3 - case % 2]:
            save_scan(tmp_path / f"s{case}/segmentations/{name}.nii.gz", shapes[name].astype("u1"))
    rows = "".join(f"s{case},s{case}/ct.nii.gz,s{case}/segmentations\n" for case in range(6))
    (tmp_path / "cases.csv").write_text("case,image,mask\n" + rows)
    labels = {"labels": {"background": 0, "Liver": 1, "spleen": 2}}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    named = ["--dataset-json", tmp_path / "labels.json"]
    assert "undrawn_structures" in refused(
        "voxtrain", "pack", tmp_path / "cases.csv", tmp_path / "store", *named
    )

    (tmp_path / "labels.json").write_text(json.dumps(labels | {"undrawn_structures": ["spleen"]}))
    run("voxtrain", "pack", tmp_path / "cases.csv", tmp_path / "store", *named)
    assert read_json("inspect", tmp_path / "store")["sources"][""]["drawn"] == {
        "background": 6,
        "Liver": 6,
        "spleen": 3,
    }
    np.testing.assert_array_equal(
        stored_mask(tmp_path / "store", "s0"),
        np.asarray(nibabel.load(tmp_path / "found/s0.nii.gz").dataobj).T,
    )
    scores = json.loads(
        run(*ranks(2), "evaluate", tmp_path / "found", tmp_path / "cases.csv", *named, "--json")
    )
    assert (scores["mean_dice"], scores["labels"]["2"]["not_drawn"]) == (1, 3)


def test_pictures_from_two_sources_have_their_lesions_in_pixels(tmp_path):
    for source, (name, seeds) in {
        "left": ("spleen", range(6)),
        "right": ("kidney", range(6, 12)),
    }.items():
        (folder := tmp_path / source).mkdir()
        for seed in seeds:
            image, shapes = phantom(seed)
            Image.fromarray((image[11] / 2).astype("u1")).save(folder / f"{seed}.png")
            Image.fromarray(shapes[name][11].astype("u1")).save(folder / f"{seed}-mask.png")
        (folder / "cases.csv").write_text(
            "image,mask\n" + "".join(f"{seed}.png,{seed}-mask.png\n" for seed in seeds)
        )
        (folder / "dataset.json").write_text(json.dumps({"labels": {"background": 0, name: 1}}))
    run("voxtrain", "pack", "left/cases.csv", "right/cases.csv", "store", cwd=tmp_path)
    run(
        "voxtrain",
        "train",
        tmp_path / "store",
        tmp_path / "run",
        *LEARNS,
        "--least-volume",
        "kidney=12",
    )
    scores = read_json("summary", tmp_path / "run", "--lesions")
    assert list(scores["by"]["source"]) == ["left_cases", "right_cases"]
    assert min(dice_by_name(scores).values()) > 0.8
    assert list(scores["labels"]["2"]["lesions_by_size"]) == ["10 to 100 px"]


def manifest_in(folder, name="cases.csv", cases=range(5)):
    rows = [f"c{case},imagesTr/c{case}_0000.nii.gz,labelsTr/c{case}.nii.gz\n" for case in cases]
    (folder / name).write_text("case,image,mask\n" + "".join(rows))
    return folder / name


def cases_by_source(store):
    return {name: own["cases"] for name, own in read_json("inspect", store)["sources"].items()}


def test_a_manifest_with_other_values_joins_a_store_of_one_dataset_by_name(tmp_path):
    store = tmp_path / "store"
    run("voxtrain", "pack", dataset(tmp_path / "A", range(5), {"liver": 1, "spleen": 2}), store)
    manifest = manifest_in(dataset(tmp_path / "B", range(5, 10), {"spleen": 1}))
    for source in (manifest, manifest, tmp_path / "A"):
        run("voxtrain", "pack", source, store, "--add")
        assert cases_by_source(store) == {"": 5, "cases": 5}
    assert read_json("inspect", store)["sources"]["cases"]["drawn"] == {
        "background": 5,
        "liver": 0,
        "spleen": 5,
    }


@pytest.mark.parametrize("listed_in", ["cases.csv", "fixes.csv"])
def test_a_correction_finds_its_case_whatever_its_source_is_then_called(tmp_path, listed_in):
    left = dataset(tmp_path / "left", range(5), {"liver": 1})
    right = dataset(tmp_path / "right", range(5, 10), {"spleen": 1})
    run("voxtrain", "pack", manifest_in(left), manifest_in(right), tmp_path / "store")
    mask = mask_of(phantom(2)[1], {"liver": 1})
    mask[:, :5] = 0
    save_scan(left / "labelsTr/c2.nii.gz", mask)
    words = [manifest_in(left, listed_in, [2]), tmp_path / "store", "--add"]
    assert "corrected 1 case: left_cases_c2" in run("voxtrain", "pack", *words, with_errors=True)
    assert cases_by_source(tmp_path / "store") == {"left_cases": 5, "right_cases": 5}


def test_a_test_patient_of_one_source_is_not_trained_on_through_another(tmp_path):
    for name, seeds, split in (("a", range(5), "test"), ("b", range(5, 10), "train")):
        manifest = manifest_in(dataset(tmp_path / name, seeds, {"liver": 1}))
        cells = ["group,split", f"P1,{split}", *(f"{name}{i},train" for i in range(4))]
        manifest.write_text(
            "\n".join(map(",".join, zip(manifest.read_text().split(), cells, strict=True)))
        )
    said = refused(
        "voxtrain", "pack", tmp_path / "a/cases.csv", tmp_path / "b/cases.csv", tmp_path / "store"
    )
    assert "share a group or an image with a test case" in said


def test_regions_nest_in_any_order_of_the_sources_and_take_in_plain_labels(tmp_path):
    def with_regions(name, seeds, regions):
        values = (
            {"liver": 1, "spleen": 2, "kidney": 3}
            if "all" in regions
            else {"spleen": 2, "kidney": 3}
        )
        painted = [min(own) for own in regions.values()]
        return dataset(
            tmp_path / name,
            seeds,
            values,
            labels={"background": 0} | regions,
            regions_class_order=painted,
        )

    inner = with_regions("inner", range(5), {"spleen": [2, 3], "kidney": [3]})
    whole = with_regions("whole", range(5, 10), {"all": [1, 2, 3], "spleen": [2, 3], "kidney": [3]})
    plain = dataset(tmp_path / "plain", range(10, 15), {"kidney": 1, "spleen": 2})
    run("voxtrain", "pack", plain, inner, whole, tmp_path / "store")
    regions = read_json("inspect", tmp_path / "store")["plan"]["regions"]
    assert [(own["name"], own["values"]) for own in regions] == [
        ("all", [1, 2, 3]),
        ("spleen", [2, 3]),
        ("kidney", [3]),
    ]
    np.testing.assert_array_equal(
        stored_mask(tmp_path / "store", "plain_c0"),
        mask_of(phantom(10)[1], {"spleen": 2, "kidney": 3}),
    )

    other = with_regions("other", range(15, 20), {"viscera": [2, 3], "kidney": [3]})
    assert '"kidney" within "viscera"' in refused("voxtrain", "pack", whole, other, tmp_path / "no")


def test_classes_are_matched_whatever_their_capitals(tmp_path):
    for name, seeds, classes in (
        ("a", range(6), ("HER2+", "HER2-")),
        ("b", range(6, 12), ("her2-", "her2+")),
    ):
        folder = dataset(tmp_path / name, seeds, {"liver": 1})
        rows = [f"{folder}/imagesTr/c{i}_0000.nii.gz,{classes[i % 2]}\n" for i in range(6)]
        (tmp_path / f"{name}.csv").write_text("image,class\n" + "".join(rows))
    run("voxtrain", "pack", "a.csv", "b.csv", "store", cwd=tmp_path)
    with h5py.File(tmp_path / "store/index.h5") as index:
        assert list(index["classes"][:].ravel()) == [0, 1] * 3 + [1, 0] * 3
