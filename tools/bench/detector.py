"""The detector beside SciPy, ezmsg and SpikeInterface, in one run on one core. Prints JSON.

    python tools/bench/detector.py --shared PATH

PATH holds `bench/peers.py`. Every figure is channel-samples per second, best of several. Ours
covers a 30 s recording from fresh state, first thresholds included, in blocks of 128 frames. It is
wall time, summed over the best run of each 32 blocks; the peers measure CPU time.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CHANNELS = 288
# numba is left out of the ratio: it is a hand-written kernel, not a product.
PRODUCTS = ("scipy", "ezmsg", "spikeinterface-1s", "spikeinterface-100ms")
TARGETS = {"causal-fixed": 30, "default": 12}


def report(*command: object) -> Any:
    return json.loads(subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, required=True)
    parser.add_argument("--binary", type=Path, help="a release build of examples/bench_detector.rs; built if absent")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()

    binary = args.binary or ROOT / "target/release/examples/bench_detector"
    if args.binary is None:
        subprocess.run(
            ["cargo", "build", "--workspace", "--release", "--example", "bench_detector"], cwd=ROOT, check=True
        )
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    case = ("--channels", CHANNELS, "--block", 128, "--repeats", args.repeats)
    peers = report(sys.executable, args.shared / "bench/peers.py", "throughput", *case)["results"]
    ours = report(binary, *case)
    fastest = max((row for row in peers if row["peer"] in PRODUCTS), key=lambda row: row["channel_samples_per_s"])
    for row in ours["results"]:
        row["times_fastest_peer"] = round(row["channel_samples_per_s"] / fastest["channel_samples_per_s"], 1)
        if row["simd"] == "avx512" and row["detector"] in TARGETS:
            row["target"] = TARGETS[row["detector"]]
    others = [
        report(binary, *shape, "--repeats", args.repeats, "--detectors", *TARGETS)
        for shape in (("--channels", 97, 1000), ("--rate", 30_000), ("--bad-channels",), ("--photodiode",))
    ]
    document = {
        "peers": peers,
        "fastest_peer": fastest["peer"],
        "spikeloop": ours["results"],
        "other_shapes": [row for run in others for row in run["results"]],
        "channel_quality": [row for run in (ours, *others) for row in run["channel_quality"]],
    }
    print(json.dumps(document, indent=2))


if __name__ == "__main__":
    main()
