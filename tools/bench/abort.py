"""Gaze sample sent to abort received, on each output, beside a bare relay in the same run.

Both are separate processes that take turns, while 1,024 channels stream into spikeloop and its
decoder refits. The serial port is a pseudo-terminal, and MWorks the stand-in server.
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

RELEASE = Path(__file__).resolve().parents[2] / "target/release"
OUTPUTS = ["zmq", "serial", "mworks"]


def measure(bench: Path, binary: Path, output: str, seconds: float) -> Any:
    command = [str(bench), str(binary), output, str(seconds)]
    row = json.loads(subprocess.check_output(command, timeout=seconds + 300))
    if row["decoders"] < 2:
        raise SystemExit(f"the decoder never refitted, so the load was too light: {row}")
    for percentile in ("p50", "p99"):
        key = f"{percentile}_us"
        row[f"{percentile}_ratio"] = round(row["spikeloop"][key] / row["relay"][key], 2)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=RELEASE / "examples/bench_abort")
    parser.add_argument("--spikeloop", type=Path, default=RELEASE / "spikeloop")
    parser.add_argument("--outputs", nargs="+", choices=OUTPUTS, default=OUTPUTS)
    parser.add_argument("--seconds", type=float, default=90, help="for each output")
    args = parser.parse_args()
    rows = [measure(args.binary, args.spikeloop, output, args.seconds) for output in args.outputs]
    print(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
