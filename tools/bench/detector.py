"""The detector beside SciPy, ezmsg and SpikeInterface, in one run on one core.

The peers are in the shared folder's `bench/peers.py`. Every figure is channel-samples per second, best of several. Ours
covers a 30 s recording from fresh state, first thresholds included, in blocks of 128 frames. It is
wall time, summed over the best run of each 32 blocks; the peers measure CPU time.
"""

import sys

from harness import example, options, output, pin_to_one_core, show

CHANNELS = 288
# numba is left out of the ratio: it is a hand-written kernel, not a product.
PRODUCTS = ("scipy", "ezmsg", "spikeinterface-1s", "spikeinterface-100ms")
TARGETS = {"causal-fixed": 30, "default": 12}


def main() -> None:
    parser = options(__doc__, shared=True)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    binary = example("bench_detector")
    pin_to_one_core()

    case = ("--channels", CHANNELS, "--block", 128, "--repeats", args.repeats)
    peers = output(sys.executable, args.shared / "bench/peers.py", "throughput", *case)["results"]
    ours = output(binary, *case)
    fastest = max((row for row in peers if row["peer"] in PRODUCTS), key=lambda row: row["channel_samples_per_s"])
    for row in ours["results"]:
        row["times_fastest_peer"] = round(row["channel_samples_per_s"] / fastest["channel_samples_per_s"], 1)
        if row["simd"] == "avx512" and row["detector"] in TARGETS:
            row["target"] = TARGETS[row["detector"]]
    others = [
        output(binary, *shape, "--repeats", args.repeats, "--detectors", *TARGETS)
        for shape in (("--channels", 97, 1000), ("--rate", 30_000), ("--bad-channels",), ("--photodiode",))
    ]
    document = {
        "peers": peers,
        "fastest_peer": fastest["peer"],
        "spikeloop": ours["results"],
        "other_shapes": [row for run in others for row in run["results"]],
        "channel_quality": [row for run in (ours, *others) for row in run["channel_quality"]],
    }
    show(document)


if __name__ == "__main__":
    main()
