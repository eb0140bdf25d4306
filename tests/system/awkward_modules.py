"""Modules with traps for their translation. It runs in the peers' Python, for test_networks.py."""

import json
import sys
import warnings
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))
import voxtrain


class Twice(nn.Module):
    """Its norm has two names, and it adds in place to a copy."""

    def __init__(self, classes):
        super().__init__()
        self.stem = nn.Conv3d(1, 4, 3, padding=1)
        self.norm = nn.BatchNorm3d(4)
        self.again = nn.Sequential(self.norm)
        self.mix = nn.Linear(4, 4)
        self.head = nn.Conv3d(4, classes, 1)

    def forward(self, image):
        x = self.again(self.stem(image))
        y = x.movedim(1, -1).contiguous()
        y += self.mix(y)
        return self.head(x + y.movedim(-1, 1))


class Spreading(nn.Conv2d):
    def forward(self, x):
        return x + super().forward(x.mean((2, 3), keepdim=True).expand_as(x).relu())


class PaddedBySize(nn.Conv2d):
    def forward(self, x):
        return super().forward(functional.pad(x, (x.shape[-1] % 2, 1) * 2)).mean((2, 3))


def refusal_of(module, path):
    try:
        voxtrain.save_network(module, path)
    except voxtrain.Error as error:
        return str(error)
    return ""


store, folder = sys.argv[1], Path(sys.argv[2])
torch.set_num_threads(1)
quick = {"steps": 2, "patch_size": 8, "threads": 1, "fold": "all"}
images = torch.randn(2, 1, 8, 8, 8)
module = Twice(len(voxtrain.inspect(store)["plan"]["labels"])).eval()
voxtrain.train(store, folder / "twice", module, **quick)
with warnings.catch_warnings(action="ignore"):
    voxtrain.load_weights(module, folder / "twice")
torch.testing.assert_close(
    voxtrain.to_torch(folder / "twice")(images), module(images), atol=1e-4, rtol=0
)

net = folder / "net.json"
assert "expanded" in refusal_of(Spreading(2, 2, 3, padding=1), net)
assert "give patch_size" in refusal_of(PaddedBySize(1, 2, 3, 2), net)

net.write_text(json.dumps({"nodes": [{"op": "conv", "channels": "outputs", "name": "half"}]}))
voxtrain.train(store, folder / "half", net, **quick)
assert voxtrain.to_torch(folder / "half")(images).shape == module(images).shape
