"""EyeLink `.asc` reading beside MNE, from the page cache, on real recordings and on longer ones.

Both readers put every sample in memory, and must find the same positions. MNE cannot read a
gzipped file, so ours is also timed on one against MNE on the plain file.
"""

import gzip
import math
import time
from pathlib import Path

import mne
import numpy as np
from harness import Row, example, options, output, pin_to_one_core, scratch, show

FILES = ["data1.asc.gz", "monoRemote500.asc.gz", "bino1000.asc.gz"]


def lengthened(text: bytes, count: int) -> bytes:
    """The first block of a 1000 Hz file, with its samples repeated until there are `count`."""
    lines = text.splitlines(keepends=True)
    first = next(index for index, line in enumerate(lines) if line[:1].isdigit())
    samples = [line.split(b"\t", 1) for line in lines if line[:1].isdigit()]
    start = int(samples[0][0])
    body = [b"%d\t%s" % (start + n, samples[n % len(samples)][1]) for n in range(count)]
    fixation = b"EFIX R   %d\t%d\t100\t512.0\t384.0\t900\n" % (start, start + 99)
    end = b"END\t%d \tSAMPLES\tEVENTS\tRES\t35.00\t35.00\n" % (start + count)
    return b"".join([*lines[:first], *body, fixation, end])


def read_with_mne(path: Path) -> tuple[float, int, float]:
    start = time.process_time()
    raw = mne.io.read_raw_eyelink(path, verbose="error")
    seconds = time.process_time() - start
    x = raw.get_data([name for name in raw.ch_names if name.startswith("xpos")])
    return seconds, int(np.isfinite(x).sum()), float(np.nansum(x))


def compare(name: str, text: bytes) -> Row:
    with scratch() as folder:
        plain, packed = folder / "gaze.asc", folder / "gaze.asc.gz"
        plain.write_bytes(text)
        packed.write_bytes(gzip.compress(text, 6))
        ours, unpacking = (output(example("bench_asc"), path) for path in (plain, packed))
        seconds, positions, sum_x = min(read_with_mne(plain) for _ in range(2))
    if positions != ours["positions"] or not math.isclose(sum_x, ours["sum_x"], rel_tol=1e-9):
        raise SystemExit(f"MNE finds other samples in {name}")
    return {
        "file": name,
        "megabytes": round(len(text) / 1e6, 1),
        "ms": round(1e3 * ours["seconds"], 2),
        "gzipped_ms": round(1e3 * unpacking["seconds"], 2),
        "mne_ms": round(1e3 * seconds, 1),
        "ratio": round(seconds / ours["seconds"], 1),
        "gzipped_ratio": round(seconds / unpacking["seconds"], 1),
    }


def main() -> None:
    parser = options(__doc__, shared=True)
    parser.add_argument("--samples", type=int, nargs="*", default=[200_000, 1_000_000])
    args = parser.parse_args()
    pin_to_one_core()
    folder = args.shared / "data/eyelink"
    texts = {name: gzip.decompress((folder / name).read_bytes()) for name in FILES}
    rows = [compare(name, text) for name, text in texts.items()]
    for count in args.samples:
        rows.append(compare(f"{count} samples", lengthened(texts[FILES[0]], count)))
    show(rows)


if __name__ == "__main__":
    main()
