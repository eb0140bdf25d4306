"""Saves an untrained model of each kind as nnU-Net would, with its outputs. Needs the peers."""

import copy
import sys
from pathlib import Path

import numpy as np
import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

NETWORKS = "dynamic_network_architectures.architectures."
KERNELS = [[1, 3, 3], [3, 3, 3], [3, 3, 3]]
STRIDES = [[1, 1, 1], [1, 2, 2], [2, 2, 2]]
PATCH = [8, 16, 24]


def architecture(is_residual, dimensions):
    layers = {
        "n_stages": 3,
        "features_per_stage": [4, 8, 8],
        "conv_op": f"torch.nn.modules.conv.Conv{dimensions}d",
        "kernel_sizes": [kernel[-dimensions:] for kernel in KERNELS],
        "strides": [stride[-dimensions:] for stride in STRIDES],
        "n_blocks_per_stage" if is_residual else "n_conv_per_stage": [1, 3, 2],
        "n_conv_per_stage_decoder": [1, 1] if is_residual else [2, 2],
        "conv_bias": True,
        "norm_op": f"torch.nn.modules.instancenorm.InstanceNorm{dimensions}d",
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    }
    kind = "unet.ResidualEncoderUNet" if is_residual else "unet.PlainConvUNet"
    return {
        "architecture": {
            "network_class_name": NETWORKS + kind,
            "arch_kwargs": layers,
            "_kw_requires_import": ["conv_op", "norm_op", "nonlin"],
        }
    }


def before_2_3(kind, decoder):
    return {
        "UNet_class_name": kind,
        "UNet_base_num_features": 4,
        "unet_max_num_features": 8,
        "n_conv_per_stage_encoder": [2, 2, 2],
        "n_conv_per_stage_decoder": decoder,
        "num_pool_per_axis": [1, 2, 2],
        "pool_op_kernel_sizes": STRIDES,
        "conv_kernel_sizes": KERNELS,
    }


KINDS = {
    "plain": (3, architecture(False, 3)),
    "residual": (3, architecture(True, 3)),
    "2d": (2, architecture(False, 2)),
    "2d-residual": (2, architecture(True, 2)),
    "2d-pictures": (2, architecture(False, 2)),
    "old": (3, before_2_3("PlainConvUNet", [2, 2])),
    "old-residual": (3, before_2_3("ResidualEncoderUNet", [1, 1])),
}


def save(folder, kind, scan, folds):
    dimensions, layers = KINDS[kind]
    configuration = layers | {
        "patch_size": PATCH[-dimensions:],
        "median_image_size_in_voxels": PATCH[-dimensions:],
        "spacing": [1.0] * dimensions,
        "batch_size": 2,
        "normalization_schemes": ["NoNormalization"],
        "use_mask_for_norm": [False],
    }
    plans = {
        "configurations": {"ours": configuration},
        "transpose_backward": [0, 1, 2],
        "original_median_spacing_after_transp": [5.0, 1.0, 1.0],  # unlike the scan's
        "image_reader_writer": "NaturalImage2DIO" if "pictures" in kind else "SimpleITKIO",
    }
    dataset = {"channel_names": {"0": "noNorm"}, "labels": {"background": 0, "a": 1, "b": 2}}
    planned = PlansManager(copy.deepcopy(plans)).get_configuration("ours")
    probabilities = []
    for fold in range(folds):
        network = get_network_from_plans(
            planned.network_arch_class_name.replace("residual_unet", "unet"),  # where it now is
            planned.network_arch_init_kwargs,
            planned.network_arch_init_kwargs_req_import,
            1,
            3,
            deep_supervision=False,
        )
        for parameter in network.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        arguments = {"plans": plans, "configuration": "ours", "dataset_json": dataset}
        (folder / f"fold_{fold}").mkdir(parents=True)
        torch.save(
            {"network_weights": network.state_dict(), "init_args": arguments},
            folder / f"fold_{fold}/checkpoint_final.pth",
        )
        logits = (
            network(scan[None, None])[0]
            if dimensions == 3
            else network(scan[:, None]).transpose(0, 1)
        )
        probabilities.append(logits.softmax(0).detach().numpy())
    np.save(folder / "probabilities.npy", np.mean(probabilities, 0))


if __name__ == "__main__":
    torch.manual_seed(0)
    values = torch.randint(1, 9, PATCH).float()
    np.save(Path(sys.argv[1]) / "scan.npy", values.numpy())
    for name in KINDS:
        save(Path(sys.argv[1]) / name, name, values, 5 if name == "plain" else 1)
