"""From a module to a list of nodes, by way of the graph that `torch.export` traces."""

import copy
import math
import operator
import re
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from .aten import RULES
from .builder import Builder, Parameter, Unsupported, Value
from .network_file import NetworkFile
from .program import Error

# A module that gives the same nodes for both is taken to have no size of its own.
TRIAL_SIDES = (128, 192)
ODD_SIDE = 129  # and odd after every halving


class SharingTensors(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0] if function is torch.Tensor.__deepcopy__ else function(*args, **kwargs or {})


def copy_for_training(module: nn.Module) -> nn.Module:
    """With its dropout and its deep supervision, but with fixed batch norms.

    Tracing replaces a module's lists, which breaks one whose parts share a list, as DynUNet's do.
    """
    with SharingTensors():
        twin = copy.deepcopy(module, {id(values): values for values in module.parameters()})
    for part in twin.modules():
        part.training = not isinstance(part, nn.modules.batchnorm._BatchNorm)
    return twin


def apply_rule(builder: Builder, call: Any, known: dict[Any, Any]) -> Any:
    if call.target is operator.getitem:
        return known[call.args[0]][call.args[1]]
    if not hasattr(call.target, "_schema"):
        raise Unsupported("it is not an operation of CNNs")
    full_name = call.target._schema.name.partition("::")[2]
    rule = RULES.get(re.sub(r"([123]d)?_?$", "", full_name))
    if rule is None:
        raise Unsupported("voxtrain has no such operation")
    formal = call.target._schema.arguments
    given = (
        {each.name: each.default_value for each in formal}
        | dict(zip((each.name for each in formal), call.args, strict=False))
        | call.kwargs
    )
    arguments = torch.fx.node.map_arg(given, known.__getitem__)
    result = rule(builder, *arguments.values())
    if full_name == "contiguous" and not call.args[0].meta["val"].is_contiguous():
        return RULES["clone"](builder, result)
    changed = next(iter(arguments.values()))
    if full_name.endswith("_") and isinstance(changed, Value):
        changed.memory.name = result.name  # which all of its views see
        return changed
    return result


def trace(module: nn.Module, channels: int, sides: Sequence[int]) -> NetworkFile:
    example = next(module.parameters()).new_zeros(()).expand(2, channels, *sides).contiguous()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = torch.export.export(copy_for_training(module), (example,), strict=False)
    except Exception as error:
        raise Error(
            f"{type(module).__name__}: PyTorch cannot trace it "
            f"on an input of {list(example.shape)}: {error}"
        ) from error
    signature = program.graph_signature
    # A tensor that is reached by several paths goes by the first, as in `named_parameters`.
    tensors = dict(module.named_parameters(remove_duplicate=False)) | dict(
        module.named_buffers(remove_duplicate=False)
    )
    first = {id(values): name for name, values in reversed(tensors.items())}
    paths = signature.inputs_to_parameters | signature.inputs_to_buffers
    names = {key: first[id(tensors[path])] for key, path in paths.items()}
    builder = Builder(
        len(sides), module.state_dict(), {names[key] for key in signature.inputs_to_parameters}
    )
    known: dict[Any, Any] = {}
    for call in program.graph.nodes:
        example_result = call.meta.get("val")
        builder.shape = tuple(
            getattr(
                example_result[0] if isinstance(example_result, tuple) else example_result,
                "shape",
                (),
            )
        )
        if call.name in names:
            known[call] = Parameter(names[call.name], builder.shape)
        elif call.op == "placeholder":
            known[call] = (
                builder.value("image")
                if call.name in signature.user_inputs
                else "a constant tensor"
            )
        elif call.op != "output":
            builder.place = [
                path for path, _ in call.meta.get("nn_module_stack", {"": ("", "")}).values()
            ][-1]
            try:
                known[call] = apply_rule(builder, call, known)
            except Unsupported as error:
                raise Error(
                    f"{type(module).__name__}: {call.target} in {builder.place or 'its forward'}: "
                    f"{error}; change the module"
                ) from None
    results = [known[result] for result in program.graph.output_node().args[0] if result in known]
    outputs = [
        value for result in results for value in (result if isinstance(result, list) else [result])
    ]
    sigmoids = {node["name"] for node in builder.nodes if node["op"] == "sigmoid"}
    if not outputs or any(
        not isinstance(value, Value) or value.is_last or value.name in sigmoids for value in outputs
    ):
        raise Error(
            f"{type(module).__name__}: must return logits, "
            "with the channels after the batch and no sigmoid; change the module"
        )
    network = {
        "name": type(module).__name__,
        "dimensions": len(sides),
        "input_channels": channels,
        "outputs": [value.name for value in outputs],
        "nodes": builder.nodes,
    }
    return NetworkFile(network, builder.weights, is_pooled=math.prod(outputs[0].sides) == 1)


def holds_at_odd_sizes(module: nn.Module, file: NetworkFile) -> bool:
    """A classifier's patch need not be a multiple of its strides, and its padding may follow."""
    if not file.is_pooled:
        return True
    sides = [ODD_SIDE] * file.network["dimensions"]
    try:
        return trace(module, file.network["input_channels"], sides).network == file.network
    except Error:
        return False


def translate(module: nn.Module, channels: int | None, patch: Sequence[int] | None) -> NetworkFile:
    filters = [
        values for values in module.parameters() if values.ndim in (4, 5) and values.shape[0] > 1
    ]
    if not filters:
        raise Error(f"{type(module).__name__}: has no 2-D or 3-D convolution; give a CNN")
    dimensions = max(values.ndim for values in filters) - 2
    channels = channels or filters[0].shape[1]
    try:
        first, second = (trace(module, channels, [side] * dimensions) for side in TRIAL_SIDES)
    except Error as error:
        if patch is None:
            raise Error(
                f"{error}\nIf it takes only one size, give that as patch_size."
            ) from error.__cause__
    else:
        if first.network == second.network and holds_at_odd_sizes(module, first):
            return first
        if patch is None:
            raise Error(
                f"{type(module).__name__}: its layers depend on its input's size; give patch_size"
            )
    sides = [*patch] * dimensions if len(patch) == 1 else [*patch][-dimensions:]
    pinned = trace(module, channels, sides)
    pinned.network["patch"] = sides
    return pinned
