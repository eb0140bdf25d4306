"""Trains on each dataset of a folder for a given time, and prints a table of the mean Dice.

    python bench/accuracy.py DATA results/accuracy hippocampus=1m sarcoma-mr=1m,5m --folds 0 2

Run it again to go on: stores and finished runs are kept, and a paused run resumes.
"""

import argparse
import itertools
import json
import shlex
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

Run = dict[str, Any]


class Bench:
    """Runs the program, with its progress in a log beside the results."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        options.out.mkdir(parents=True, exist_ok=True)

    def call(self, *words: object, ranks: int = 1) -> str:
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        command = [*launcher, self.options.program, *map(str, words)]
        log = self.options.out / "log.txt"
        with log.open("a") as errors:
            print("$", shlex.join(command), file=errors, flush=True)
            done = subprocess.run(
                command, stdout=subprocess.PIPE, stderr=errors, text=True, check=False
            )
        if done.returncode != 0:
            sys.exit(f"{shlex.join(command)} ended with status {done.returncode}; see {log}")
        return done.stdout

    def store(self, name: str) -> Path:
        store: Path = self.options.out / name / "store"
        if not (store / "index.h5").exists():
            self.call("pack", self.options.data / name, store, ranks=self.options.ranks)
        return store

    def run(self, name: str, time: str, recipe: str, fold: int, seed: int) -> Run:
        folder = self.options.out / name / f"{recipe}-{time}" / f"fold-{fold}-seed-{seed}"
        if not (folder / "summary.json").exists():
            print(f"training {folder}", file=sys.stderr)
            choices = ["--train-for", time, "--recipe", recipe, "--fold", fold, "--seed", seed]
            self.call(
                "train",
                self.store(name),
                folder,
                *choices,
                "--validate-every",
                "never",
                ranks=self.options.ranks,
            )
        run: Run = json.loads((folder / "summary.json").read_text())
        run["settings"] = json.loads(self.call("inspect", folder, "--json"))["settings"]
        return run


def plan_of(run: Run) -> str:
    network, spacing = run["settings"]["network"], run["settings"].get("spacing")
    words = [
        "x".join(map(str, network["patch"])),
        f"from {network['stages'][0]['channels']} channels",
    ]
    if spacing:
        words.append("x".join(f"{side:.1f}" for side in spacing) + " mm")
    return ", ".join(words)


def row_of(runs: list[Run]) -> list[str]:
    scores = [run["mean_dice"] for run in runs]
    labels = [label["dice"] for run in runs for label in run["labels"].values()]
    return [
        plan_of(runs[0]),
        f"{statistics.median(run['samples'] for run in runs):,.0f}",
        f"{statistics.mean(scores):.3f}",
        ", ".join(f"{score:.3f}" for score in scores),
        f"{min(dice for dice in labels if dice is not None):.3f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder of datasets with masks")
    parser.add_argument("out", type=Path, help="for the stores and the runs")
    parser.add_argument("sets", nargs="*", help="NAME or NAME=TIME,TIME (all with a dataset.json)")
    parser.add_argument("--time", default="5m", help="for a set that is given none")
    parser.add_argument("--folds", type=int, nargs="+", default=[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--recipes", nargs="+", choices=["fast", "nnunet"], default=["fast"])
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--program", default="voxtrain")
    options = parser.parse_args()
    sets = options.sets or sorted(path.parent.name for path in options.data.glob("*/dataset.json"))
    if not sets:
        parser.error(f"no folder in {options.data} has a dataset.json")

    bench = Bench(options)
    print("| Data | Time | Recipe | Plan | Samples | Mean Dice | By run | Lowest label |")
    print("|---" * 8 + "|")
    for entry in sets:
        name, _, times = entry.partition("=")
        for time, recipe in itertools.product((times or options.time).split(","), options.recipes):
            runs = [
                bench.run(name, time, recipe, fold, seed)
                for fold, seed in itertools.product(options.folds, options.seeds)
            ]
            print("|", " | ".join([name, time, recipe, *row_of(runs)]), "|", flush=True)


if __name__ == "__main__":
    main()
