"""What labels that were not drawn cost, and how packing grows with many sources.

    python bench/sources.py drawn DATA results/sources hippocampus head-neck-ct --fold 0
    python bench/sources.py packing results/sources

Run it again to go on: stores and finished runs are kept. It needs nibabel.
"""

import argparse
import csv
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

VOXTRAIN = ["mpirun", "-n", "2", "voxtrain"]
Drawn = dict[str, tuple[int, ...]]
"""By training case, the values that its mask keeps."""


def call(*words: object) -> str:
    return subprocess.run(
        list(map(str, words)), stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def write_manifest(dataset: Path, folder: Path, drawn: Drawn, held_out: list[str]) -> Path:
    """The held-out cases keep all their labels."""
    folder.mkdir(parents=True, exist_ok=True)
    rows: list[list[object]] = [["case", "image", "mask", "labels_drawn", "split"]]
    for case in [*drawn, *held_out]:
        image = min((dataset / "imagesTr").glob(f"{case}[._]*"))
        mask = dataset / f"labelsTr/{case}.nii.gz"
        if case in drawn:
            whole: Any = nibabel.load(mask)
            values = np.asarray(whole.dataobj)
            kept = type(whole)(values * np.isin(values, drawn[case]), whole.affine, whole.header)
            kept.to_filename(mask := folder / mask.name)
        listed = "|".join(map(str, drawn.get(case, ())))
        rows.append([case, image, mask, listed, "train" if case in drawn else "val"])
    with (folder / "cases.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    return folder / "cases.csv"


def trials_of(name: str, cases: list[str]) -> dict[str, Drawn]:
    if name == "hippocampus":
        few: Drawn = dict.fromkeys(cases[:8], (1, 2))
        more = few | dict.fromkeys(cases[8:48], (1,))
        return {"8-alone": few, "40-more": more}
    organs = (1, 2, 3, 4, 5)
    pairs = itertools.cycle(itertools.combinations(organs, 2))
    return {
        "two-of-five": dict(zip(cases, pairs, strict=False)),
        "all": dict.fromkeys(cases, organs),
    }


def train_on_some(dataset: Path, out: Path, fold: int) -> None:
    call(*VOXTRAIN, "pack", dataset, out / "whole")
    split = json.loads(call("voxtrain", "inspect", out / "whole", "--json"))["folds"][fold]
    length = [] if dataset.name == "hippocampus" else ["--train-for", "5m"]
    for trial, drawn in trials_of(dataset.name, split["train"]).items():
        folder = out / f"fold-{fold}" / trial
        if not (folder / "store/index.h5").exists():
            manifest = write_manifest(dataset, folder / "masks", drawn, split["val"])
            call(
                *VOXTRAIN,
                "pack",
                manifest,
                folder / "store",
                "--dataset-json",
                dataset / "dataset.json",
            )
        call(
            *VOXTRAIN,
            "train",
            folder / "store",
            folder / "run",
            *length,
            "--validate-every",
            "never",
        )
        scores = json.loads((folder / "run/summary.json").read_text())
        each = ", ".join(
            f"{label['name']} {label['dice']:.3f}" for label in scores["labels"].values()
        )
        print(
            f"{dataset.name}, fold {fold}, {trial}: {scores['mean_dice']:.3f}",
            f"after {scores['steps']} steps; {each}",
            flush=True,
        )


def time_packing(out: Path) -> None:
    """Each source has the background, a label that all share, and one of its own."""
    sources = [out / f"source-{number:02}" for number in range(20)]
    for number, source in enumerate(sources):
        if not source.exists():
            call("voxtrain", "synth", source, "--cases", 500, "--size", 16, "--seed", number)
            described = json.loads((source / "dataset.json").read_text())
            described["labels"] = {"background": 0, "organ": 1, f"part {number}": 2}
            (source / "dataset.json").write_text(json.dumps(described))
    for count in (5, 10, 20):
        shutil.rmtree(out / "store", ignore_errors=True)
        start = time.perf_counter()
        with subprocess.Popen(
            ["voxtrain", "pack", *sources[:count], out / "store"], stdout=subprocess.DEVNULL
        ) as packing:
            _, status, usage = os.wait4(packing.pid, 0)
        if status != 0:
            sys.exit("pack failed")
        print(
            f"{500 * count} cases: {time.perf_counter() - start:.1f} s,",
            f"{usage.ru_maxrss // 1024} MiB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    drawn = commands.add_parser("drawn")
    drawn.add_argument("data", type=Path)
    drawn.add_argument("out", type=Path)
    drawn.add_argument("names", nargs="+", choices=("hippocampus", "head-neck-ct"))
    drawn.add_argument("--fold", type=int, default=0)
    commands.add_parser("packing").add_argument("out", type=Path)
    options = parser.parse_args()
    if options.command == "packing":
        time_packing(options.out)
        return
    for name in options.names:
        train_on_some(options.data.resolve() / name, options.out.resolve() / name, options.fold)


if __name__ == "__main__":
    main()
