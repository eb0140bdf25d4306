"""A list of nodes while it is being written, and what a traced graph's tensors stand for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .network_file import Arrays
from .program import Json

Shape = tuple[int, ...]


class Unsupported(Exception):
    pass


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsupported(otherwise)


@dataclass
class Memory:
    """The node that a tensor holds now. An operation in place changes it for all views."""

    name: str


@dataclass(frozen=True)
class Value:
    memory: Memory
    shape: Shape
    is_last: bool = False  # whether the channels come after the voxels
    flattened: Shape = ()  # the channels and the sides of a map that has become one row
    is_spread: bool = False  # whether the nodes hold one voxel of it, where PyTorch repeats that

    @property
    def name(self) -> str:
        return self.memory.name

    @property
    def channel_axis(self) -> int:
        return len(self.shape) - 1 if self.is_last else 1

    @property
    def sides(self) -> Shape:
        return self.shape[1:-1] if self.is_last else self.shape[2:]


@dataclass(frozen=True)
class Parameter:
    name: str
    shape: Shape
    is_whole: bool = True  # or else a view of it


@dataclass(frozen=True)
class SampleMask:
    """A draw for each sample, as stochastic depth makes it."""

    kept: float = 1
    divisor: float = 1


@dataclass
class Builder:
    dimensions: int
    state: dict[str, Any]
    trainable: set[str]
    shape: Shape = ()  # of the result of the operation at hand
    place: str = ""  # its submodule
    nodes: list[Json] = field(default_factory=list)
    weights: Arrays = field(default_factory=dict)

    def value(self, name: str, is_last: bool = False) -> Value:
        return Value(Memory(name), self.shape, is_last)

    def add(self, op: str, *inputs: Any, name: str = "", **keys: Any) -> Value:
        require(
            all(isinstance(each, Value) for each in inputs),
            "its input does not come from the image",
        )
        require(
            not any(each.flattened for each in inputs),
            "only a linear layer can read a flattened map",
        )
        require(
            len({each.is_last for each in inputs}) == 1,
            "its inputs have their channels in different places",
        )
        taken = {"image", *(node["name"] for node in self.nodes)}
        stem = name or ".".join(filter(None, [self.place, op]))
        name = stem if stem not in taken else f"{stem}-{len(self.nodes)}"
        self.nodes.append(
            {"name": name, "op": op, "inputs": [each.name for each in inputs], **keys}
        )
        result = self.value(name, inputs[0].is_last)
        is_one_voxel = all(each.is_spread or math.prod(each.sides) == 1 for each in inputs)
        was_spread = any(each.is_spread for each in inputs) and math.prod(result.sides) > 1
        return replace(result, is_spread=is_one_voxel and was_spread)

    def on_grid(self, op: str, x: Any, **keys: Any) -> Value:
        require(
            isinstance(x, Value) and not x.is_last and len(x.sides) == self.dimensions,
            f"it needs a {self.dimensions}-D map with its channels first",
        )
        require(not x.is_spread, "it reads a pooled map that was expanded")
        return self.add(op, x, **keys)

    def keep(self, parameter: Any, shape: Sequence[int] = (-1,), name: str = "") -> str | bool:
        """Returns what a node calls it."""
        if parameter is None:
            return False
        require(
            isinstance(parameter, Parameter) and parameter.name in self.state,
            "its weights are worked out, or are not in the module's state",
        )
        name = name or parameter.name
        self.weights[name] = (
            self.state[parameter.name].detach().float().cpu().numpy().reshape(shape)
        )
        return name

    def filter_keys(self, weight: Any, bias: Any) -> Json:
        require(
            isinstance(weight, Parameter) and weight.is_whole,
            "its weights are worked out, and are not a parameter",
        )
        return {"weight": self.keep(weight, weight.shape), "bias": self.keep(bias)}

    def norm_keys(self, weight: Any, bias: Any, epsilon: float) -> Json:
        return {"weight": self.keep(weight), "bias": self.keep(bias), "epsilon": epsilon}

    def sides(self, values: int | Sequence[int]) -> list[int]:
        listed = [values] if isinstance(values, int) else [*values]
        return listed * self.dimensions if len(listed) == 1 else listed
