"""What each of PyTorch's operations becomes.

A rule takes the builder, and then all of the operation's arguments in the order of its schema.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .builder import Builder, Memory, Parameter, SampleMask, Shape, Unsupported, Value, require
from .program import Json

Rule = Callable[..., Any]
RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    """The names lack `2d` and `3d`, and the `_` of an operation in place."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


# ---- Filters


def conv_keys(to: Builder, weight: Any, bias: Any, stride: Any, dilation: Any) -> Json:
    return to.filter_keys(weight, bias) | {
        "kernel": weight.shape[2:],
        "stride": to.sides(stride),
        "dilation": to.sides(dilation),
    }


@rule("conv")
def conv(
    to: Builder,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
) -> Value:
    keys = conv_keys(to, weight, bias, stride, dilation)
    if padding == "same":
        require(all(taps % 2 for taps in weight.shape[2:]), "an even kernel is padded unevenly")
    else:
        keys["padding"] = 0 if padding == "valid" else to.sides(padding)
    return to.on_grid("conv", x, channels=to.shape[1], groups=groups, **keys)


@rule("conv_transpose")
def conv_transpose(
    to: Builder,
    x: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    after: Any,
    groups: int,
    dilation: Any,
) -> Value:
    keys = conv_keys(to, weight, bias, stride, dilation)
    return to.on_grid(
        "conv_transpose",
        x,
        channels=to.shape[1],
        groups=groups,
        padding=to.sides(padding),
        output_padding=to.sides(after),
        **keys,
    )


@rule("linear")
def linear(to: Builder, x: Any, weight: Any, bias: Any) -> Value:
    require(
        isinstance(x, Value) and x.channel_axis == len(x.shape) - 1,
        "it mixes voxels, and not channels",
    )
    keys: Json = to.filter_keys(weight, bias) | {"channels": to.shape[-1]}
    if not x.flattened:
        return to.add("linear", x, **keys)
    to.keep(weight, (-1, *x.flattened))
    return to.add("conv", replace(x, flattened=()), kernel=x.flattened[1:], padding=0, **keys)


# ---- Norms


@rule("instance_norm")
def instance_norm(
    to: Builder,
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any,
    _variance: Any,
    _own: bool,
    _momentum: float,
    epsilon: float,
    *_: Any,
) -> Value:
    require(mean is None, "it keeps running statistics")
    return to.on_grid("instance_norm", x, **to.norm_keys(weight, bias, epsilon))


@rule("group_norm")
def group_norm(
    to: Builder, x: Any, groups: int, weight: Any, bias: Any, epsilon: float, *_: Any
) -> Value:
    norm = to.add("group_norm", x, groups=groups, **to.norm_keys(weight, bias, epsilon))
    require(not norm.is_last, "it needs the channels first")
    return norm


@rule("batch_norm")
def batch_norm(
    to: Builder,
    x: Any,
    weight: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    _training: bool,
    _momentum: float,
    epsilon: float,
    *_: Any,
) -> Value:
    name = mean.name.removesuffix(".running_mean") if isinstance(mean, Parameter) else to.place
    norm = to.add("batch_norm", x, name=name, **to.norm_keys(weight, bias, epsilon))
    require(not norm.is_last, "it needs the channels first")
    if mean is not None:
        names = [
            to.keep(mean, name=f"{norm.name}.running_mean"),
            to.keep(variance, name=f"{norm.name}.running_var"),
        ]
        means, variances = (to.weights[str(each)] for each in names)
        if not means.any() and (variances == 1).all():  # it has never been trained
            for each in names:
                del to.weights[str(each)]
    return norm


@rule("layer_norm")
def layer_norm(
    to: Builder, x: Any, shape: Shape, weight: Any, bias: Any, epsilon: float, *_: Any
) -> Value:
    norm = to.add("layer_norm", x, **to.norm_keys(weight, bias, epsilon))
    require(
        len(shape) == 1 and x.channel_axis == len(x.shape) - 1,
        "it is not over each voxel's channels",
    )
    return norm


# ---- Activations and dropout

RULES |= {
    "relu": lambda to, x: to.add("relu", x),
    "leaky_relu": lambda to, x, slope: to.add("leaky_relu", x, slope=slope),
    "gelu": lambda to, x, form: to.add("gelu_tanh" if form == "tanh" else "gelu", x),
    "silu": lambda to, x: to.add("silu", x),
    "sigmoid": lambda to, x: to.add("sigmoid", x),
}


@rule("prelu")
def prelu(to: Builder, x: Any, slopes: Any) -> Value:
    value = to.add("prelu", x, weight=to.keep(slopes), shared=math.prod(slopes.shape) == 1)
    require(not value.is_last or math.prod(slopes.shape) == 1, "it needs the channels first")
    return value


@rule("softmax", "log_softmax")
def softmax(*_: Any) -> None:
    raise Unsupported("voxtrain takes logits, and has no attention")


@rule("dropout")
def dropout(to: Builder, x: Any, rate: float, is_on: bool) -> Any:
    if not is_on or rate == 0:
        return x
    require(isinstance(x, Value), "its input does not come from the image")
    return replace(to.add("dropout", replace(x, flattened=()), rate=rate), flattened=x.flattened)


@rule("feature_dropout")
def feature_dropout(to: Builder, x: Any, rate: float, is_on: bool) -> Any:
    return to.on_grid("dropout", x, rate=rate, unit="channel") if is_on and rate > 0 else x


@rule("new_empty")
def new_empty(to: Builder, *_: Any) -> SampleMask:
    require(set(to.shape[1:]) == {1}, "it is not a draw for each sample")
    return SampleMask()


@rule("bernoulli")
def bernoulli(_to: Builder, mask: Any, kept: Any, *_: Any) -> SampleMask:
    require(
        isinstance(mask, SampleMask) and isinstance(kept, float), "it is not a draw for each sample"
    )
    return SampleMask(kept)


@rule("div")
def div(_to: Builder, mask: Any, divisor: Any) -> SampleMask:
    require(isinstance(mask, SampleMask), "voxtrain has no such operation")
    divided: SampleMask = replace(mask, divisor=divisor)
    return divided


# ---- Several inputs


def combined(to: Builder, op: str, first: Any, second: Any) -> Value:
    x, other = (first, second) if isinstance(first, Value) else (second, first)
    require(isinstance(x, Value), "its input does not come from the image")
    if isinstance(other, SampleMask):
        require(
            op == "multiply" and other.divisor == other.kept,
            "it is not stochastic depth that keeps the mean",
        )
        return to.add("dropout", x, rate=1 - other.kept, unit="sample")
    if isinstance(other, Parameter):
        shape = (1,) * (len(x.shape) - len(other.shape)) + other.shape
        require(
            math.prod(shape) == shape[x.channel_axis] == x.shape[x.channel_axis],
            "its parameter is not one for each channel",
        )
        require(
            other.name in to.trainable, "its other input is a buffer, and only parameters are taken"
        )
        keys: Json = {"weight": False, "bias": False}
        keys["bias" if op == "add" else "weight"] = to.keep(other)
        return to.add("scale", x, **keys)
    require(
        isinstance(other, Value) and len(other.shape) == len(x.shape),
        "it takes maps, or a parameter for each channel, and no constants",
    )
    return to.add(op, x, other)


@rule("add")
def add(to: Builder, first: Any, second: Any, factor: float) -> Value:
    require(factor == 1, "it scales a term")
    return combined(to, "add", first, second)


@rule("mul")
def mul(to: Builder, first: Any, second: Any) -> Value:
    return combined(to, "multiply", first, second)


@rule("cat", "concat", "concatenate")
def cat(to: Builder, parts: list[Any], axis: int) -> Any:
    require(
        isinstance(parts[0], Value) and axis % len(to.shape) == parts[0].channel_axis,
        "it does not join channels",
    )
    return to.add("concat", *parts) if len(parts) > 1 else copy(to, parts[0])


@rule("repeat")
def repeat(to: Builder, x: Any, times: list[int]) -> Any:
    require(
        isinstance(x, Value)
        and len(times) == len(x.shape)
        and math.prod(times) == times[x.channel_axis],
        "it repeats more than the channels",
    )
    return to.add("concat", *[x] * math.prod(times)) if math.prod(times) > 1 else copy(to, x)


@rule("stack")
def stack(_to: Builder, outputs: list[Any], _axis: int) -> list[Any]:
    """Only the module's result can be a list: its outputs for deep supervision."""
    return [*outputs]


# ---- From one grid to another


@rule("pad", "constant_pad_nd")
def pad(to: Builder, x: Any, ends: list[int], *how: Any) -> Any:
    if not any(ends):
        return copy(to, x)
    require(
        set(how) <= {"constant", None, 0} and len(ends) <= 2 * to.dimensions,
        "it pads with more than zeros around the voxels",
    )
    ends = [*ends, *[0] * (2 * to.dimensions - len(ends))]
    return to.on_grid("pad", x, before=ends[-2::-2], after=ends[::-2])


def window(to: Builder, kernel: Any, stride: Any, padding: Any, ceil: bool) -> Json:
    return {
        "kernel": to.sides(kernel),
        "stride": to.sides(stride or kernel),
        "padding": to.sides(padding),
        "ceil": ceil,
    }


@rule("max_pool")
def max_pool(
    to: Builder, x: Any, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil: bool
) -> Value:
    require(set(to.sides(dilation)) == {1}, "it is dilated")
    return to.on_grid("max_pool", x, **window(to, kernel, stride, padding, ceil))


@rule("avg_pool")
def avg_pool(
    to: Builder,
    x: Any,
    kernel: Any,
    stride: Any,
    padding: Any,
    ceil: bool,
    counts_padding: bool,
    divisor: Any,
) -> Value:
    require(divisor is None, "it has a divisor of its own")
    return to.on_grid(
        "mean_pool", x, counts_padding=counts_padding, **window(to, kernel, stride, padding, ceil)
    )


def pooled_to_size(to: Builder, op: str, x: Any) -> Value:
    if set(to.shape[2:]) == {1}:
        return to.on_grid(f"global_{op}", x)
    require(
        isinstance(x, Value)
        and not any(fine % coarse for fine, coarse in zip(x.sides, to.shape[2:], strict=True)),
        "its windows are uneven",
    )
    return to.on_grid(
        op, x, kernel=[fine // coarse for fine, coarse in zip(x.sides, to.shape[2:], strict=True)]
    )


def reduced(to: Builder, op: str, x: Any, axes: Any) -> Value:
    require(isinstance(x, Value), "its input does not come from the image")
    left = {*range(len(x.shape))} - {axis % len(x.shape) for axis in axes or ()}
    require(left == {0, x.channel_axis}, "it is not over all voxels of each channel")
    return replace(to.add(op, x), is_last=x.is_last and len(to.shape) > 2)


RULES |= {
    "adaptive_avg_pool": lambda to, x, _size: pooled_to_size(to, "mean_pool", x),
    "adaptive_max_pool": lambda to, x, _size: (pooled_to_size(to, "max_pool", x), "its indices"),
    "mean": lambda to, x, axes, *_: reduced(to, "global_mean_pool", x, axes),
    "amax": lambda to, x, axes, *_: reduced(to, "global_max_pool", x, axes),
}


def upsampled(to: Builder, x: Any, mode: str) -> Any:
    require(isinstance(x, Value), "its input does not come from the image")
    scale = [fine / coarse for fine, coarse in zip(to.shape[2:], x.sides, strict=True)]
    require(all(times.is_integer() for times in scale), "it does not enlarge by a whole factor")
    return (
        to.on_grid("upsample", x, scale=[*map(int, scale)], mode=mode)
        if max(scale) > 1
        else copy(to, x)
    )


@rule("upsample_nearest", "_upsample_nearest_exact")
def upsample_nearest(to: Builder, x: Any, *_: Any) -> Any:
    return upsampled(to, x, "nearest")


@rule("upsample_bilinear", "upsample_trilinear")
def upsample_bilinear(to: Builder, x: Any, _size: Any, aligns_corners: bool, *_: Any) -> Any:
    return upsampled(to, x, "linear_corners" if aligns_corners else "linear")


# ---- Views and copies, which need no node


def copy(_to: Builder, x: Any, *_: Any) -> Any:
    return replace(x, memory=Memory(x.name)) if isinstance(x, Value) else x


RULES["clone"] = copy


@rule("contiguous", "alias", "_assert_tensor_metadata")
def contiguous(_to: Builder, x: Any, *_: Any) -> Any:
    return x


@rule("view", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "expand_as")
def view(to: Builder, x: Any, *_: Any) -> Any:
    if isinstance(x, Parameter):
        require(math.prod(to.shape) == math.prod(x.shape), "it repeats a parameter")
        return Parameter(x.name, to.shape, is_whole=False)
    require(isinstance(x, Value), "its input does not come from the image")
    if to.shape == x.shape:
        return x
    start = (x.shape[0], x.shape[x.channel_axis])
    if math.prod(x.sides) == 1 and to.shape[:2] == start and not x.flattened:
        # A sum or a product spreads one voxel by itself.
        return Value(x.memory, to.shape, is_spread=math.prod(to.shape[2:]) > 1)
    require(
        not x.is_last and to.shape == (x.shape[0], math.prod(x.shape[1:])),
        "it mixes channels and voxels",
    )
    return Value(x.memory, to.shape, flattened=x.shape[1:])


@rule("permute")
def permute(to: Builder, x: Any, order: list[int]) -> Value:
    require(isinstance(x, Value), "its input does not come from the image")
    last = len(order) - 1
    wanted = [0, last, *range(1, last)] if x.is_last else [0, *range(2, last + 1), 1]
    require([axis % len(order) for axis in order] == wanted, "it moves more than the channels")
    return Value(x.memory, to.shape, not x.is_last, is_spread=x.is_spread)


@rule("movedim")
def movedim(to: Builder, x: Any, source: Any, target: Any) -> Any:
    require(isinstance(source, int), "it moves more than the channels")
    order = [*range(len(to.shape))]
    order.insert(target % len(to.shape), order.pop(source))
    return permute(to, x, order)
