"""Intan reading beside neo, from the page cache, and the processor cost of following a recording.

Both readers deliver frames of all amplifier channels in chunks. neo must also find the same
words in the files, which checks our writer.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from neo.rawio import IntanRawIO  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[2]
RATE_HZ = 20_000
FORMATS = ["traditional", "one_file_per_signal_type", "one_file_per_channel"]


def run(binary: Path, *arguments: object) -> Any:
    return json.loads(subprocess.check_output([binary, *map(str, arguments)]))


def read_with_neo(directory: Path, chunk: int, checksum: bool) -> tuple[float, int]:
    """Million channel-samples per second, and the sum of the words weighted by channel."""
    start, words, total = time.process_time(), 0, 0
    for file in sorted(directory.glob("*.rhd")):
        reader = IntanRawIO(filename=str(file))
        reader.parse_header()
        frames = reader.get_signal_size(0, 0, 0)
        for first in range(0, frames, chunk):
            raw = reader.get_analogsignal_chunk(
                0, 0, first, min(first + chunk, frames), 0
            )
            # A view of a mapped file has not been read yet.
            data = (
                raw
                if raw.flags.owndata and raw.flags.c_contiguous
                else np.array(raw, order="C")
            )
            words += data.size
            if checksum:
                signed = (
                    data ^ 0x8000 if data.dtype == np.uint16 else data.view(np.uint16)
                )
                sums = signed.sum(axis=0, dtype=np.uint64)
                total += int(sums @ np.arange(1, len(sums) + 1, dtype=np.uint64))
    return words / (time.process_time() - start) / 1e6, total


def compare(
    binary: Path, channels: int, million_samples: float
) -> list[dict[str, Any]]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        seconds = million_samples * 1e6 / channels / RATE_HZ
        for written in run(binary, "write", folder, channels, seconds):
            directory = Path(written["directory"])
            ours = run(binary, "read", directory)
            if read_with_neo(directory, 16384, True)[1] != ours["checksum"]:
                raise SystemExit(f"neo finds other samples in {directory}")
            neo = max(
                read_with_neo(directory, chunk, False)[0] for chunk in (1024, 16384)
            )
            rows.append(
                {
                    "format": written["format"],
                    "channels": channels,
                    "million_per_s": round(ours["million_per_s"]),
                    "neo_million_per_s": round(neo),
                    "ratio": round(ours["million_per_s"] / neo, 1),
                    "write_million_per_s": round(written["million_per_s"]),
                }
            )
    return rows


def follow(binary: Path, layout: str, seconds: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        live = [str(binary), "live", folder, "288", str(seconds), layout]
        with subprocess.Popen(live, stdout=subprocess.DEVNULL):
            command = [str(binary), "follow", folder, str(seconds)]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
                assert follower.stdout
                frames = json.load(follower.stdout)["frames"]
                usage = os.wait4(follower.pid, 0)[2]
    percent = 100 * (usage.ru_utime + usage.ru_stime) / seconds
    return {"format": layout, "frames": frames, "percent_of_core": round(percent, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--binary", type=Path, default=ROOT / "target/release/examples/bench_intan"
    )
    parser.add_argument("--channels", type=int, nargs="+", default=[97, 288, 1000])
    parser.add_argument(
        "--million-samples", type=float, default=200, help="size of each recording"
    )
    parser.add_argument(
        "--follow-seconds", type=float, default=10, help="0 leaves following out"
    )
    args = parser.parse_args()
    reading = [
        row
        for n in args.channels
        for row in compare(args.binary, n, args.million_samples)
    ]
    layouts = FORMATS if args.follow_seconds > 0 else []
    following = [follow(args.binary, layout, args.follow_seconds) for layout in layouts]
    print(json.dumps({"read": reading, "follow_288_channels": following}, indent=2))


if __name__ == "__main__":
    main()
