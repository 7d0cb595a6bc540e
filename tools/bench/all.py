"""Builds spikeloop and runs the benchmarks. Each part's figures go into a JSON file of its own.

The parts that need outside data or scripts are left out if the folder named by --shared is missing.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from harness import ROOT, example, options

PARTS = ["detector", "replay", "intan", "asc", "latency", "abort", "live", "commands", "formats", "analysis", "trials"]
WHEN_NAMED = ["soak"]
NEED_SHARED = {"detector", "asc", "analysis"}


def command(part: str, shared: Path) -> list[str | Path]:
    if part == "trials":
        return [example("bench_trials")]
    script: list[str | Path] = [sys.executable, Path(__file__).with_name(f"{part}.py")]
    return [*script, "--shared", shared] if part in NEED_SHARED else script


def main() -> None:
    parser = options(__doc__, shared=True)
    text = f"any of {', '.join(PARTS)}, by default all; {', '.join(WHEN_NAMED)} runs only when named"
    parser.add_argument("parts", nargs="*", help=text)
    parser.add_argument("--out", type=Path, default=ROOT / "target/bench")
    parser.add_argument("--no-build", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.parts) - {*PARTS, *WHEN_NAMED}:
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    if not args.no_build:
        subprocess.run(["cargo", "build", "--workspace", "--release", "--bins", "--examples"], cwd=ROOT, check=True)
    args.out.mkdir(parents=True, exist_ok=True)
    failed = []
    for part in args.parts or PARTS:
        if part in NEED_SHARED and not args.shared.is_dir():
            print(f"{part}: left out, since {args.shared} is missing")
            continue
        start, load, file = time.monotonic(), os.getloadavg()[0], args.out / f"{part}.json"
        done = subprocess.run(command(part, args.shared), stdout=subprocess.PIPE, check=False)
        if done.returncode:
            failed.append(part)
        else:
            file.write_bytes(done.stdout)
            print(f"{part}: {time.monotonic() - start:.0f} s, load {load:.1f} at its start, {file}", flush=True)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
