"""Intan reading beside neo, from the page cache, on one core.

Both readers deliver frames of all amplifier channels in chunks. neo must also find the same
words in the files, which checks our writer.
"""

import time
from pathlib import Path

import numpy as np
from harness import Row, example, options, output, pin_to_one_core, scratch, show
from neo.rawio import IntanRawIO

RATE_HZ = 20_000


def read_with_neo(directory: Path, chunk: int, checksum: bool) -> tuple[float, int]:
    """Million channel-samples per second, and the sum of the words weighted by channel."""
    start, words, total = time.process_time(), 0, 0
    for file in sorted(directory.glob("*.rhd")):
        reader = IntanRawIO(filename=str(file))
        reader.parse_header()
        frames = reader.get_signal_size(0, 0, 0)
        for first in range(0, frames, chunk):
            raw = reader.get_analogsignal_chunk(0, 0, first, min(first + chunk, frames), 0)
            # A view of a mapped file has not been read yet.
            data = raw if raw.flags.owndata and raw.flags.c_contiguous else np.array(raw, order="C")
            words += data.size
            if checksum:
                signed = data ^ 0x8000 if data.dtype == np.uint16 else data.view(np.uint16)
                sums = signed.sum(axis=0, dtype=np.uint64)
                total += int(sums @ np.arange(1, len(sums) + 1, dtype=np.uint64))
    return words / (time.process_time() - start) / 1e6, total


def compare(channels: int, million_samples: float) -> list[Row]:
    rows, binary = [], example("bench_intan")
    with scratch() as folder:
        seconds = million_samples * 1e6 / channels / RATE_HZ
        for written in output(binary, "write", folder, channels, seconds):
            directory = Path(written["directory"])
            ours = output(binary, "read", directory)
            if read_with_neo(directory, 16384, True)[1] != ours["checksum"]:
                raise SystemExit(f"neo finds other samples in {directory}")
            neo = max(read_with_neo(directory, chunk, False)[0] for chunk in (1024, 16384))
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


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--channels", type=int, nargs="+", default=[97, 288, 1000])
    parser.add_argument("--million-samples", type=float, default=200, help="size of each recording")
    args = parser.parse_args()
    pin_to_one_core()
    show([row for channels in args.channels for row in compare(channels, args.million_samples)])


if __name__ == "__main__":
    main()
