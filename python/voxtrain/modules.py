"""From PyTorch's modules to the program's networks, and back."""

import re
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .network_file import NetworkFile
from .program import Error, Json, PathLike, run

if TYPE_CHECKING:
    import torch

# On a module, so that training it again knows which cases it has seen.
LINEAGE = "_voxtrain_lineage"


def save_network(
    module: "torch.nn.Module",
    path: PathLike,
    input_channels: int | None = None,
    patch_size: Sequence[int] | str | int | None = None,
) -> list[str]:
    """Writes NET.json and its weights. Returns the parameters that need no gradient.

    `patch_size` is used only if the module takes no other size.
    """
    from .translation import translate

    sides = (
        [int(side) for side in re.findall(r"\d+", str(patch_size))]
        if isinstance(patch_size, str | int)
        else patch_size
    )
    file = translate(module, input_channels, sides)
    file.lineage = getattr(module, LINEAGE, {})
    file.write(Path(path))
    return [
        name
        for name, values in module.named_parameters(remove_duplicate=False)
        if name in file.weights and not values.requires_grad
    ]


def exported(run_folder: PathLike, options: dict[str, Any]) -> NetworkFile:
    with tempfile.TemporaryDirectory(prefix="voxtrain-") as folder:
        run("export", run_folder, network=Path(folder, "network.json"), **options)
        return NetworkFile.read(Path(folder, "network.json"))


def norms_to_replace(module: "torch.nn.Module", nodes: list[Json]) -> dict[str, "torch.nn.Module"]:
    """For the batch norms that had no statistics, the norms that were trained in their place."""
    from torch import nn

    parts = dict(module.named_modules(remove_duplicate=False))
    norms: dict[str, nn.Module] = {}
    for node in nodes:
        old = parts.get(node["name"])
        if node["op"] == "batch_norm" or not isinstance(old, nn.modules.batchnorm._BatchNorm):
            continue
        if type(old) not in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d):
            raise Error(
                f"{node['name']}: was trained as a norm of each sample, "
                f"which cannot replace a {type(old).__name__}; use to_torch"
            )
        groups = old.num_features if node["op"] == "instance_norm" else 1
        new = nn.GroupNorm(groups, old.num_features, old.eps, old.affine)
        new.weight, new.bias = old.weight, old.bias
        norms |= {path: new for path, part in parts.items() if part is old}
    return norms


def load_weights(module: "torch.nn.Module", run_folder: PathLike, **options: Any) -> None:
    """Puts a run's weights into the module that it was trained from. `best=True` takes best.h5."""
    import torch

    file = exported(run_folder, options)
    norms = norms_to_replace(module, file.network["nodes"])
    own = module.state_dict()
    # A batch norm that is used twice has a second copy of its statistics, which never change.
    weights = {
        name: values
        for name, values in file.weights.items()
        if name in own or ".running_" not in name
    }
    if strangers := [
        name
        for name, values in weights.items()
        if name not in own or own[name].numel() != values.size
    ]:
        raise Error(
            f"{run_folder}: has weights that this module has no place for, "
            f"such as {strangers[0]}; give the module that was trained, or use to_torch"
        )
    for name, values in weights.items():
        own[name].copy_(torch.from_numpy(values).reshape(own[name].shape))
    for name, norm in norms.items():
        module.set_submodule(name, norm)
    if norms:
        warnings.warn(
            f"{len({*norms.values()})} batch norms had no statistics, "
            "and are now the GroupNorms that were trained in their place",
            stacklevel=2,
        )
    setattr(module, LINEAGE, file.lineage)


def to_torch(run_folder: PathLike, **options: Any) -> "torch.nn.Module":
    """Any run's network, in evaluation mode. It takes prepared patches, and gives logits."""
    from .node_module import NodeModule

    file = exported(run_folder, options)
    module = NodeModule(file.network, file.weights).eval()
    setattr(module, LINEAGE, file.lineage)
    return module
