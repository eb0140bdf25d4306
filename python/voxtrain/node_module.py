"""A list of nodes as a PyTorch module, with the parameters' own names."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .network_file import Arrays
from .program import Json

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
}


class Layer:
    """One node. Its methods are named after the ops, and take the node's inputs."""

    def __init__(
        self, node: Json, dimensions: int, tensors: dict[str, Tensor], training: bool
    ) -> None:
        self.node = node
        self.dimensions = dimensions
        self.tensors = tensors
        self.training = training
        self.epsilon = node.get("epsilon", 1e-5)

    def sides(self, key: str, default: int | list[int]) -> list[int]:
        value = self.node.get(key, default)
        return value if isinstance(value, list) else [value] * self.dimensions

    def tensor(self, key: str) -> Any:
        return self.tensors.get(self.node.get(key, f"{self.node['name']}.{key}"))

    def function(self, name: str) -> Any:
        return getattr(functional, f"{name}{self.dimensions}d")

    def conv(self, x: Tensor) -> Tensor:
        dilation = self.sides("dilation", 1)
        same = [
            gap * (taps - 1) // 2
            for gap, taps in zip(dilation, self.sides("kernel", 1), strict=True)
        ]
        return self.function("conv")(
            x,
            self.tensor("weight"),
            self.tensor("bias"),
            self.sides("stride", 1),
            self.sides("padding", same),
            dilation,
            self.node.get("groups", 1),
        )

    linear = conv

    def conv_transpose(self, x: Tensor) -> Tensor:
        return self.function("conv_transpose")(
            x,
            self.tensor("weight"),
            self.tensor("bias"),
            self.sides("stride", 1),
            self.sides("padding", 0),
            self.sides("output_padding", 0),
            self.node.get("groups", 1),
            self.sides("dilation", 1),
        )

    def instance_norm(self, x: Tensor) -> Tensor:
        return torch.group_norm(
            x, x.shape[1], self.tensor("weight"), self.tensor("bias"), self.epsilon
        )

    def group_norm(self, x: Tensor) -> Tensor:
        return torch.group_norm(
            x, self.node.get("groups", 1), self.tensor("weight"), self.tensor("bias"), self.epsilon
        )

    def batch_norm(self, x: Tensor) -> Tensor:
        return functional.batch_norm(
            x,
            *map(self.tensor, ("running_mean", "running_var", "weight", "bias")),
            eps=self.epsilon,
        )

    def layer_norm(self, x: Tensor) -> Tensor:
        return functional.layer_norm(
            x.movedim(1, -1), x.shape[1:2], self.tensor("weight"), self.tensor("bias"), self.epsilon
        ).movedim(-1, 1)

    def scale(self, x: Tensor) -> Tensor:
        for key, apply in (("weight", operator.mul), ("bias", operator.add)):
            if (values := self.tensor(key)) is not None:
                x = apply(x, values.view(-1, *[1] * self.dimensions))
        return x

    def leaky_relu(self, x: Tensor) -> Tensor:
        return functional.leaky_relu(x, self.node.get("slope", 0.01))

    def prelu(self, x: Tensor) -> Tensor:
        return functional.prelu(x, self.tensor("weight"))

    def add(self, *terms: Tensor) -> Tensor:
        return functools.reduce(operator.add, terms)

    def multiply(self, *factors: Tensor) -> Tensor:
        return functools.reduce(operator.mul, factors)

    def concat(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, 1)

    def pad(self, x: Tensor) -> Tensor:
        ends = zip(self.sides("before", 0)[::-1], self.sides("after", 0)[::-1], strict=True)
        return functional.pad(x, [end for pair in ends for end in pair])

    def window(self) -> tuple[list[int], ...]:
        kernel = self.sides("kernel", 1)
        return kernel, self.sides("stride", kernel), self.sides("padding", 0)

    def max_pool(self, x: Tensor) -> Tensor:
        return self.function("max_pool")(x, *self.window(), ceil_mode=self.node.get("ceil", False))

    def mean_pool(self, x: Tensor) -> Tensor:
        return self.function("avg_pool")(
            x, *self.window(), self.node.get("ceil", False), self.node.get("counts_padding", True)
        )

    def global_max_pool(self, x: Tensor) -> Tensor:
        return x.amax(tuple(range(2, x.ndim)), keepdim=True)

    def global_mean_pool(self, x: Tensor) -> Tensor:
        return x.mean(tuple(range(2, x.ndim)), keepdim=True)

    def upsample(self, x: Tensor) -> Tensor:
        mode = self.node.get("mode", "nearest")
        if mode == "nearest":
            return functional.interpolate(x, scale_factor=self.sides("scale", 2))
        return functional.interpolate(
            x,
            scale_factor=self.sides("scale", 2),
            mode="bilinear" if self.dimensions == 2 else "trilinear",
            align_corners=mode == "linear_corners",
        )

    def dropout(self, x: Tensor) -> Tensor:
        rate, unit = self.node.get("rate", 0.5), self.node.get("unit", "value")
        if unit == "sample" and self.training:
            return x * x.new_empty(len(x), *[1] * (x.ndim - 1)).bernoulli_(1 - rate).div_(1 - rate)
        return (self.function("dropout") if unit == "channel" else functional.dropout)(
            x, rate, self.training
        )


def nodes_of_first_output(network: Json) -> list[Json]:
    """Each with its inputs."""
    names = ["image", *(node["name"] for node in network["nodes"])]
    wanted = {network["outputs"][0]}
    nodes: list[Json] = []
    for before, node in zip(names[-2::-1], network["nodes"][::-1], strict=True):
        if node["name"] in wanted:
            nodes.insert(0, {"inputs": [before]} | node)
            wanted.update(nodes[0]["inputs"])
    return nodes


class NodeModule(torch.nn.Module):
    """Gives the finest logits: batch by class, and then z, y and x unless it is a classifier."""

    def __init__(self, network: Json, weights: Arrays) -> None:
        super().__init__()
        self._nodes = nodes_of_first_output(network)
        self._last_readers = {name: node["name"] for node in self._nodes for name in node["inputs"]}
        self._dimensions = network["dimensions"]
        for name, values in weights.items():
            *path, leaf = name.split(".")
            owner = self
            for part in path:
                # Not as an attribute, since a node may be named like a method.
                owner = owner._modules.setdefault(part, torch.nn.Module())
            if leaf.startswith("running_"):
                owner.register_buffer(leaf, torch.from_numpy(values))
            else:
                owner.register_parameter(leaf, torch.nn.Parameter(torch.from_numpy(values)))

    def forward(self, image: Tensor) -> Tensor:
        tensors = self.state_dict(keep_vars=True)
        known = {"image": image}
        for node in self._nodes:
            layer = Layer(node, self._dimensions, tensors, self.training)
            apply = ACTIVATIONS.get(node["op"]) or getattr(layer, node["op"])
            logits = known[node["name"]] = apply(*(known[name] for name in node["inputs"]))
            for name in set(node["inputs"]):
                if self._last_readers[name] == node["name"]:
                    del known[name]
        return logits.flatten(1) if logits.shape[2:].numel() == 1 else logits
