"""NET.json, and its file of weights."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .program import Json

Arrays = dict[str, np.ndarray[Any, Any]]


@dataclass
class NetworkFile:
    network: Json
    weights: Arrays
    lineage: Arrays = field(default_factory=dict)  # what training the weights have had
    is_pooled: bool = False  # known only of one that was traced

    def write(self, path: Path) -> None:
        weights = path.with_suffix(".weights.h5")
        with h5py.File(weights, "w") as file:
            file.attrs["format"] = np.bytes_("voxtrain weights")
            file.attrs["format_version"] = 1
            for group, arrays in (("parameters", self.weights), ("lineage", self.lineage)):
                for name, values in arrays.items():
                    # voxtrain checks that each is one whole chunk.
                    layout = {"chunks": values.shape, "fletcher32": True} if values.size else {}
                    file.create_dataset(f"{group}/{name}", data=values, **layout)
        header = {key: value for key, value in self.network.items() if key != "nodes"} | {
            "weights": weights.name
        }
        nodes = ",\n    ".join(map(json.dumps, self.network["nodes"]))
        path.write_text(
            f'{json.dumps(header)[:-1]},\n  "nodes": [\n    {nodes}\n  ]\n}}\n', "utf-8"
        )

    @classmethod
    def read(cls, path: Path) -> "NetworkFile":
        """One that `voxtrain export --network` wrote."""
        network = json.loads(path.read_text("utf-8"))
        with h5py.File(path.parent / network["weights"]) as file:
            weights, lineage = (
                {name: values[...] for name, values in file[group].items()}
                for group in ("parameters", "lineage")
            )
        return cls(network, weights, lineage)
