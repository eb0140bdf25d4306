#!/usr/bin/env python3
"""Turn a trained nnU-Net v2 plain U-Net into a file for `voxtrain train --init-from`.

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
Arrays = dict[str, np.ndarray[Any, Any]]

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


def layers_of(configuration: Json) -> Json:
    architecture = configuration.get("architecture", {})
    layers: Json = architecture.get("arch_kwargs", {})
    if (
        not architecture.get("network_class_name", "").endswith(".PlainConvUNet")
        or not layers["norm_op"].endswith("InstanceNorm3d")
        or {*layers["n_conv_per_stage"], *layers["n_conv_per_stage_decoder"]} != {2}
        or "previous_stage" in configuration
    ):
        raise ValueError(
            "it is not a plain 3-D U-Net of nnU-Net 2.3 or later; give a 3d_fullres one"
        )
    return layers


def renamed(weights: Arrays, stages: int) -> Arrays:
    """The convolutions' biases are left out, since the norm after each cancels it."""
    names = {}
    for stage in range(stages):
        blocks = {f"encoder.{stage}": f"encoder.stages.{stage}.0"}
        if (turn := stages - 2 - stage) >= 0:
            blocks[f"decoder.{stage}"] = f"decoder.stages.{turn}"
            for part in ("weight", "bias"):
                names[f"decoder.{stage}.up.{part}"] = f"decoder.transpconvs.{turn}.{part}"
                names[f"head.{stage}.{part}"] = f"decoder.seg_layers.{turn}.{part}"
        for ours, theirs in blocks.items():
            for block in range(2):
                for part in ("conv.weight", "norm.weight", "norm.bias"):
                    names[f"{ours}.{block}.{part}"] = f"{theirs}.convs.{block}.{part}"
    return {ours: weights[theirs] for ours, theirs in names.items()}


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
    weights: Arrays, arguments: Json, orientation: str, output: Path, mirrored: tuple[int, ...] = ()
) -> None:
    """Along the network's axes that training `mirrored`, either direction will do."""
    plans, dataset = arguments["plans"], arguments["dataset_json"]
    configuration = configuration_of(plans, arguments["configuration"])
    layers = layers_of(configuration)
    if plans.get("image_reader_writer", "").endswith("WithReorient"):
        orientation = "RAS"  # nnU-Net turned each scan so, whatever its file had
    # For each of our z, y and x: the files' axis that runs that way, and then the network's.
    in_files = [max(map(orientation[::-1].find, ends)) for ends in ("SI", "AP", "RL")]
    if len(orientation) != 3 or sorted(in_files) != [0, 1, 2]:
        raise ValueError(f"{orientation} is not an orientation; give one such as RAS or LPS")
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
        layers["features_per_stage"], layers["kernel_sizes"], layers["strides"], strict=True
    )
    plan["network"] = {
        "model": "unet",
        "input_channels": len(plan["channels"]),
        "classes": len(plan.get("regions") or plan["labels"]),
        "patch": ours(configuration["patch_size"]),
        "stages": [
            {"channels": width, "kernel": ours(kernel), "stride": ours(stride)}
            for width, kernel, stride in stages
        ],
        "regions": [region["values"] for region in plan.get("regions", [])],
    }
    plan["spacing"] = ours(configuration["spacing"])
    plan["median_extent"] = ours(
        [round(side) for side in configuration["median_image_size_in_voxels"]]
    )
    plan |= {"batch_size": configuration["batch_size"], "mirror_axes": [False] * 3}

    tensors = renamed(weights, layers["n_stages"])
    with h5py.File(output, "x") as file:
        file.attrs["format"] = np.bytes_("voxtrain model")
        file.attrs["format_version"] = 1
        file.attrs["plan"] = np.bytes_(json.dumps(plan))
        for name, tensor in tensors.items():
            if tensor.ndim == 5:
                tensor = np.flip(tensor.transpose(0, 1, *(2 + axis for axis in axes)), backwards)
            values = np.ascontiguousarray(tensor, np.float32)
            file.create_dataset(f"parameters/{name}", data=values, fletcher32=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="such as fold_0/checkpoint_final.pth")
    parser.add_argument("output", type=Path, help="the .h5 file to write")
    parser.add_argument(
        "--orientation",
        default="RAS",
        help="of the scans that it was trained on, as `voxtrain inspect` gives it (RAS)",
    )
    args = parser.parse_args()
    try:
        saved = importlib.import_module("torch").load(args.checkpoint, "cpu", weights_only=False)
        weights = {name: value.float().numpy() for name, value in saved["network_weights"].items()}
        mirrored = saved.get("inference_allowed_mirroring_axes") or ()
        convert(weights, saved["init_args"], args.orientation.upper(), args.output, mirrored)
    except KeyError as error:
        sys.exit(f"{args.checkpoint}: it has no {error}; give a checkpoint that nnU-Net v2 wrote")
    except (OSError, ValueError) as error:
        sys.exit(f"{args.checkpoint}: {error}")
    print(f"wrote {args.output}")


if __name__ == "__main__":
    main()
