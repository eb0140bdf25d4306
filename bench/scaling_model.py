#!/usr/bin/env python3
"""A model, not a measurement: the time to train the 128³ U-Net on many H100s. Nothing is timed.

Each count of GPUs takes the batch and the split that `train` would, and the steps that its rule for
large batches gives in place of --steps at a batch of 2. The work of a step, and the bytes that it
sends, are counted by `voxtrain bench floor`. No exchange is taken to overlap any work.
"""

import argparse
import json
import math
import subprocess
from dataclasses import dataclass
from typing import Any

GPUS_A_NODE = 8

# As in src/train/resolve_settings.cpp and recipe.cpp.
OWN_BATCH = 2
MOST_USEFUL_BATCH = 64
MOST_USEFUL_PARTS = 8

# By H100s, the batch and the seconds of 3-D U-Net in MLPerf v3.1: medians of NVIDIA's logs.
MLPERF = {8: (56, 719), 72: (56, 115), 768: (84, 40)}


@dataclass(frozen=True)
class Link:
    bytes_per_second: float
    latency: float

    def seconds(self, size: float, messages: float) -> float:
        return size / self.bytes_per_second + messages * self.latency


def layout(gpus: int) -> tuple[int, int]:
    """The default batch, and the parts of a sample."""
    splits = [parts for parts in range(1, MOST_USEFUL_PARTS + 1) if gpus % parts == 0]
    parts = next((each for each in splits if gpus // each <= MOST_USEFUL_BATCH), splits[-1])
    replicas = gpus // parts
    return 2 * replicas if 2 * replicas <= MOST_USEFUL_BATCH else replicas, parts


def steps_at(batch: int, own_steps: int) -> int:
    times = batch / OWN_BATCH
    return max(1, round(own_steps / min(times, math.sqrt(8 * times))))


def floor(samples: int, parts: int, gpus: int) -> dict[str, Any]:
    command = ["voxtrain", "bench", "floor", "--json", "--patch-size", "128", "--recipe", "fast"]
    command += ["--batch-size", str(samples), "--split", str(parts), "--ranks", str(gpus)]
    return dict(json.loads(subprocess.check_output(command)))


def work_seconds(costs: list[dict[str, Any]], slowdown: float, launch: float) -> float:
    kernels = [cost for cost in costs if cost["name"] not in ("exchange", "wait")]
    return float(sum(slowdown * cost["seconds"] + launch * cost["count"] for cost in kernels))


def halo_seconds(costs: list[dict[str, Any]], link: Link) -> float:
    # An exchange's bytes are those sent and those received, which travel at the same time.
    exchanges = [cost for cost in costs if cost["name"] == "exchange"]
    return sum(link.seconds(cost["bytes"] / 2, cost["count"]) for cost in exchanges)


def gradient_seconds(sent_bytes: float, gpus: int, nvlink: Link, network: Link) -> float:
    """Gradients go to their owners, and weights come back. The norm's sum between them goes round
    twice, with next to no bytes."""
    nodes = gpus // GPUS_A_NODE
    passes = 4
    whole = sent_bytes / (1 - 1 / gpus)
    within = nvlink.seconds((1 - 1 / GPUS_A_NODE) * whole, passes * (GPUS_A_NODE - 1))
    between = network.seconds((1 - 1 / nodes) * whole, passes * math.log2(nodes))
    return within + between


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "gpus",
        type=int,
        nargs="*",
        default=[8, 16, 32, 64, 72, 128, 256, 512, 768],
        help=f"in nodes of {GPUS_A_NODE}",
    )
    parser.add_argument("--steps", type=int, default=250_000, help="to the Dice, at a batch of 2")
    for name, default, meaning in (
        ("slowdown", 2.5, "of a kernel, against its floor"),
        ("launch", 3, "µs more for each operation"),
        ("nvlink", 450, "GB/s of a GPU, each way"),
        ("nvlink-latency", 10, "µs a message"),
        ("network", 3200, "Gb/s of a node, each way"),
        ("network-latency", 20, "µs a message"),
    ):
        parser.add_argument(f"--{name}", type=float, default=default, help=meaning)
    args = parser.parse_args()
    if any(gpus <= 0 or gpus % GPUS_A_NODE for gpus in args.gpus):
        parser.error(f"give whole nodes: multiples of {GPUS_A_NODE} GPUs")
    if min(args.steps, args.slowdown, args.nvlink, args.network) <= 0:
        parser.error("--steps, --slowdown, --nvlink and --network must be positive")
    return args


def main() -> None:
    args = parse_arguments()
    nvlink = Link(1e9 * args.nvlink, 1e-6 * args.nvlink_latency)
    network = Link(1e9 * args.network / 8, 1e-6 * args.network_latency)
    share_of_network = Link(network.bytes_per_second / GPUS_A_NODE, network.latency)

    print("GPUs  batch  parts   steps  work ms  halos ms  sums ms  model s  MLPerf s (batch)")
    for gpus in args.gpus:
        batch, parts = layout(gpus)
        counted = floor(batch * parts // gpus, parts, gpus)
        costs = counted["operations"]
        work = work_seconds(costs, args.slowdown, 1e-6 * args.launch)
        halos = halo_seconds(costs, share_of_network if GPUS_A_NODE % parts else nvlink)
        sums = gradient_seconds(counted["sent_bytes"], gpus, nvlink, network)
        steps = steps_at(batch, args.steps)
        line = f"{gpus:4} {batch:6} {parts:6} {steps:7} {1e3 * work:8.1f} {1e3 * halos:9.1f}"
        line += f" {1e3 * sums:8.1f} {steps * (work + halos + sums):8.0f}"
        if gpus in MLPERF:
            their_batch, their_seconds = MLPERF[gpus]
            line += f" {their_seconds:9} ({their_batch})"
        print(line)
    print("This is a model; nothing ran. MLPerf's times are of another network and dataset.")


if __name__ == "__main__":
    main()
