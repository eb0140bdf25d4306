"""The steps around a voxtrain network, for MONAI. Tensors here are channel, x, y, z, in RAS."""

import itertools
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from monai.transforms import Orientation, Transform
from nibabel import aff2axcodes
from scipy import ndimage, sparse

Array = np.ndarray[Any, Any]
Json = dict[str, Any]


def find_cases(folder: str, plan: Json) -> list[Json]:
    files = sorted(Path(folder).glob("[!.]*.nii*"))
    if not files:
        raise FileNotFoundError(f"{folder}: has no NIfTI files; give --dataset_dir")
    stems = {file: file.name.partition(".nii")[0] for file in files}
    names = {file: re.sub(r"_00\d\d$", "", stem) for file, stem in stems.items()}
    are_channels = len(plan["channels"]) > 1 or len(set(names.values())) == len(files)
    if not are_channels or {f"{name}_0000" for name in names.values()} - set(stems.values()):
        names = stems
    cases: dict[str, list[str]] = {}
    for file, name in names.items():
        cases.setdefault(name, []).append(str(file))
    return [{"case": name, "image": channels} for name, channels in cases.items()]


def nearest(values: Array) -> Array:
    whole: Array = np.floor(values + 0.5).astype(int)
    return whole


def interpolating(count: int, old: int, cubic: bool = False) -> Array:
    """The matrix from `old` voxels to `count` that cover as much: linear, or Catmull-Rom."""
    at = np.clip((np.arange(count) + 0.5) * old / count - 0.5, 0, old - 1)
    low, t = at.astype(int), at % 1
    weights = [0 * t, 1 - t, t, 0 * t]
    if cubic:
        weights = [
            ((2 - t) * t - 1) * t / 2,
            ((3 * t - 5) * t * t + 2) / 2,
            ((4 - 3 * t) * t + 1) * t / 2,
            (t - 1) * t * t / 2,
        ]
    matrix = np.zeros((count, old))
    for tap, weight in enumerate(weights, -1):
        matrix[np.arange(count), np.clip(low + tap, 0, old - 1)] += weight
    return matrix


def averaging(count: int, old: int) -> Array:
    edges = np.arange(count + 1)[:, None] * old / count
    matrix: Array = np.diff(np.clip(edges - np.arange(old), 0, 1), axis=0) * count / old
    return matrix


def resampled(image: Array, matrices: Iterable[Array]) -> Array:
    for axis, matrix in enumerate(matrices, 1):
        lines = np.moveaxis(image, axis, 0)
        flat = sparse.csr_array(matrix.astype(np.float32)) @ lines.reshape(len(lines), -1)
        image = np.moveaxis(flat.reshape(-1, *lines.shape[1:]), 0, axis)
    return image


def normalised(values: Array, channel: Json, inside: Array) -> Any:
    kind = channel["normalisation"]
    if kind == "clipped":
        clipped = values.clip(channel["low"], channel["high"])
        return (clipped - channel["mean"]) / channel["deviation"]
    if kind == "unit_range":
        return (values - values.min()) / max(np.ptp(values), 1e-8)
    if kind == "rgb":
        return values.clip(0, 255) / 255
    if kind == "none":
        return values
    counted = (values[inside] if kind == "nonzero" else values).astype(float)
    scaled = (values - counted.mean()) / (counted.std() or np.inf)
    if kind == "nonzero":
        return (scaled if counted.std() else values != 0) * inside
    return scaled


class Network(torch.nn.Module):
    """Logits, from a batch of prepared patches."""

    def __init__(self, file: str) -> None:
        super().__init__()
        self.session = onnxruntime.InferenceSession(file)
        self.plan = json.loads(self.session.get_modelmeta().custom_metadata_map["plan"])

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        (logits,) = self.session.run(None, {"image": patches.transpose(2, 4).cpu().numpy()})
        return torch.from_numpy(logits).transpose(2, 4)


class Prepare(Transform):
    """Cut to the box that is not zero, normalise, and resample."""

    def __init__(self, plan: Json) -> None:
        self.plan = plan

    def __call__(self, case: Json) -> Json:
        scan, plan = case["image"], self.plan
        if len(scan) != len(plan["channels"]):
            raise ValueError(
                f"{case['case']}: needs {len(plan['channels'])} channels, not {len(scan)}"
            )
        finite = [np.where(np.isfinite(c), c, c[np.isfinite(c)].min()) for c in scan.numpy()]
        inside = np.any(finite, 0)
        box = (*ndimage.find_objects(inside.view(np.uint8)), (slice(None),) * 3)[0]
        channels = zip(finite, plan["channels"], strict=True)
        image = np.array([normalised(c[box], how, inside[box]) for c, how in channels], np.float32)

        spacing = np.array(scan.pixdim)
        stored = np.array((plan.get("averaged_from") or plan["spacing"])[::-1])
        seen = np.array(plan["spacing"][::-1])
        if plan.get("keeps_slices"):
            seen = stored = np.where(np.equal(plan["network"]["patch"][::-1], 1), spacing, stored)
        fine = np.maximum(nearest(image.shape[1:] * spacing / stored), 1)
        coarse = np.clip(nearest(fine * stored / seen), 1, fine)
        matrices = map(interpolating, fine, image.shape[1:], spacing <= 3 * spacing.min())
        image = resampled(resampled(image, matrices), map(averaging, coarse, fine))
        return case | {"image": torch.from_numpy(image), "scan": scan, "box": box}


class Windows(Inferer):
    """Probabilities, from evenly spread windows that overlap by half and have Gaussian weights."""

    def __init__(self, plan: Json) -> None:
        self.patch = np.array(plan["network"]["patch"][::-1])
        self.has_regions = bool(plan.get("regions"))

    def __call__(self, inputs: torch.Tensor, network: Callable[..., torch.Tensor]) -> torch.Tensor:
        sides, patch = np.array(inputs.shape[2:]), self.patch
        short = np.maximum(patch - sides, 0)
        padding = [int(length) for gap in short[::-1] for length in (gap // 2, gap - gap // 2)]
        inputs = torch.nn.functional.pad(inputs, padding)
        x, y, z = (torch.exp(-8 * ((2 * torch.arange(n) + 1 - n) / n) ** 2) for n in patch)
        weight = x[:, None, None] * y[:, None] * z
        rooms = sides + short - patch
        counts = np.ceil(rooms / np.maximum(patch // 2, 1)).astype(int) + 1
        starts = [nearest(np.linspace(0, r, n)) for r, n in zip(rooms, counts, strict=True)]

        sums, weights = None, torch.zeros(inputs.shape[2:])
        for start in itertools.product(*starts):
            window = (..., *map(slice, start, start + patch))
            logits = network(inputs[window])
            if sums is None:
                sums = torch.zeros(*logits.shape[:2], *weights.shape)
            sums[window] += weight * (logits.sigmoid() if self.has_regions else logits.softmax(1))
            weights[window] += weight
        return (sums / weights)[(..., *map(slice, short // 2, short // 2 + sides))]


class Restore(Transform):
    """From probabilities to the labels' values, on the scan's grid as its file has it."""

    def __init__(self, plan: Json) -> None:
        self.plan = plan

    def __call__(self, case: Json) -> Json:
        scan, found = case["scan"], case["pred"].numpy()
        mask = np.zeros(scan.shape[1:], np.int32)
        inner = mask[case["box"]]
        found = resampled(found, map(interpolating, inner.shape, found.shape[1:]))
        if regions := self.plan.get("regions"):
            for region, probability in zip(regions, found, strict=True):
                inner[probability > 0.5] = region["painted"]
        else:
            inner[...] = np.array([label["value"] for label in self.plan["labels"]])[
                found.argmax(0)
            ]
        for value in self.plan.get("keep_largest", []):
            parts, count = ndimage.label(mask == value, np.ones((3, 3, 3)))
            if count > 1:
                sizes = np.bincount(parts.flat)
                most = self.plan.get("speck_ml", {}).get(str(value), np.inf)
                limit = min(sizes[1:].max() / 2, 1000 * most / np.prod(np.array(scan.pixdim)))
                mask[(parts > 0) & (sizes < limit)[parts]] = 0
        turned = MetaTensor(mask[None], scan.affine, {"filename_or_obj": f"{case['case']}.nii.gz"})
        original = np.asarray(scan.meta["original_affine"])
        as_stored = "".join(aff2axcodes(original))  # type: ignore[no-untyped-call]
        return case | {"pred": Orientation(as_stored, labels=None)(turned)}


def predict(
    dataset: Iterable[Json], network: Network, inferer: Inferer, finish: Callable[[Json], Json]
) -> None:
    for case in dataset:
        finish(case | {"pred": inferer(case["image"][None], network)[0]})
