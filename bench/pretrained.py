"""timm's ResNet-18 on the retinas' grades, from its ImageNet weights and afresh.

Run it with the Python of build/peers. It downloads the weights. Finished runs are kept.
"""

import argparse
import csv
import sys
from pathlib import Path

import torch
from published import timm

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
import voxtrain


def pack_grades(arrays: Path, store: Path, enlargement: int) -> None:
    store.parent.mkdir(parents=True, exist_ok=True)
    manifest = store.with_suffix(".csv")
    with manifest.open("w", newline="") as file:
        cells = [f"{arrays.resolve()}:{part}[*]" for part in ("images", "labels")]
        csv.writer(file).writerows([["image", "value"], cells])
    voxtrain.pack(manifest, store, spacing=(1, 1 / enlargement, 1 / enlargement))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arrays", type=Path, help="retina-grade.h5")
    parser.add_argument("out", type=Path)
    parser.add_argument("--starts", nargs="+", default=["pretrained", "afresh"])
    parser.add_argument("--folds", nargs="+", type=int, default=[0])
    parser.add_argument("--enlarge", type=int, default=2, help="the pictures, which are 28 wide")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--learning-rate", type=float)
    options = parser.parse_args()
    store = options.out / f"enlarged-{options.enlarge}/store"
    if not store.exists():
        pack_grades(options.arrays, store, options.enlarge)
    for fold in options.folds:
        for start in options.starts:
            torch.manual_seed(0)
            module = timm().create_model("resnet18.a1_in1k", start == "pretrained", num_classes=1)
            name = f"{start}-fold-{fold}-{options.steps}-steps-{options.learning_rate or 'default'}"
            scores = voxtrain.train(
                store,
                store.parent / name,
                module,
                fold=fold,
                steps=options.steps,
                learning_rate=options.learning_rate,
                validate_every="never",
            )
            print(f"{name}: {scores['mae']:.3f} in {scores['seconds']:.0f} s", flush=True)


if __name__ == "__main__":
    main()
