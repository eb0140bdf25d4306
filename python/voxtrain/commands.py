"""The program's commands.

An option is a keyword with `_` for `-`. A switch takes `True`, a list a list or a tuple, and
`LABEL=NUMBER` a dictionary. `ranks=N` starts the command under mpirun.
"""

import glob
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .modules import save_network
from .program import Json, PathLike, run, run_for_json, text_of

if TYPE_CHECKING:
    import torch

Runs = PathLike | Sequence[PathLike]


def pack(*datasets_and_store: PathLike, **options: Any) -> Json:
    """Returns what `inspect` says of the store."""
    run("pack", *datasets_and_store, **options)
    return inspect(datasets_and_store[-1])


def train(
    store: PathLike,
    run_folder: PathLike,
    model: "torch.nn.Module | PathLike | None" = None,
    **options: Any,
) -> Json:
    """Returns the run's summary.json.

    `model` is a preset's name, a NET.json or a module. A module's weights are the start, and those
    that need no gradient are frozen. The module itself is left as it is.
    """
    if model is None or isinstance(model, str | os.PathLike):
        run("train", store, run_folder, model=model, **options)
    else:
        # Beside the run, where all ranks can read it.
        parent = Path(run_folder).absolute().parent
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".network-", dir=parent) as folder:
            network = Path(folder, "network.json")
            plan = inspect(store)["plan"]
            takes_whole_scans = plan["network"]["model"] == "resnet"
            whole_scan = plan["network"]["patch"] if takes_whole_scans else None
            patch = options.get("patch_size") or whole_scan
            frozen = save_network(model, network, len(plan["channels"]), patch)
            if frozen:
                options["freeze"] = [
                    *filter(None, [text_of(options.get("freeze") or "")]),
                    *map(glob.escape, frozen),
                ]
            run("train", store, run_folder, model=network, **options)
    scores: Json = json.loads(Path(run_folder, "summary.json").read_text("utf-8"))
    return scores


def predict(runs: Runs, scans: PathLike, output: PathLike, **options: Any) -> Json:
    return run_for_json("predict", runs, scans, output, **options)


def evaluate(predictions: PathLike, references: PathLike, **options: Any) -> Json:
    return run_for_json("evaluate", predictions, references, **options)


def summary(runs: Runs, **options: Any) -> Json:
    return run_for_json("summary", runs, **options)


def compare(*runs: Runs, **options: Any) -> Json:
    return run_for_json("compare", *runs, **options)


def inspect(path: PathLike, **options: Any) -> Json:
    return run_for_json("inspect", path, **options)


def doctor(**options: Any) -> Json:
    return run_for_json("doctor", **options)


def report(run_folder: PathLike, **options: Any) -> Path:
    return Path(run("report", run_folder, **options).removesuffix("\n"))


def export(runs: Runs, output: PathLike | None = None, **options: Any) -> None:
    run("export", runs, *filter(None, [output]), **options)


def convert(source: PathLike, output: PathLike, **options: Any) -> None:
    run("convert", source, output, **options)


def synth(folder: PathLike, **options: Any) -> None:
    run("synth", folder, **options)
