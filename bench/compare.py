#!/usr/bin/env python3
"""Time voxtrain and a peer in alternating runs, and print the ratio of their throughputs.

compare.py torch [OPTION...]     `bench step` against torch_step.py --channels-last; with
                                 --every-way, also against its plain and its compiled form; with
                                 --network NAME, of one of published.py's
compare.py model --data FOLDER   a second `Model.predict` of a scan against `predict` started afresh
compare.py busy [OPTION...]      `bench step` beside one busy process against its quiet speed
compare.py ranks [OPTION...]     two one-thread ranks against twice one, at two samples a rank
compare.py split [OPTION...]     one 128³ sample over two one-thread ranks against one such rank
compare.py feed --dali PYTHON    `bench feed` against nnU-Net's, MONAI's and DALI's loaders
compare.py pack --data FOLDER    `pack` against nnU-Net's planning and preprocessing
compare.py predict --data FOLDER `predict` against nnU-Net's, with one network and mirroring
compare.py gzip --data FOLDER    `predict` of four large scans, made from those, with a small
                                 network, against `gzip --test` of the same files
compare.py all                   each of these but `model`, `busy`, `ranks` and `split`
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import nibabel
import numpy as np
from scipy import ndimage

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
import voxtrain

HERE = Path(__file__).resolve().parent
PEERS = Path(sys.executable).parent
CORES = sorted(os.sched_getaffinity(0))
BENCH_STEP = ["voxtrain", "bench", "step", "--json"]

# A rate, and the peak MiB where that is known.
Trial = Callable[[], tuple[float, int]]


def call(*words: object) -> str:
    ended = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{ended.stdout}{ended.stderr}")
    return ended.stdout


def reported(*words: object, factor: int = 1) -> Trial:
    def trial() -> tuple[float, int]:
        output = call(*words)
        result = json.loads(output[output.rfind("\n{") + 1 :])
        return factor * result["samples_per_second"], result["peak_rss_mib"]

    return trial


def timed(*words: object, output: Path) -> Trial:
    """Whole runs a minute, start-up included."""

    def trial() -> tuple[float, int]:
        shutil.rmtree(output, ignore_errors=True)
        start = time.perf_counter()
        call(*words)
        return 60 / (time.perf_counter() - start), 0

    return trial


def compare(title: str, ours: Trial, peers: dict[str, Trial], rounds: int) -> None:
    print(title, flush=True)
    trials = {"voxtrain": ours, **peers}
    results = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    for name in trials:
        rates, peaks = zip(*(each[name] for each in results), strict=True)
        ratios = [each["voxtrain"][0] / each[name][0] for each in results]
        line = f"  {name:10} {statistics.median(rates):8.3f}"
        line += f"  {max(peaks):6} MiB" if max(peaks) else ""
        if name in peers:
            own = statistics.median(each["voxtrain"][0] for each in results)
            ratio = own / statistics.median(rates)
            line += f"  ratio {ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(line, flush=True)


def torch_step(options: list[str], rounds: int, every_way: bool = False, network: str = "") -> None:
    # The two have different defaults, and in both the later of two values wins.
    native = json.loads(call(*BENCH_STEP, "--device", "cpu", "--steps", 1, "--patch-size", 16))
    options = ["--device", "cpu", "--precision", native["precision"], "--batch-size", "2", *options]
    ways = {"PyTorch": ["--channels-last"]}
    if every_way:
        ways |= {"plain": [], "compiled": ["--channels-last", "--compile"]}
    with tempfile.TemporaryDirectory() as work:
        ours, theirs = options, options
        if network:
            from published import published

            voxtrain.save_network(published(network, 1, 3), f"{work}/net.json")
            ours, theirs = [*options, "--model", f"{work}/net.json"], [*options, "--model", network]
        compare(
            f"Samples/s with {' '.join(theirs)}",
            reported(*BENCH_STEP, *ours),
            {
                name: reported(sys.executable, HERE / "torch_step.py", *way, *theirs)
                for name, way in ways.items()
            },
            rounds,
        )


def loaded_model(dataset: Path, work: Path, rounds: int) -> None:
    voxtrain.pack(dataset, work / "store")
    voxtrain.train(work / "store", work / "run", train_for="30s", fold="all")
    scan = min((dataset / "imagesTr").glob("[!.]*"))

    def again() -> tuple[float, int]:
        start = time.perf_counter()
        model.predict(scan)
        return 60 / (time.perf_counter() - start), 0

    with voxtrain.Model(work / "run") as model:
        model.predict(scan)
        afresh = timed(
            "voxtrain", "predict", work / "run", scan, work / "masks", output=work / "masks"
        )
        compare("Scans a minute", again, {"afresh": afresh}, rounds)


def busy(options: list[str], rounds: int) -> None:
    quiet = reported(*BENCH_STEP, "--device", "cpu", *options)

    def disturbed() -> tuple[float, int]:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
            try:
                return quiet()
            finally:
                neighbour.kill()

    compare("Samples/s beside one busy process", disturbed, {"quiet": quiet}, rounds)


def ranks(options: list[str], rounds: int) -> None:
    def on(count: int) -> Trial:
        size = ["--device", "cpu", "--threads", 1, "--batch-size", 2 * count]
        return reported("mpirun", "-n", count, *BENCH_STEP, *size, *options, factor=2 // count)

    compare("Samples/s on two ranks", on(2), {"twice one": on(1)}, rounds)


def split(options: list[str], rounds: int) -> None:
    def over(parts: int) -> Trial:
        size = ["--patch-size", 128, "--batch-size", 1, "--split", parts]
        way = ["--device", "cpu", "--threads", 1, "--precision", "fp32"]
        return reported("mpirun", "-n", parts, *BENCH_STEP, *size, *way, *options)

    compare("Samples/s with a sample over two ranks", over(2), {"one rank": over(1)}, rounds)


def for_nnunet(dataset: Path, work: Path) -> tuple[list[object], Path]:
    """The command that plans and preprocesses the dataset, and the folder that this fills."""
    os.environ |= {
        f"nnUNet_{part}": str(work / part) for part in ("raw", "preprocessed", "results")
    }
    (work / "raw").mkdir()
    (work / "raw/Dataset001_Bench").symlink_to(dataset.resolve())
    processes = ["-npfp", len(CORES), "-np", len(CORES)]
    command = [PEERS / "nnUNetv2_plan_and_preprocess", "-d", 1, "-c", "3d_fullres", *processes]
    return command, work / "preprocessed/Dataset001_Bench"


def feed(dali: Path | None, work: Path, rounds: int) -> None:
    call("voxtrain", "synth", work / "scans", "--cases", 6, "--size", 256)
    call("voxtrain", "pack", work / "scans", work / "store")
    preprocess, preprocessed = for_nnunet(work / "scans", work)
    call(*preprocess)
    for shard in (work / "store").glob("shard-*"):
        with h5py.File(shard) as file:
            for name, case in file["cases"].items():
                np.save(work / f"{name}-image.npy", case["image"][0].astype(np.float32))
                np.save(work / f"{name}-mask.npy", case["mask"][:])

    one_core = ["taskset", "--cpu-list", CORES[0]]
    peers = {
        name: reported(
            *one_core, python, HERE / "peer_feed.py", name.lower().replace("-", ""), folder
        )
        for name, python, folder in (
            ("nnU-Net", sys.executable, preprocessed),
            ("MONAI", sys.executable, work),
            ("DALI", dali, work),
        )
        if python
    }
    ours = [*one_core, "voxtrain", "bench", "feed", work / "store", "--json", "--device", "cpu"]
    ours += ["--patch-size", 128, "--mirror-axes", "all"]
    compare(
        "Augmented 128³ patches/s on one core", reported(*ours, "--load", "resident"), peers, rounds
    )
    streamed = reported(*ours, "--fetch-only", "--load", "streamed", "--cache-size", 0)
    compare(
        "Fetched alone: resident, and streamed with no cache",
        reported(*ours, "--fetch-only", "--load", "resident"),
        {"streamed": streamed},
        rounds,
    )


def pack(dataset: Path, work: Path, rounds: int) -> None:
    preprocess, preprocessed = for_nnunet(dataset, work)
    ours = timed(
        "mpirun",
        "-n",
        len(CORES),
        "voxtrain",
        "pack",
        dataset,
        work / "store",
        output=work / "store",
    )
    compare("Packings a minute", ours, {"nnU-Net": timed(*preprocess, output=preprocessed)}, rounds)


def predict(dataset: Path, work: Path, rounds: int, cases: int) -> None:
    call(*for_nnunet(dataset, work)[0])
    model = Path(call(sys.executable, HERE / "untrained_nnunet.py").splitlines()[-1])
    call(
        sys.executable,
        HERE.parent / "scripts/from_nnunet.py",
        model / "fold_0/checkpoint_final.pth",
        work / "model.h5",
    )
    (work / "scans").mkdir()
    for mask in sorted((dataset / "labelsTr").iterdir())[:cases]:
        for channel in (dataset / "imagesTr").glob(f"{mask.name.split('.')[0]}_????.*"):
            shutil.copy(channel, work / "scans")
    masks = work / "masks"
    ours = [
        "voxtrain",
        "predict",
        work / "model.h5",
        work / "scans",
        masks,
        "--device",
        "cpu",
        "--mirror-axes",
        "all",
    ]
    theirs = [
        PEERS / "nnUNetv2_predict_from_modelfolder",
        "-i",
        work / "scans",
        "-o",
        masks,
        "-m",
        model,
        "-f",
        0,
    ]
    theirs += ["-device", "cpu", "-npp", 1, "-nps", 1]
    compare(
        f"Predictions a minute, with --cases {cases}",
        timed(*ours, output=masks),
        {"nnU-Net": timed(*theirs, output=masks)},
        rounds,
    )


def write_large_scan(source: Path, target: Path, seed: int) -> None:
    """512 by 512 by 400 voxels in a scanner's orientation, with a scanner's noise. The source is
    repeated along the body, and lies in air."""
    values = np.asarray(nibabel.Nifti1Image.from_filename(source).dataobj, dtype=np.float32)
    body = ndimage.zoom(values, [400 / values.shape[0], 300 / values.shape[1], 1], order=1)
    slices = np.pad(np.arange(body.shape[2]), (0, 400), "reflect")[:400]
    scan = np.pad(body[:, :, slices], [(56, 56), (106, 106), (0, 0)], constant_values=-1000)
    scan += 12 * np.random.default_rng(seed).standard_normal(scan.shape, dtype=np.float32)
    affine = np.diag([-0.8, -0.8, 1.25, 1])
    nibabel.Nifti1Image(np.maximum(scan, -1024).astype(np.int16), affine).to_filename(target)


def against_gzip(dataset: Path, work: Path, rounds: int) -> None:
    call("voxtrain", "pack", dataset, work / "store")
    small = [
        "--spacing",
        "6x6x6",
        "--channels",
        "16,32,64",
        "--patch-size",
        "24",
        "--device",
        "cpu",
    ]
    call("voxtrain", "train", work / "store", work / "run", "--train-for", "8s", *small)
    (work / "scans").mkdir()
    for seed, source in enumerate(sorted((dataset / "imagesTr").iterdir())[:4]):
        write_large_scan(source, work / "scans" / source.name, seed)
    masks = work / "masks"
    compare(
        "Four large scans a minute",
        timed(
            "voxtrain",
            "predict",
            work / "run",
            work / "scans",
            masks,
            "--device",
            "cpu",
            output=masks,
        ),
        {"gzip": timed("gzip", "--test", *(work / "scans").iterdir(), output=masks)},
        rounds,
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    with_itself = {"busy": busy, "ranks": ranks, "split": split}
    parser.add_argument(
        "against",
        choices=("torch", *with_itself, "feed", "pack", "predict", "gzip", "model", "all"),
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--dali", type=Path, help="the Python of bench/dali.yml")
    parser.add_argument("--data", type=Path, help="a dataset in nnU-Net's layout")
    parser.add_argument("--cases", type=int, default=1, help="of it, to predict")
    parser.add_argument("--every-way", action="store_true")
    parser.add_argument("--network", default="", help="of published.py, instead of the U-Net")
    args, options = parser.parse_known_args()
    if args.against in ("pack", "predict", "gzip", "model") and not args.data:
        parser.error("give --data")

    if args.against == "all":
        torch_step(["--steps", "3"], args.rounds)
        torch_step(["--steps", "1", "--batch-size", "9"], args.rounds)
    elif args.against == "torch":
        torch_step(options, args.rounds, args.every_way, args.network)
    elif args.against == "model":
        with tempfile.TemporaryDirectory() as work:
            loaded_model(args.data, Path(work), args.rounds)
    elif args.against in with_itself:
        with_itself[args.against](options, args.rounds)
    for name, benchmark, given in (
        ("feed", feed, args.dali),
        ("pack", pack, args.data),
        ("predict", partial(predict, cases=args.cases), args.data),
        ("gzip", against_gzip, args.data),
    ):
        if args.against in (name, "all") and (given or name == "feed"):
            with tempfile.TemporaryDirectory() as work:
                benchmark(given, Path(work), args.rounds)


if __name__ == "__main__":
    main()
