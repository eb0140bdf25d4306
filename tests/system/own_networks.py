"""Holds given networks against PyTorch. It runs in the peers' Python, for test_own_networks.py."""

import argparse
import copy
import json
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import h5py
import numpy as np
import onnxruntime
import torch
from torch import nn
from torch.nn import functional

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "bench")]
import voxtrain  # noqa: E402
from published import published  # noqa: E402
from torch_step import dice_and_cross_entropy  # noqa: E402

ONE_STEP = Path(shutil.which("voxtrain")).parents[1] / "tests/one_step"
STEPS = {"steps": 3, "batch_size": 3, "precision": "fp32", "threads": 1, "fold": "all", "seed": 1}


class Medley(nn.Module):
    """The operations that the published ones lack, in 2-D."""

    def __init__(self, channels, classes):
        super().__init__()
        self.stem = nn.Conv2d(channels, 16, 4, 2, 1)
        self.fresh = nn.Sequential(nn.BatchNorm2d(16), nn.PReLU(16), nn.Dropout2d(0.2))
        self.layers = nn.ModuleList(
            [
                nn.Conv2d(16, 16, 3, padding=2, dilation=2, groups=4),
                nn.Conv2d(16, 16, 7, padding="same", groups=16),
            ]
        )
        self.mix = nn.Sequential(
            nn.LayerNorm(16), nn.Linear(16, 16), nn.GELU("tanh"), nn.Dropout(0.1)
        )
        self.gamma = nn.Parameter(torch.rand(16))
        self.excite = nn.Sequential(nn.Flatten(), nn.Linear(16, 16), nn.Sigmoid())
        self.up = nn.ConvTranspose2d(48, 8, 3, 2, 1, 1, groups=2)
        self.head = nn.Conv2d(8, classes, 1)

    def forward(self, image):
        x = self.fresh(self.stem(image))
        for layer in (*self.layers, self.layers[0]):
            x = x + functional.silu(layer(x))
        x = x + self.mix(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) * self.gamma.view(1, -1, 1, 1)
        x = x * self.excite(functional.adaptive_max_pool2d(x, 1)).view(len(x), -1, 1, 1)
        coarse = functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False)
        corners = functional.interpolate(
            coarse, scale_factor=2, mode="bilinear", align_corners=True
        )
        return self.head(self.up(torch.cat([x, corners, functional.pad(x, (1, -1, -2, 2))], 1)))


def build(name, classes, is_small, is_trained=True):
    torch.manual_seed(0)
    module = Medley(1, classes) if name == "Medley" else published(name, 1, classes, is_small)
    for part in module.modules():
        if is_trained and isinstance(part, nn.BatchNorm2d):
            part.running_mean.normal_(0, 0.1)
            part.running_var.uniform_(0.5, 1.5)
            part.weight.data.uniform_(0.5, 1)
    return module


def error_of(ours, theirs):
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def sides_for(name, is_small):
    if name in ("resnet18", "Medley"):
        return (32, 40)
    return (32, 32, 32) if name == "BasicUNet" or not is_small else (8, 16, 24)


def step_in_pytorch(module, images, labels):
    module = copy.deepcopy(module).double()
    for part in module.modules():
        part.training = not isinstance(part, nn.BatchNorm2d | nn.Dropout | nn.Dropout2d)
    outputs = module(images.double())
    if torch.is_tensor(outputs):
        outputs = outputs.unbind(1) if outputs.ndim > images.ndim else [outputs]
    loss_of = functional.cross_entropy if labels.ndim == 1 else dice_and_cross_entropy
    loss = sum(loss_of(logits, labels) / 2**i for i, logits in enumerate(outputs)) / (
        2 - 2 ** (1 - len(outputs))
    )
    loss.backward()
    gradients = {
        name: each.grad.numpy().ravel()
        for name, each in module.named_parameters()
        if each.grad is not None
    }
    return outputs[0].detach().movedim(1, -1).numpy().ravel(), loss.item(), gradients


def compare_a_step(name, folder, is_small, devices):
    module = build(name, 3, is_small)
    sides = sides_for(name, is_small)
    images = torch.randn(2, 1, *sides)
    labels = torch.randint(3, (2,) if name == "resnet18" else (2, *sides))
    logits, loss, gradients = step_in_pytorch(module, images, labels)
    voxtrain.save_network(module, folder / "net.json")
    with h5py.File(folder / "batch.h5", "w") as file:
        file.attrs.update(format=np.bytes_("voxtrain test fixture"), format_version=1)
        shape = np.int32([2, *(1, *sides)[-3:], 1, 3])
        for key, values in (
            ("shape", shape),
            ("images", images.numpy()),
            ("labels", labels.numpy().astype(np.uint8)),
        ):
            file.create_dataset(key, data=values, chunks=values.shape, fletcher32=True)
    found = {}
    for device in devices:
        subprocess.run(
            [ONE_STEP, device, folder / "net.json", folder / "batch.h5", folder / "step.h5"],
            check=True,
        )
        with h5py.File(folder / "step.h5") as step:
            ours = [step["gradients"][name][...].ravel() for name in gradients]
            found[f"{device} logits"] = error_of(step["logits"][:], logits)
            found[f"{device} loss"] = abs(float(step["loss"][0]) - loss)
            found[f"{device} gradients"] = error_of(
                np.concatenate(ours), np.concatenate([*gradients.values()])
            )
        (folder / "step.h5").unlink()
    return found


def compare_runs(name, folder, is_small, store):
    classes = len(voxtrain.Store(store).plan["labels"])
    module = build(name, classes, is_small, is_trained=name != "Medley")
    sides = sides_for(name, is_small)
    voxtrain.save_network(module, folder / "net.json")
    losses = {}
    for how, options in {
        "one": {},
        "three": {"ranks": 3},
        "split": {"ranks": 2, "split": 2},
    }.items():
        voxtrain.train(
            store, folder / how, folder / "net.json", patch_size=sides, **STEPS, **options
        )
        with h5py.File(folder / how / "results.h5") as results:
            losses[how] = results["train/loss"][:]
    found = {
        f"losses on {how}": float(np.abs(losses[how] - losses["one"]).max())
        for how in ("three", "split")
    }

    images = torch.randn(2, 1, *sides)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        before = module.eval()(images).numpy()
        voxtrain.load_weights(module, folder / "one")
        after = module(images).numpy()
        assert error_of(before, after) > 1e-3
        found["to_torch"] = error_of(voxtrain.to_torch(folder / "one")(images).numpy(), after)
    voxtrain.export(folder / "one", folder / "net.onnx")
    session = onnxruntime.InferenceSession(folder / "net.onnx")
    volumes = images.reshape(2, 1, *(1, *sides)[-3:]).numpy()
    found["onnx"] = error_of(session.run(None, {"image": volumes})[0].reshape(after.shape), after)
    if name != "resnet18":
        voxtrain.export(folder / "one", folder / "bundle", bundle=True)
        sys.path.append(str(folder / "bundle"))
        from scripts.network import Network

        with torch.no_grad():
            logits = Network(folder / "bundle/models")(torch.from_numpy(volumes).transpose(2, 4))
        found["bundle"] = error_of(logits.transpose(2, 4).numpy().reshape(after.shape), after)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--masks", help="a store")
    parser.add_argument("--classes", help="a store of 2-D cases, for resnet18")
    parser.add_argument("--devices", default="cpu")
    parser.add_argument("--full-size", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    errors = {}
    for name in args.names:
        (args.folder / name).mkdir(parents=True)
        given = (name, args.folder / name, not args.full_size)
        store = args.classes if name == "resnet18" else args.masks
        errors[name] = compare_a_step(*given, args.devices.split(",")) | compare_runs(*given, store)
    print(json.dumps(errors))
