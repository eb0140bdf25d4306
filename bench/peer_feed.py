#!/usr/bin/env python3
"""Time a peer's loader on one core, with the `nnunet` recipe's transforms, like `bench feed`.

MONAI and DALI start from cases that are already normalised and in memory, and like us they warp
only the samples that are rotated or scaled. nnU-Net reads its own preprocessed folder.
"""

import argparse
import itertools
import json
import os
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

PATCH = 128
Array = np.ndarray[Any, Any]


def read_cases(folder: Path) -> list[tuple[Array, Array]]:
    images = sorted(folder.glob("*-image.npy"))
    return [(np.load(path), np.load(str(path).replace("-image", "-mask"))) for path in images]


def nnunet(folder: Path) -> Iterator[object]:
    os.environ |= {"nnUNet_n_proc_DA": "0", "nnUNet_compile": "f"}
    import torch
    from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

    torch.set_num_threads(1)
    plans = json.loads((folder / "nnUNetPlans.json").read_text()) | {"continue_training": False}
    plans["configurations"]["3d_fullres"]["patch_size"] = [PATCH] * 3
    dataset = json.loads((folder / "dataset.json").read_text())
    trainer = nnUNetTrainer(plans, "3d_fullres", "all", dataset, torch.device("cpu"))
    trainer.batch_size, trainer.enable_deep_supervision = 3, False
    for batch in trainer.get_dataloaders()[0]:
        yield from batch["data"]


def monai(folder: Path) -> Iterator[object]:
    import torch
    from monai import transforms as t
    from monai.data import set_track_meta

    torch.set_num_threads(1)
    set_track_meta(False)
    both, turn = ["image", "label"], np.pi / 6
    find = t.FgBgToIndicesd("label")
    cases = [
        find({"image": torch.tensor(image[None]), "label": torch.tensor(mask[None])})
        for image, mask in read_cases(folder)
    ]
    plain, wide = (
        t.RandCropByPosNegLabeld(
            both,
            "label",
            side,
            1,
            2,
            fg_indices_key="label_fg_indices",
            bg_indices_key="label_bg_indices",
            allow_smaller=True,
        )
        for side in (PATCH, 205)
    )
    warp = t.RandAffined(
        both,
        [PATCH] * 3,
        1,
        [turn] * 3,
        scale_range=[(-0.3, 0.4)] * 3,
        mode=("bilinear", "nearest"),
        padding_mode="zeros",
        cache_grid=True,
    )
    sigma = (0.5, 1.0)
    pipeline = t.Compose(
        [
            t.OneOf([plain, t.Compose([wide, warp])], (0.64, 0.36)),
            t.RandGaussianNoised("image", 0.1, std=0.3),
            t.RandGaussianSmoothd("image", sigma, sigma, sigma, prob=0.1),
            t.RandScaleIntensityd("image", 0.25, 0.15),
            t.RandScaleIntensityFixedMeand("image", 0.25, preserve_range=True, prob=0.15),
            t.RandSimulateLowResolutiond("image", 0.125),
            t.RandAdjustContrastd("image", 0.1, (0.7, 1.5), invert_image=True, retain_stats=True),
            t.RandAdjustContrastd("image", 0.3, (0.7, 1.5), retain_stats=True),
            *(t.RandFlipd(both, 0.5, axis) for axis in range(3)),
        ]
    )
    pipeline.set_random_state(0)
    for case in itertools.cycle(cases):
        yield from pipeline(case)


def dali(folder: Path) -> Iterator[object]:
    from dali_feed import samples

    yield from samples(
        [(image[..., None], mask[..., None]) for image, mask in read_cases(folder)], PATCH
    )


def main() -> None:
    loaders = {"nnunet": nnunet, "monai": monai, "dali": dali}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=loaders)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=60)
    args = parser.parse_args()
    np.random.seed(0)
    samples = loaders[args.peer](args.folder)
    for _ in range(3):
        next(samples)
    start = time.perf_counter()
    for _ in range(args.samples):
        next(samples)
    rate = args.samples / (time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"samples_per_second": rate, "peak_rss_mib": peak}))


if __name__ == "__main__":
    main()
