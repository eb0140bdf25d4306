"""The steps around the network, for MONAI.

Tensors are channel, x, y, z in RAS, as is usual in MONAI. Arrays and the plan are z, y, x.
"""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from monai.transforms import Transform
from scipy import ndimage

from .audit import audit
from .cases import check_files, stem_of
from .nifti import nifti_bytes
from .pictures import png_bytes
from .reading import read_case
from .resampling import averaging, interpolating, nearest, resampled
from .scans import Array, Json, Refusal, show, warn

LARGEST_HALF = 65504


class Load(Transform):
    """Read the file or files under "image", and refuse what `voxtrain predict` would."""

    def __init__(self, plan: Json, allow: str | Sequence[str] = "", resample: Any = False) -> None:
        self.plan = plan
        kinds = allow if isinstance(allow, list | tuple) else str(allow).split(",")
        self.allowed = {kind.strip().lower() for kind in kinds}
        # From a command line, "false" comes as text.
        self.resamples = str(resample).lower() in ("true", "1") or "resamples_channels" in plan

    def __call__(self, case: Json) -> Json:
        images = case["image"] if isinstance(case["image"], list | tuple) else [case["image"]]
        files = [Path(file) for file in images]
        case = {"case": stem_of(files[0])} | case | {"image": files, "files": files}
        check_files(case)
        scan = read_case(files, self.plan, self.resamples)
        unlike = audit(scan, self.plan)
        for doubt in unlike:
            doubt.text = f"{files[0]}: {doubt.text}"
        refusals = []
        for doubt in scan.doubts + unlike:
            if doubt.kind and doubt.kind not in self.allowed:
                refusals.append(f"{doubt.text}; or to go on even so, give --allow {doubt.kind}")
            else:
                warn(doubt.text)
        if refusals:
            raise Refusal("; and ".join(refusals))
        return case | {"scan": scan}


def normalised(values: Array, channel: Json, inside: Array) -> Any:
    kind = channel["normalisation"]
    if kind == "clipped":
        return (values.clip(channel["low"], channel["high"]) - channel["mean"]) / channel[
            "deviation"
        ]
    if kind == "unit_range":
        return (values - values.min()) / max(np.ptp(values), 1e-8)
    if kind == "rgb":
        return values.clip(0, 255) / 255
    if kind == "none":
        return values
    counted = values[inside] if kind == "nonzero" else values
    if counted.size == 0 or np.ptp(counted) == 0:  # a binary image keeps its shape
        return (values != 0) & (kind == "nonzero")
    scaled = (values - counted.mean()) / counted.std()
    return scaled * inside if kind == "nonzero" else scaled


def as_stored(image: Array) -> Array:
    """The network learnt from float16."""
    return image.clip(-LARGEST_HALF, LARGEST_HALF).astype(np.float16).astype(np.float32)


class Prepare(Transform):
    """Cut to the box that is not zero, normalise, and resample."""

    def __init__(self, plan: Json) -> None:
        self.plan = plan

    def __call__(self, case: Json) -> Json:
        scan, plan = case["scan"], self.plan
        inside = np.any([values != 0 for values in scan.channels], 0)
        box = (*ndimage.find_objects(inside.view(np.uint8)), (slice(None),) * 3)[0]
        extent, spacing = inside[box].shape, scan.grid.spacing
        stored = np.array(plan.get("averaged_from", plan["spacing"]))
        is_kept = np.equal(plan["network"]["patch"], 1) & plan.get("keeps_slices", False)
        sides = np.maximum(extent * spacing / np.where(is_kept, spacing, stored), 1)
        if len(inside) == 1:
            sides[0] = 1  # whatever its thickness
        if sides.prod() > 2**32 or sides.max() >= 2**20:
            raise Refusal(
                f"{case['files'][0]}: its {show(extent)} voxels of {show(spacing)} mm would be too "
                f"many at {show(stored)} mm; check the file's spacing and units"
            )
        fine = nearest(sides)
        coarse = np.clip(nearest(fine * stored / plan["spacing"]), 1, fine)
        to_fine = list(map(interpolating, fine, extent, spacing <= 3 * spacing.min()))
        to_coarse = list(map(averaging, coarse, fine))
        channels = []
        for values, how in zip(scan.channels, plan["channels"], strict=True):
            image = normalised(values[box].astype(float), how, inside[box]).astype(np.float32)
            channels.append(as_stored(resampled(as_stored(resampled(image, to_fine)), to_coarse)))
        return case | {"image": torch.from_numpy(np.array(channels)).transpose(1, 3), "box": box}


class Windows(Inferer):
    """Probabilities, from evenly spread windows that overlap by half and have Gaussian weights.

    Only the windows go to `device`, so a large scan needs no large GPU.
    """

    def __init__(self, plan: Json, device: torch.device | str = "cpu") -> None:
        self.patch = np.array(plan["network"]["patch"][::-1])
        self.has_regions = bool(plan.get("regions"))
        self.device = device
        # On a CPU, PyTorch takes a far slower convolution for one small window than for two.
        self.together = 2 if self.patch.prod() <= 128**3 else 1

    def __call__(self, inputs: torch.Tensor, network: Callable[..., torch.Tensor]) -> torch.Tensor:
        sides, patch = np.array(inputs.shape[2:]), self.patch
        short = np.maximum(patch - sides, 0)
        padding = [int(length) for gap in short[::-1] for length in (gap // 2, gap - gap // 2)]
        inputs = torch.nn.functional.pad(inputs, padding)
        x, y, z = (torch.exp(-8 * ((2 * torch.arange(n) + 1 - n) / n) ** 2) for n in patch)
        weight = x[:, None, None] * y[:, None] * z
        rooms = sides + short - patch
        gaps = -(rooms // -np.maximum(patch // 2, 1))
        starts = [
            nearest(np.arange(n + 1) * r / max(n, 1)) for r, n in zip(rooms, gaps, strict=True)
        ]

        sums, weights = None, torch.zeros(inputs.shape[2:])
        windows = [(..., *map(slice, start, start + patch)) for start in itertools.product(*starts)]
        for first in range(0, len(windows), self.together):
            batch = windows[first : first + self.together]
            logits = network(torch.cat([inputs[window] for window in batch]).to(self.device))
            if sums is None:
                sums = torch.zeros(len(inputs), logits.shape[1], *weights.shape)
            found = logits.sigmoid() if self.has_regions else logits.softmax(1)
            for window, own in zip(batch, found.cpu().split(len(inputs)), strict=True):
                sums[window] += weight * own
                weights[window] += weight
        assert sums is not None
        return sums.div_(weights)[(..., *map(slice, short // 2, short // 2 + sides))]


def drop_pieces(mask: Array, regions: list[Json], post: Json, voxel_volume: float) -> None:
    """As `--keep-largest` and `--least-volume` ask. A region's become the region around them."""
    for index, region in reversed(list(enumerate(regions))):
        keeps_one = region["name"] in post.get("keep_largest", [])
        least = post.get("least_volume", {}).get(region["name"], 0)
        if not keeps_one and not least:
            continue
        parts, count = ndimage.label(np.isin(mask, region["values"]), np.ones((3, 3, 3)))
        sizes = np.bincount(parts.flat)
        goes = sizes * voxel_volume < least * (1 - 1e-6)
        if keeps_one and count:
            goes |= np.arange(count + 1) != 1 + sizes[1:].argmax()
        around = [
            outer["painted"] for outer in regions[:index] if region["painted"] in outer["values"]
        ]
        mask[(parts > 0) & goes[parts]] = around[-1] if around else 0


class Restore(Transform):
    """From probabilities to the labels' values, on the scan's grid in RAS, without specks."""

    def __init__(self, plan: Json) -> None:
        self.plan = plan

    def __call__(self, case: Json) -> Json:
        grid, found = case["scan"].grid, case["pred"].transpose(1, 3).numpy()
        labels, regions = self.plan["labels"], self.plan.get("regions")
        if not np.isfinite(found).all():
            raise Refusal(
                f"{case['files'][0]}: the network's output is not finite; check the scan's "
                "intensities, and that training did not diverge"
            )
        mask = np.zeros(grid.extent, np.uint16 if labels[-1]["value"] > 255 else np.uint8)
        inner = mask[case["box"]]
        matrices = list(map(interpolating, inner.shape, found.shape[1:]))
        post = self.plan.get("post_processing", {})
        to_beat: Any = -1
        # One output at a time: all of them on a large scan's grid may not fit in memory.
        for output, probability in zip(regions or labels, found, strict=True):
            claim = resampled(probability, matrices)
            threshold = post.get("threshold", {}).get(output["name"], 0.5 if regions else None)
            if threshold is not None:
                claim = np.where(claim > threshold, 2 + (claim - threshold), -2)
            inner[claim > to_beat] = output["painted" if regions else "value"]
            if not regions:
                to_beat = np.maximum(claim, to_beat)
        for value in self.plan.get("keep_largest", []):
            parts, count = ndimage.label(mask == value, np.ones((3, 3, 3)))
            if count > 1:
                sizes = np.bincount(parts.flat)
                most = self.plan.get("speck_ml", {}).get(str(value), np.inf)
                is_small = sizes * (grid.spacing.prod() / 1000) < most
                mask[(parts > 0) & (is_small & (2 * sizes < sizes[1:].max()))[parts]] = 0
        in_pixels = self.plan.get("source", {}).get("units") == "px"
        alone = [
            label | {"values": [label["value"]], "painted": label["value"]} for label in labels[1:]
        ]
        drop_pieces(mask, regions or alone, post, 1 if in_pixels else grid.spacing.prod() / 1000)
        return case | {"pred": mask.T[None]}


class Save(Transform):
    """Write the mask as its scan's file lies."""

    def __init__(self, plan: Json, output_dir: str) -> None:
        self.are_pictures = plan.get("pictures", False)
        self.folder = Path(output_dir)

    def __call__(self, case: Json) -> Json:
        scan = case["scan"]
        file = self.folder / (case["case"] + (".png" if self.are_pictures else ".nii.gz"))
        if file.exists() and any(map(file.samefile, case["files"])):
            raise Refusal(f"{file}: would be replaced by its own mask; give another --output_dir")
        mask = scan.stored.from_ras(case["pred"][0].T)
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_name(f".{file.name}.part")
        unfinished.write_bytes(
            png_bytes(mask) if self.are_pictures else nifti_bytes(mask, scan.header)
        )
        unfinished.replace(file)
        return case
