#!/usr/bin/env python3
"""Turn the networks that nnU-Net v2 has trained into voxtrain's model files.

It needs PyTorch and h5py. A checkpoint can run code when it is loaded, so give only one you trust.
"""

import argparse
import importlib
import json
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np

Json = dict[str, Any]
Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]

BLOCK = ("conv.weight", "norm.weight", "norm.bias")
NORMALISATIONS = {
    "CTNormalization": "clipped",
    "ZScoreNormalization": "per_case",
    "NoNormalization": "none",
    "RescaleTo01Normalization": "unit_range",
    "RGBTo01Normalization": "rgb",
}


def configuration_of(plans: Json, name: str) -> Json:
    own: Json = plans["configurations"][name]
    return configuration_of(plans, own["inherits_from"]) | own if "inherits_from" in own else own


def layers_before_2_3(configuration: Json) -> Json:
    strides = configuration["pool_op_kernel_sizes"]
    first, most = configuration["UNet_base_num_features"], configuration["unet_max_num_features"]
    return {
        "kind": configuration["UNet_class_name"],
        "features_per_stage": [min(first << stage, most) for stage in range(len(strides))],
        "kernel_sizes": configuration["conv_kernel_sizes"],
        "strides": strides,
        "n_conv_per_stage": configuration["n_conv_per_stage_encoder"],
        "n_conv_per_stage_decoder": configuration["n_conv_per_stage_decoder"],
    }


def layers_of(configuration: Json) -> Json:
    """In the words of nnU-Net 2.3, with three sides to everything, and the encoder's `blocks`."""
    if "previous_stage" in configuration:
        raise ValueError("it is the second half of a cascade; give a 3d_fullres or 3d_lowres one")
    if architecture := configuration.get("architecture"):
        layers: Json = architecture["arch_kwargs"] | {"kind": architecture["network_class_name"]}
    else:
        layers = layers_before_2_3(configuration)
    kind = layers["kind"].rpartition(".")[2]
    decoder_convolutions = {"PlainConvUNet": 2, "ResidualEncoderUNet": 1}
    if (
        {*layers["n_conv_per_stage_decoder"]} != {decoder_convolutions.get(kind)}
        or "InstanceNorm" not in layers.get("norm_op", "InstanceNorm")
        or not layers.get("nonlin", "LeakyReLU").endswith("LeakyReLU")
    ):
        raise ValueError(
            f"its {kind} is not one of nnU-Net's usual plain or residual U-Nets; give one that is"
        )
    return layers | {
        "is_residual": kind == "ResidualEncoderUNet",
        "blocks": layers.get("n_blocks_per_stage") or layers["n_conv_per_stage"],
        "kernel_sizes": [in_3d(kernel) for kernel in layers["kernel_sizes"]],
        "strides": [in_3d(stride) for stride in layers["strides"]],
    }


def in_3d(sides: list[Any], first: float = 1) -> list[Any]:
    return [first, *sides][-3:]


def pooled_skip(projection: Array, stride: list[int]) -> Array:
    """An average over 2 voxels and a 1-voxel filter, as one filter of 3 with a stride of 2."""
    z, y, x = (np.array([0, 0.5, 0.5] if step == 2 else [1.0]) for step in stride)
    taps: Array = projection * z[:, None, None] * y[:, None] * x
    return taps


def renamed(weights: Arrays, layers: Json) -> Arrays:
    """The convolutions' biases are left out, since the norm after each cancels it."""
    if any(name.endswith("running_mean") for name in weights):
        raise ValueError("it was trained with batch norm; give one with instance norm")
    weights = {
        name.removeprefix("module.").removeprefix("_orig_mod."): (
            values[:, :, None] if values.ndim == 4 else values
        )
        for name, values in weights.items()
    }
    tensors: Arrays = {}

    def take(ours: str, theirs: str, parts: tuple[str, ...] = BLOCK) -> None:
        tensors.update({f"{ours}.{part}": weights[f"{theirs}.{part}"] for part in parts})

    widths, is_residual = layers["features_per_stage"], layers["is_residual"]
    if is_residual:
        take("stem", "encoder.stem.convs.0")
    for stage, (width, stride) in enumerate(zip(widths, layers["strides"], strict=True)):
        ours, theirs = f"encoder.{stage}", f"encoder.stages.{stage}"
        for block in range(layers["blocks"][stage]):
            if is_residual:
                take(f"{ours}.{block}.0", f"{theirs}.blocks.{block}.conv1")
                take(f"{ours}.{block}.1", f"{theirs}.blocks.{block}.conv2")
            else:
                take(f"{ours}.{block}", f"{theirs}.0.convs.{block}")
        if is_residual and stage > 0:
            skip = f"{ours}.0.skip.conv.weight"
            tensors[skip] = np.eye(width)[..., None, None, None]
            if width != widths[stage - 1]:
                take(f"{ours}.0.skip", f"{theirs}.blocks.0.skip.{int(max(stride) > 1)}")
            tensors[skip] = pooled_skip(tensors[skip], stride)
        if (turn := len(widths) - 2 - stage) >= 0:
            take(f"decoder.{stage}.up", f"decoder.transpconvs.{turn}", ("weight", "bias"))
            take(f"head.{stage}", f"decoder.seg_layers.{turn}", ("weight", "bias"))
            for block in range(layers["n_conv_per_stage_decoder"][turn]):
                take(f"decoder.{stage}.{block}", f"decoder.stages.{turn}.convs.{block}")
    return tensors


def channels_of(plans: Json, configuration: Json, dataset: Json) -> list[Json]:
    channels = []
    for index, scheme in enumerate(configuration["normalization_schemes"]):
        kind = NORMALISATIONS[scheme]
        if kind == "per_case" and configuration["use_mask_for_norm"][index]:
            kind = "nonzero"
        name = (dataset.get("channel_names") or dataset["modality"])[str(index)]
        channels.append({"name": name, "normalisation": kind})
        if kind == "clipped":
            found = plans["foreground_intensity_properties_per_channel"][str(index)]
            keys = {
                "low": "percentile_00_5",
                "high": "percentile_99_5",
                "mean": "mean",
                "deviation": "std",
            }
            channels[-1] |= {ours: found[theirs] for ours, theirs in keys.items()}
    return channels


def labelling_of(dataset: Json) -> Json:
    entries = {
        name: [int(value) for value in np.ravel(values)]
        for name, values in dataset["labels"].items()
        if name != "ignore"
    }
    names = {values[0]: name for name, values in entries.items() if len(values) == 1}
    values = sorted({value for each in entries.values() for value in each})
    labelling: Json = {
        "labels": [{"name": names.get(value, str(value)), "value": value} for value in values]
    }
    if any(len(each) > 1 for each in entries.values()):
        regions = [(name, each) for name, each in entries.items() if each != [0]]
        labelling["regions"] = [
            {"name": name, "values": each, "painted": painted}
            for (name, each), painted in zip(regions, dataset["regions_class_order"], strict=True)
        ]
    return labelling


def convert(
    weights: Arrays,
    arguments: Json,
    orientation: str | None,
    output: Path,
    mirrored: tuple[int, ...] = (),
) -> None:
    """Along the network's axes that training `mirrored`, either direction will do."""
    plans, dataset = arguments["plans"], arguments["dataset_json"]
    configuration = configuration_of(plans, arguments["configuration"])
    layers = layers_of(configuration)
    reader = plans.get("image_reader_writer", "")
    if reader.endswith(("WithReorient", "NaturalImage2DIO")):
        orientation = "RAS"  # nnU-Net turned each scan so, or its axes are a picture's as ours are
    if not orientation:
        raise ValueError(
            "nnU-Net read its scans as their files lay, and does not record how that was; give the "
            "--orientation that `voxtrain inspect` shows for them, such as RAS or LPS"
        )
    # For each of our z, y and x: the files' axis that runs that way, and then the network's.
    in_files = [max(map(orientation[::-1].find, ends)) for ends in ("SI", "AP", "RL")]
    if len(orientation) != 3 or sorted(in_files) != [0, 1, 2]:
        raise ValueError(f"{orientation} is not an orientation; give one such as RAS or LPS")
    if len(configuration["patch_size"]) == 2:
        mirrored = (0, *(axis + 1 for axis in mirrored))  # slices have no order
    axes = [plans["transpose_backward"][axis] for axis in in_files]
    backwards = tuple(
        2 + axis
        for axis, end in enumerate("IPL")
        if end in orientation and axes[axis] not in mirrored
    )
    if backwards:
        print(
            "warning: its filters are reversed, which is not exact; fine-tune it before use",
            file=sys.stderr,
        )

    def ours(triple: list[Any]) -> list[Any]:
        return [triple[axis] for axis in axes]

    plan = labelling_of(dataset)
    plan["channels"] = channels_of(plans, configuration, dataset)
    stages = zip(
        *(layers[key] for key in ("features_per_stage", "kernel_sizes", "strides", "blocks")),
        strict=True,
    )
    plan["network"] = {
        "model": "resunet" if layers["is_residual"] else "unet",
        "pools_skips": layers["is_residual"],
        "input_channels": len(plan["channels"]),
        "classes": len(plan.get("regions") or plan["labels"]),
        "patch": ours(in_3d(configuration["patch_size"])),
        "stages": [
            {"channels": width, "kernel": ours(kernel), "stride": ours(stride), "blocks": blocks}
            for width, kernel, stride, blocks in stages
        ],
        "regions": [region["values"] for region in plan.get("regions", [])],
    }
    plan["keeps_slices"] = is_2d = len(configuration["patch_size"]) == 2
    plan["pictures"] = reader.endswith("NaturalImage2DIO")
    thickness = plans["original_median_spacing_after_transp"][0] if is_2d else 1
    plan["spacing"] = ours(in_3d(configuration["spacing"], 1 if plan["pictures"] else thickness))
    plan["median_extent"] = ours(
        [round(side) for side in in_3d(configuration["median_image_size_in_voxels"])]
    )
    plan |= {"batch_size": configuration["batch_size"], "mirror_axes": [False] * 3}

    tensors = renamed(weights, layers)
    with h5py.File(output, "x") as file:
        file.attrs["format"] = np.bytes_("voxtrain model")
        file.attrs["format_version"] = 2 if is_2d or layers["is_residual"] else 1
        file.attrs["plan"] = np.bytes_(json.dumps(plan))
        for name, tensor in tensors.items():
            if tensor.ndim == 5:
                tensor = np.flip(tensor.transpose(0, 1, *(2 + axis for axis in axes)), backwards)
            values = np.ascontiguousarray(tensor, np.float32)
            # voxtrain checks that each tensor is one whole chunk.
            file.create_dataset(
                f"parameters/{name}", data=values, chunks=values.shape, fletcher32=True
            )


def convert_file(checkpoint: Path, orientation: str | None, output: Path) -> None:
    try:
        saved = importlib.import_module("torch").load(checkpoint, "cpu", weights_only=False)
        weights = {name: value.float().numpy() for name, value in saved["network_weights"].items()}
        mirrored = saved.get("inference_allowed_mirroring_axes") or ()
        output.parent.mkdir(parents=True, exist_ok=True)
        convert(weights, saved["init_args"], orientation, output, mirrored)
    except KeyError as error:
        sys.exit(f"{checkpoint}: it has no {error}; give a checkpoint that nnU-Net v2 wrote")
    except (OSError, ValueError) as error:
        sys.exit(f"{checkpoint}: {error}")
    print(f"wrote {output}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "checkpoint", type=Path, help="such as fold_0/checkpoint_final.pth, or the folds' folder"
    )
    parser.add_argument(
        "output", type=Path, help="the .h5 file to write, or a folder for the folds"
    )
    parser.add_argument(
        "--orientation",
        type=str.upper,
        help="of the scans that it was trained on, as `voxtrain inspect` gives it",
    )
    args = parser.parse_args()
    if not args.checkpoint.is_dir():
        return convert_file(args.checkpoint, args.orientation, args.output)
    # nnU-Net's own ensemble leaves out fold_all.
    folds = sorted(args.checkpoint.glob("fold_[0-9]*/"))
    if not folds:
        sys.exit(f"{args.checkpoint}: it has no fold_0 or the like; give their folder, or one .pth")
    checkpoints = [fold / "checkpoint_final.pth" for fold in folds]
    if unfinished := [path for path in checkpoints if not path.exists()]:
        sys.exit(f"{unfinished[0]}: is missing; finish that fold, or convert each .pth on its own")
    for checkpoint in checkpoints:
        output = args.output / checkpoint.parent.name.replace("_", "-") / "model.h5"
        convert_file(checkpoint, args.orientation, output)


if __name__ == "__main__":
    main()
