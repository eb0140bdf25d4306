"""Trains the tasks other than masks of volumes, and prints a table of the scores.

    tasks.py scores DATA OUT [NAME...]   DATA has retina-vessels, aneurysm.h5 and retina-grade.h5
    tasks.py pretraining DATASET OUT     five labelled cases, afresh and after pre-training on all
    tasks.py confidence DATASET OUT      how well the confidence ranks held-out cases by their Dice

Run it with the Python of build/tools. Run it again to go on: stores and finished runs are kept.
"""

import argparse
import csv
import json
import statistics
from pathlib import Path

import h5py
import numpy as np
from accuracy import Bench, Run

# By name: the file of arrays and the column that its labels fill, the time, and the score.
ARRAYS = {
    "aneurysm-class": ("aneurysm.h5", "class", "3m", "auc"),
    "aneurysm-finding": ("aneurysm.h5", "finding_aneurysm", "3m", "auc"),
    "retina-grade": ("retina-grade.h5", "value", "3m", "mae"),
}
LABELLED_CASES = 5


def write_manifest(path: Path, rows: list[tuple[object, ...]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def packed(bench: Bench, dataset: Path, name: str, *options: object) -> Path:
    store: Path = bench.options.out / name / "store"
    if not (store / "index.h5").exists():
        bench.call("pack", dataset, store, *options, ranks=bench.options.ranks)
    return store


def trained(bench: Bench, store: Path, name: str, *options: object) -> Run:
    folder = store.parent / name
    if not (folder / "summary.json").exists():
        quiet = ["--validate-every", "never"]
        bench.call("train", store, folder, *options, *quiet, ranks=bench.options.ranks)
    run: Run = json.loads((folder / "summary.json").read_text())
    return run | {"folder": folder}


def scores(bench: Bench) -> None:
    options = bench.options
    print("| Data | Time | Samples | Score |\n|---|---|---|---|")
    for name in options.names or ["retina-vessels", *ARRAYS]:
        if name in ARRAYS:
            file, column, time, score = ARRAYS[name]
            arrays = [f"{options.data.resolve() / file}:{part}[*]" for part in ("images", "labels")]
            manifest = write_manifest(options.out / f"{name}.csv", [("image", column), (*arrays,)])
        else:
            manifest, time, score = options.data / name / "manifest.csv", "5m", "mean_dice"
        choices = ["--train-for", time, "--fold", options.fold]
        run = trained(bench, packed(bench, manifest, name), f"fold-{options.fold}", *choices)
        print(f"| {name} | {time} | {run['samples']:,} | {score} {run[score]:.3f} |", flush=True)


def few_labels(bench: Bench, whole: Path, held_out: list[str]) -> Path:
    """A store of the cases that are held out, and the first few of the others."""
    data = bench.options.data.resolve()
    masks = {path.name.partition(".")[0]: path for path in sorted((data / "labelsTr").iterdir())}
    training = [case for case in masks if case not in held_out][:LABELLED_CASES]
    rows: list[tuple[object, ...]] = [("case", "image", "mask", "fold")]
    for case in training + held_out:
        (image,) = (data / "imagesTr").glob(f"{case}[._]*")
        rows.append((case, image, masks[case], 0 if case in held_out else ""))
    manifest = write_manifest(whole.parent / "few.csv", rows)
    return packed(bench, manifest, f"{data.name}-few", "--dataset-json", data / "dataset.json")


def pretraining(bench: Bench) -> None:
    options = bench.options
    whole = packed(bench, options.data, options.data.name)
    choices = ["--pretrain", "--train-for", options.time, "--fold", options.fold]
    pretrained = trained(bench, whole, "pretrained", *choices)["folder"]
    with h5py.File(pretrained / "results.h5") as results:
        few = few_labels(bench, whole, list(results["validation/case"].asstr()))
    network = json.loads(bench.call("inspect", pretrained, "--json"))["settings"]["network"]
    same_network = [
        *("--patch-size", "x".join(map(str, network["patch"]))),
        *("--channels", ",".join(str(stage["channels"]) for stage in network["stages"])),
    ]
    starts: dict[str, list[object]] = {
        "afresh": [],
        "afresh-same-network": [*same_network],
        "pretrained": ["--init-from", pretrained],
    }
    print("| Start | Mean Dice | By seed |\n|---|---|---|")
    for name, start in starts.items():
        choices = ["--steps", options.steps, *start]
        dice = [
            trained(bench, few, f"{name}-{seed}", *choices, "--seed", seed)["mean_dice"]
            for seed in range(3)
        ]
        by_seed = ", ".join(f"{each:.3f}" for each in dice)
        print(f"| {name} | {statistics.mean(dice):.3f} | {by_seed} |", flush=True)


def confidence(bench: Bench) -> None:
    options = bench.options
    store = packed(bench, options.data, options.data.name)
    run = trained(bench, store, "each", "--train-for", options.time, "--fold", "each")
    folds = []
    for path in sorted(run["folder"].glob("fold-*/results.h5")):
        with h5py.File(path) as results:
            scores = results["validation"]
            folds.append([scores["confidence"][:], np.nanmean(scores["dice"], axis=1)])
    values = np.concatenate(folds, axis=1)
    ranks = values.argsort().argsort()
    fifth = ranks.shape[1] // 5
    found = np.all(ranks < fifth, axis=0).sum()
    print(f"{ranks.shape[1]} cases; rank correlation {statistics.correlation(*ranks.tolist()):.2f}")
    print(f"the {fifth} least confident include {found} of the {fifth} worst")
    print(f"mean confidence {values[0].mean():.3f}, mean Dice {values[1].mean():.3f}")


def main() -> None:
    benchmarks = {each.__name__: each for each in (scores, pretraining, confidence)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=benchmarks)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path, help="for the stores and the runs")
    parser.add_argument("names", nargs="*", help="of the rows of scores (all)")
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--time", default="2m", help="of pre-training, or of each fold")
    parser.add_argument("--steps", type=int, default=300, help="on the labelled cases")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--program", default="voxtrain")
    options = parser.parse_args()
    benchmarks[options.what](Bench(options))


if __name__ == "__main__":
    main()
