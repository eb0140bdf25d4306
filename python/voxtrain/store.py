"""A store's prepared cases, for a training loop of one's own."""

import json
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np

from .program import Error, Json, PathLike

NEWEST_INDEX = 4


class Store:
    """A store in a folder."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).absolute()
        if not (self.folder / "index.h5").is_file():
            raise Error(f"{folder}: has no index.h5; give a folder that `pack` has finished")
        with h5py.File(self.folder / "index.h5") as index:
            if index.attrs["format_version"] > NEWEST_INDEX:
                raise Error(f"{folder}: was packed by a later release; upgrade this package")
            self.plan: Json = json.loads(index.attrs["plan"])
            self.folds = int(index.attrs["folds"])
            self.names: list[str] = [
                name.decode(errors="surrogateescape") for name in index["names"]
            ]
            self.rows = index["rows"][:]
            keys = {"class": "classes", "answers": "answers", "drawn": "drawn"}
            self.targets = {
                key: index[name][:].reshape(len(self.names), -1)
                for key, name in keys.items()
                if name in index and index[name].size
            }

    def dataset(self, fold: int = 0, part: Literal["train", "val", "all"] = "train") -> "Cases":
        """The cases that `fold` trains on, or validates on, or else all of them."""
        if part == "all":
            return Cases(self, list(range(len(self.names))))
        if part not in ("train", "val") or not 0 <= fold < self.folds:
            raise ValueError(f"give a fold from 0 to {self.folds - 1}, and train, val or all")
        folds = self.rows["trains_in" if part == "train" else "validates_in"]
        return Cases(self, np.flatnonzero(folds >> fold & 1).tolist())


class Cases:
    """A dataset for PyTorch's DataLoader. It holds no file open, so workers can share it."""

    def __init__(self, store: Store, rows: list[int]) -> None:
        self.store = store
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> dict[str, Any]:
        row = self.rows[position]
        name = self.store.names[row]
        case: dict[str, Any] = {"case": name}
        with h5py.File(self.store.folder / f"shard-{self.store.rows[row]['shard']:05}.h5") as shard:
            volumes = shard["cases"][name.encode(errors="surrogateescape")]
            case["image"] = volumes["image"][:].astype(np.float32)
            if "mask" in volumes:
                case["mask"] = volumes["mask"][:].astype(np.int64)
        for key, table in self.store.targets.items():
            case[key] = int(table[row, 0]) if key == "class" else table[row]
        return case
