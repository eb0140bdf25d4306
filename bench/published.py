"""Published networks, as their libraries build them."""

import functools
from typing import Any

import torch
from monai.networks import nets


@functools.cache
def timm() -> Any:
    # PyPI's torchvision cannot load its operators into conda's PyTorch, and timm uses none of them.
    for name in ("nms", "qnms"):
        torch.library.define(
            f"torchvision::{name}", "(Tensor boxes, Tensor scores, float overlap) -> Tensor"
        )
    import timm

    return timm


def published(name: str, channels: int, classes: int, is_small: bool = False) -> Any:
    """With the library's own widths and depths, unless it is to be small enough for a test."""
    ports = {"spatial_dims": 3, "in_channels": channels, "out_channels": classes}
    if name == "SegResNet":
        return nets.SegResNet(
            **ports, **({"blocks_down": (1, 1, 1), "blocks_up": (1, 1)} if is_small else {})
        )
    if name == "DynUNet":
        strides = [1, 2, 2, (1, 2, 2)]
        widths = [4, 8, 16, 16] if is_small else None
        return nets.DynUNet(
            **ports,
            kernel_size=[3] * 4,
            strides=strides,
            upsample_kernel_size=strides[1:],
            filters=widths,
            deep_supervision=True,
            res_block=True,
        )
    if name == "BasicUNet":
        return nets.BasicUNet(**ports, **({"features": (4, 4, 8, 8, 8, 4)} if is_small else {}))
    if name == "UNet":
        widths = [4, 8, 16] if is_small else [16, 32, 64, 128]
        return nets.UNet(**ports, channels=widths, strides=[2] * (len(widths) - 1), num_res_units=2)
    if name == "MedNeXt" and is_small:
        return nets.MedNeXt(
            **ports,
            init_filters=8,
            blocks_down=(1, 1),
            blocks_bottleneck=1,
            blocks_up=(1, 1),
            kernel_size=3,
            use_residual_connection=True,
            deep_supervision=True,
        )
    if name == "MedNeXt":
        return nets.MedNeXtS(**ports)
    return timm().create_model(name, in_chans=channels, num_classes=classes)
