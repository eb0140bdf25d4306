#!/usr/bin/env python3
"""Time two commands in alternating runs, and print the ratio of their throughputs.

compare.py torch [OPTION...]   `bench step` against torch_step.py --channels-last
compare.py ranks               two one-thread ranks against twice one, at two samples a rank
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

BENCH_STEP = ["voxtrain", "bench", "step", "--json"]


def measure(command: list[str]) -> tuple[float, int]:
    """Samples a second, and peak MiB."""
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return result["samples_per_second"], result["peak_rss_mib"]


def compare(ours: list[str], baseline: list[str], baseline_factor: int, rounds: int) -> None:
    ratios = []
    for _ in range(rounds):
        our_rate, our_memory = measure(ours)
        rate, memory = measure(baseline)
        ratios.append(our_rate / (baseline_factor * rate))
        print(f"{our_rate:.3f} samples/s in {our_memory} MiB, against {rate:.3f} in {memory} MiB")
    print(f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("against", choices=("torch", "ranks"))
    parser.add_argument("--rounds", type=int, default=3)
    args, options = parser.parse_known_args()

    if args.against == "torch":
        # The two have different defaults, and in both the later of two values wins.
        options = ["--device", "cpu", "--precision", "bf16", "--batch-size", "2", *options]
        peer = [sys.executable, str(Path(__file__).with_name("torch_step.py")), "--channels-last"]
        compare([*BENCH_STEP, *options], [*peer, *options], 1, args.rounds)
        return

    def on_ranks(ranks: int) -> list[str]:
        size = ["--device", "cpu", "--threads", "1", "--batch-size", str(2 * ranks)]
        return ["mpirun", "-n", str(ranks), *BENCH_STEP, *size, *options]

    compare(on_ranks(2), on_ranks(1), 2, args.rounds)


if __name__ == "__main__":
    main()
