"""The `nnunet` recipe's transforms as a DALI pipeline on the CPU, for peer_feed.py."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from nvidia.dali import fn, math, pipeline_def, types

Array = np.ndarray[Any, Any]


def draw_warp(random: np.random.Generator, start: Array, patch: int) -> Array:
    """From the patch to the case, with x first as DALI has it."""
    matrix = np.eye(3) * random.uniform(0.7, 1.4)
    for axis in range(3):
        angle, plane = random.uniform(-np.pi / 6, np.pi / 6), np.delete(np.arange(3), axis)
        turn = np.eye(3)
        turn[np.ix_(plane, plane)] = [
            [np.cos(angle), -np.sin(angle)],
            [np.sin(angle), np.cos(angle)],
        ]
        matrix = matrix @ turn
    centre = np.full(3, patch / 2)
    return np.array(np.c_[matrix, start[::-1] + centre - matrix @ centre], np.float32)


def with_gamma(image: Any) -> Any:
    low, high = fn.reductions.min(image), fn.reductions.max(image)
    mean = fn.reductions.mean(image)
    bent = math.pow((image - low) / (high - low), fn.random.uniform(range=(0.7, 1.5)))
    return fn.normalize(bent) * fn.reductions.std_dev(image, mean) + mean


def samples(cases: list[tuple[Array, Array]], patch: int) -> Iterator[object]:
    random, size = np.random.default_rng(0), [patch] * 3

    def source() -> Iterator[list[list[Array]]]:
        while True:
            image, mask = cases[random.integers(len(cases))]
            start = random.integers(np.subtract(image.shape[:3], patch - 1))
            yield [[image], [mask], [start.astype(np.int32)], [draw_warp(random, start, patch)]]

    def chance(probability: float) -> Any:
        return fn.random.coin_flip(probability=probability, dtype=types.BOOL)

    def graph() -> tuple[Any, Any]:
        image, mask, start, warp = fn.external_source(
            source, 4, layout=["DHWC", "DHWC", "", ""], no_copy=True
        )
        if chance(0.36):
            image = fn.warp_affine(image, warp, size=size, fill_value=0)
            mask = fn.warp_affine(mask, warp, size=size, fill_value=0, interp_type=types.INTERP_NN)
        else:
            image = fn.slice(image, start=start, shape=size, axes=(0, 1, 2))
            mask = fn.slice(mask, start=start, shape=size, axes=(0, 1, 2))
        if chance(0.1):
            image = fn.noise.gaussian(image, stddev=fn.random.uniform(range=(0.0, 0.3)))
        if chance(0.1):
            image = fn.gaussian_blur(image, sigma=fn.random.uniform(range=(0.5, 1.0)))
        if chance(0.15):
            image = image * fn.random.uniform(range=(0.75, 1.25))
        if chance(0.15):
            mean = fn.reductions.mean(image)
            stretched = (image - mean) * fn.random.uniform(range=(0.75, 1.25)) + mean
            image = math.clamp(stretched, fn.reductions.min(image), fn.reductions.max(image))
        if chance(0.125):
            coarse = fn.random.uniform(range=(patch / 2, patch), shape=3)
            image = fn.resize(fn.resize(image, size=coarse, interp_type=types.INTERP_NN), size=size)
        if chance(0.1):
            image = -with_gamma(-image)
        if chance(0.3):
            image = with_gamma(image)
        flips = {axis: fn.random.coin_flip() for axis in ("horizontal", "vertical", "depthwise")}
        return fn.flip(image, **flips), fn.flip(mask, **flips)

    pipeline = pipeline_def(graph, enable_conditionals=True)(
        batch_size=1, num_threads=1, device_id=None, seed=0
    )
    while True:
        yield pipeline.run()
