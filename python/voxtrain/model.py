"""A model that is loaded once, in a `voxtrain serve` that is spoken to through pipes."""

import contextlib
import csv
import json
import os
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from .commands import Runs
from .program import Error, Json, UsageError, end, start, words_of

DENSE_TASK = "segmentation"


def kill(process: "subprocess.Popen[bytes]") -> None:
    process.kill()  # it has nothing to save
    end(process)


def is_simpleitk(scan: object) -> bool:
    return type(scan).__module__.partition(".")[0] == "SimpleITK"


def written(scan: Any, stem: Path) -> Path:
    if isinstance(scan, str | os.PathLike):
        return Path(scan).absolute()
    if isinstance(scan, np.ndarray):
        np.save(stem.with_suffix(".npy"), scan)
        return stem.with_suffix(".npy")
    if isinstance(scan, nibabel.spatialimages.SpatialImage):
        # A copy, since saving would tie the user's image to a file that is about to go.
        nibabel.save(
            nibabel.Nifti1Image(
                np.asanyarray(scan.dataobj), scan.affine, scan.header, dtype=np.float32
            ),
            stem.with_suffix(".nii"),
        )
    elif is_simpleitk(scan):
        import SimpleITK

        SimpleITK.WriteImage(scan, str(stem.with_suffix(".nii")))
    else:
        raise TypeError(
            f"a {type(scan).__name__} is no scan; "
            "give a path, a NumPy array, or a nibabel or SimpleITK image"
        )
    return stem.with_suffix(".nii")


def mask_like(scan: Any, file: Path, axes: str) -> Any:
    if is_simpleitk(scan):
        import SimpleITK

        return SimpleITK.ReadImage(str(file))
    mask = nibabel.Nifti1Image.from_filename(file)
    if not isinstance(scan, np.ndarray):
        return nibabel.Nifti1Image(np.asanyarray(mask.dataobj), mask.affine, mask.header)
    values = np.asanyarray(nibabel.as_closest_canonical(mask).dataobj)
    places = axes.replace("c", "")
    return values.reshape(values.shape[: len(places)]).transpose(
        ["xyz".index(axis) for axis in places]
    )


def answers_in(file: Path) -> Json:
    with file.open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table))
    if len(rows) != 1:
        raise UsageError(f"that is {len(rows)} cases; give one, or call voxtrain.predict")
    return {
        name: text if name == "class" else float(text)
        for name, text in rows[0].items()
        if name != "case"
    }


class Model:
    """A run, a model file or an ensemble, with the options of `voxtrain serve` as keywords."""

    def __init__(self, runs: Runs, **options: Any) -> None:
        self._turn = threading.Lock()
        words = words_of([runs], options | {"progress": "none"})
        self._process, self._log = start("serve", words, stdin=subprocess.PIPE)
        self._end = weakref.finalize(self, kill, self._process)
        self.task: str = self._reply()["task"]

    def _reply(self) -> Json:
        assert self._process.stdout
        try:
            line = self._process.stdout.readline()
        except KeyboardInterrupt:
            self._end()  # or its answer would be taken for the next scan's
            raise
        if not line:
            status = self._process.wait()
            self._end()
            raise self._log.failure(status)
        reply: Json = json.loads(line)
        if "error" in reply:
            raise Error(reply["error"])
        return reply

    def _ask(self, words: list[str]) -> None:
        with self._turn:
            if not self._end.alive:
                raise Error("this Model has been closed or interrupted; make a new one")
            assert self._process.stdin
            with contextlib.suppress(BrokenPipeError):  # for which the reply has the cause
                self._process.stdin.write(json.dumps(words).encode() + b"\n")
                self._process.stdin.flush()
            self._reply()

    def predict(
        self,
        scan: Any,
        spacing: Sequence[float] | None = None,
        axes: str | None = None,
        **reading: Any,
    ) -> Any:
        """A mask of the same kind as the scan, or a dictionary of a classifier's answers.

        A path gives a nibabel image. A list has a scan for each channel. An array's `axes` are some
        of c, z, y and x, and its `spacing` is in their order.
        """
        channels = scan if isinstance(scan, list | tuple) else [scan]
        if isinstance(channels[0], np.ndarray):
            axes = axes or {2: "yx", 3: "zyx", 4: "czyx"}.get(channels[0].ndim)
        if spacing is not None:
            places = (axes or "zyx").replace("c", "")
            if len(spacing) != len(places):
                raise UsageError(f"spacing has {len(spacing)} sides; give one for each of {places}")
            reading["source_spacing"] = [
                float(spacing[places.index(axis)]) for axis in "zyx" if axis in places
            ]
        with tempfile.TemporaryDirectory(prefix="voxtrain-") as name:
            folder = Path(name)
            files = [
                written(each, folder / ("scan" if len(channels) == 1 else f"channel{i}"))
                for i, each in enumerate(channels)
            ]
            source = files[0]
            if len(files) > 1:
                source = folder / "scan.csv"
                with source.open("w", encoding="utf-8", newline="") as manifest:
                    csv.writer(manifest).writerows(
                        [["case", *(f"image_{i}" for i in range(len(files)))], ["scan", *files]]
                    )
            self._ask(
                words_of(
                    [source, folder / "out"],
                    reading
                    | {"source_axes": axes, "format": "nifti" if self.task == DENSE_TASK else None},
                )
            )
            if self.task != DENSE_TASK:
                return answers_in(folder / "out/predictions.csv")
            masks = [file for file in (folder / "out").iterdir() if file.name.endswith(".nii.gz")]
            if len(masks) != 1:
                raise UsageError(
                    f"{source}: has {len(masks)} cases; give one, or call voxtrain.predict"
                )
            return mask_like(channels[0], masks[0], axes or "")

    def close(self) -> None:
        self._end()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
