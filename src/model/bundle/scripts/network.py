"""The network in PyTorch: `models/layers.json` lists it, and `model.pt` has its weights."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional

from .scans import Json

# By their names in ONNX. Each takes its layer's entry, and then that layer's inputs.
OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "Conv": lambda how, x, weight, bias=None: functional.conv3d(
        x, weight, bias, how["strides"], how["pads"][:3], how["dilations"], how["group"]
    ),
    "ConvTranspose": lambda how, x, weight, bias=None: functional.conv_transpose3d(
        x,
        weight,
        bias,
        how["strides"],
        how["pads"][:3],
        how["output_padding"],
        how["group"],
        how["dilations"],
    ),
    # With channels last, PyTorch's sums on a CPU are too coarse for a large patch.
    "InstanceNormalization": lambda how, x, scale, shift: torch.group_norm(
        x.contiguous(), x.shape[1], scale, shift, how["epsilon"]
    ),
    "BatchNormalization": lambda how, x, scale, shift, mean, variance: functional.batch_norm(
        x, mean.detach(), variance.detach(), scale, shift, eps=how["epsilon"]
    ),
    "MaxPool": lambda how, x: functional.max_pool3d(
        x, how["kernel_shape"], how["strides"], how["pads"][:3], ceil_mode=bool(how["ceil_mode"])
    ),
    "AveragePool": lambda how, x: functional.avg_pool3d(
        x,
        how["kernel_shape"],
        how["strides"],
        how["pads"][:3],
        bool(how["ceil_mode"]),
        bool(how["count_include_pad"]),
    ),
    "GlobalMaxPool": lambda _, x: x.amax((2, 3, 4), keepdim=True),
    "GlobalAveragePool": lambda _, x: x.mean((2, 3, 4), keepdim=True),
    "ReduceMean": lambda how, x: x.mean(how["axes"], keepdim=True),
    "Resize": lambda how, x, _, scales: functional.interpolate(
        x,
        scale_factor=scales[2:].tolist(),
        mode=how["mode"].replace("linear", "trilinear"),
        align_corners=how["coordinate_transformation_mode"] == "align_corners" or None,
    ),
    "Pad": lambda _, x, pads: functional.pad(x, pads.view(2, -1).flip(1).T.flatten().tolist()),
    "Shape": lambda _, x: torch.tensor(x.shape),
    "Reshape": lambda _, x, sides: x.reshape([side or x.shape[0] for side in sides.tolist()]),
    "Identity": lambda _, x: x,
    "Relu": lambda _, x: x.relu(),
    "PRelu": lambda _, x, slopes: torch.where(x > 0, x, x * slopes),
    "Erf": lambda _, x: x.erf(),
    "Tanh": lambda _, x: x.tanh(),
    "Sqrt": lambda _, x: x.sqrt(),
    "Mul": lambda _, x, y: x * y,
    "Div": lambda _, x, y: x / y,
    "LeakyRelu": lambda how, x: functional.leaky_relu(x, how["alpha"]),
    "Concat": lambda how, *parts: torch.cat(parts, how["axis"]),
    "Softmax": lambda how, x: x.softmax(how["axis"]),
    "Sigmoid": lambda _, x: x.sigmoid(),
    "Log": lambda _, x: x.log(),
    "Add": lambda _, x, y: x + y,
    "Sub": lambda _, x, y: x - y,
    "Max": lambda _, x, y: torch.maximum(x, y),
    "Mean": lambda _, *members: sum(members) / len(members),
}


class Network(torch.nn.Module):
    """Logits, from prepared patches. Both are batch, channel, x, y, z in RAS."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.onnx_layers: list[Json] = json.loads(Path(folder, "layers.json").read_text("utf-8"))
        for name, values in torch.load(Path(folder, "model.pt"), "cpu", weights_only=True).items():
            *path, leaf = name.split(".")
            owner = self
            for part in path:
                # Not as an attribute, since a node may be named like a method.
                owner = owner._modules.setdefault(part, torch.nn.Module())
            if path:
                owner.register_parameter(leaf, torch.nn.Parameter(values))
            else:  # constants, which are not learnt
                owner.register_buffer(leaf, values)
        self.last_use = {name: layer for layer in self.onnx_layers for name in layer["inputs"]}

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        known = self.state_dict(keep_vars=True) | {"image": patches.transpose(2, 4), "": None}
        for layer in self.onnx_layers:
            inputs = [known[name] for name in layer["inputs"]]
            known[layer["output"]] = OPERATIONS[layer["operation"]](layer, *inputs)
            for name in set(layer["inputs"]):
                if self.last_use[name] is layer:
                    del known[name]
        return known["logits"].transpose(2, 4)
