"""Whole-process `replay` and `inspect` of voltage from the page cache, on one core, in each format.

`replay` reads the day's events and gaze too, and writes the finished session. Beside it is the lab's
offline pipeline, which is given its samples in memory and is timed only while it detects.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import ROOT, SPIKELOOP, Row, best, measure, options, pin_to_one_core, scratch, show

FORMATS = ["per-signal", "traditional", "per-channel"]
# Channels, sample rate and seconds. The first is the one that the target is for.
SHAPES = [(288, 20_000, 120), (288, 20_000, 12), (97, 30_000, 120), (1000, 30_000, 30)]
LONGEST = (288, 20_000, 600)


def offline_rate(file: Path, channels: int, rate_hz: int) -> float:
    """Million channel-samples per second on one of its 10 s chunks, best of two.

    Its system time is left out: what fresh memory costs varies widely between machines.
    """
    sys.path.insert(0, str(ROOT / "tools/reference"))
    import numpy as np
    from offline import Settings, detect

    words, times = np.fromfile(file, "<i2", count=10 * rate_hz * channels).reshape(-1, channels), []
    for _ in range(2):
        start = os.times().user
        detect(words, Settings(rate_hz))
        times.append(os.times().user - start)
    return words.size / min(times) / 1e6


def compare(layout: str, shape: tuple[int, int, int], offline: dict[tuple[int, int], float]) -> Row:
    channels, rate_hz, seconds = shape
    with scratch() as folder:
        rig = ["--amplifier", layout, "--channels", channels, "--sample-rate-hz", rate_hz, "--duration-s", seconds]
        made = measure(SPIKELOOP, "simulate", "--offline", "--json", "--out", folder, "--calibration-targets", 0, *rig)
        if (channels, rate_hz) not in offline:
            # In a process of its own, to keep this one small.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                job = pool.submit(offline_rate, next(folder.rglob("amplifier.dat")), channels, rate_hz)
                offline[channels, rate_hz] = job.result()
        command = [SPIKELOOP, *made.result["replay"], "--overwrite", "--json"]
        # Writing the day back to the disk would compete with the first runs.
        os.sync()
        ours = best(*command, within_s=20)
        avx2 = best(*command, env={"SPIKELOOP_SIMD": "avx2"}) if shape == SHAPES[0] and has_avx2() else None
        inspect = best(SPIKELOOP, "inspect", folder / "recordings", "--json")
    if avx2 and avx2.result["spikes"] != ours.result["spikes"]:
        raise SystemExit("AVX2 finds other spikes")
    millions, peer = channels * inspect.result["sample_count"] / 1e6, offline[channels, rate_hz]
    return {
        "format": layout,
        "channels": channels,
        "rate_hz": rate_hz,
        "recorded_s": round(inspect.result["sample_count"] / rate_hz),
        "spikes": ours.result["spikes"],
        "replay": ours.row(),
        "million_per_s": round(millions / ours.seconds),
        "offline_million_per_s": round(peer, 1),
        "ratio": round(millions / ours.seconds / peer, 1),
        "avx2_ratio": avx2 and round(millions / avx2.seconds / peer, 1),
        "inspect": inspect.row(),
        "simulate": made.row(),
    }


def has_avx2() -> bool:
    return "avx2" in Path("/proc/cpuinfo").read_text().split()


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--quick", action="store_true", help="only the shape that the target is for")
    args = parser.parse_args()
    pin_to_one_core()
    cases = [(layout, shape) for shape in (SHAPES[:1] if args.quick else SHAPES) for layout in FORMATS]
    offline: dict[tuple[int, int], float] = {}
    show([compare(*case, offline) for case in cases + ([] if args.quick else [("traditional", LONGEST)])])


if __name__ == "__main__":
    main()
