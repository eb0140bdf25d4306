"""Train and apply networks on medical images, by starting the voxtrain program.

Each command is a function, whose options are keywords. PyTorch is imported only by the calls that
take or give a module.
"""

from .commands import (
    compare,
    convert,
    doctor,
    evaluate,
    export,
    inspect,
    pack,
    predict,
    report,
    summary,
    synth,
    train,
)
from .model import Model
from .modules import load_weights, save_network, to_torch
from .program import Error, Paused, UsageError, find_program
from .store import Store

__all__ = [
    "Error",
    "Model",
    "Paused",
    "Store",
    "UsageError",
    "compare",
    "convert",
    "doctor",
    "evaluate",
    "export",
    "find_program",
    "inspect",
    "load_weights",
    "pack",
    "predict",
    "report",
    "save_network",
    "summary",
    "synth",
    "to_torch",
    "train",
]
