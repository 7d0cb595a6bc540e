"""What `run` costs in real time against `simulate`, with gaze at 1 kHz and the dashboard's socket open.

The last case is the most that spikeloop accepts, with all of its threads on one core.
"""

import json
import os
import time
from collections import Counter
from pathlib import Path

from harness import ONE_CORE, SPIKELOOP, Row, options, output, peak_megabytes, running, scratch, show
from websockets.sync.client import ClientConnection, connect

SETTLING_S = 5


def cpu_by_thread(pid: int) -> Counter[str]:
    """Nanoseconds, by the threads' names."""
    used: Counter[str] = Counter()
    for thread in Path(f"/proc/{pid}/task").iterdir():
        used[(thread / "comm").read_text().strip()] += int((thread / "schedstat").read_text().split()[0])
    return used


def watch(page: ClientConnection, seconds: float) -> int:
    """Takes frames as the page does, and counts them."""
    end, frames = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        page.recv(timeout=30)
        page.send('"ready"')
        frames += 1
    return frames


def cost(
    amplifier: str, channels: int, rate_hz: int, seconds: float, *, gaze: str = "zmq", pinned: bool = False
) -> Row:
    with scratch() as folder:
        rig = [SPIKELOOP, "simulate", "--out", folder, "--amplifier", amplifier, "--channels", channels]
        rig += ["--sample-rate-hz", rate_hz, "--calibration-targets", 0, "--duration-s", seconds + 4 * SETTLING_S]
        rig += ["--task", "mworks"] if gaze == "mworks" else ["--gaze", gaze]
        rig += ["--keep-s", 10] if amplifier == "traditional" else []
        session = folder / "live.spikeloop"
        run = [SPIKELOOP, "run", folder / "rig.toml", "--out", session, "--set", "dashboard.address='127.0.0.1:0'"]
        with running(*rig, until="is waiting"), running(*run, until="Ctrl-C") as (pid, said):
            if pinned:
                for thread in Path(f"/proc/{pid}/task").iterdir():
                    os.sched_setaffinity(int(thread.name), ONE_CORE)
            address = said.split("Dashboard: http://")[1].split()[0].rstrip("/")
            with connect(f"ws://{address}/socket", origin=None, max_size=None, proxy=None) as page:
                page.send(json.dumps({"watch": {"channel": "A-001", "hidden": False}}))
                watch(page, SETTLING_S)
                start, before = time.monotonic(), cpu_by_thread(pid)
                frames = watch(page, seconds)
                used, elapsed = cpu_by_thread(pid) - before, time.monotonic() - start
            megabytes = peak_megabytes(pid)
        summary = output(SPIKELOOP, "inspect", session, "--json")
    recorded_s = sum(recording["seconds"] for recording in summary["recordings"])
    if recorded_s < seconds + SETTLING_S - 2:
        raise SystemExit(f"{channels} channels did not keep up with real time: {summary}")
    return {
        "amplifier": amplifier,
        "channels": channels,
        "rate_hz": rate_hz,
        "gaze": gaze,
        "percent_of_core": round(used.total() / elapsed / 1e7, 2),
        "by_thread": {name: round(ns / elapsed / 1e7, 2) for name, ns in used.most_common()},
        "megabytes": megabytes,
        "frames_per_s": round(frames / elapsed, 1),
        "valid_presentations": sum(tally["valid"] for tally in summary["presentations"].values()),
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="measured in each case")
    args = parser.parse_args()
    rows = [cost(amplifier, 288, 20_000, args.seconds) for amplifier in ("traditional", "per-channel")]
    rows += [cost(amplifier, 288, 20_000, args.seconds, gaze="none") for amplifier in ("traditional", "per-channel")]
    rows.append(cost("per-channel", 288, 20_000, args.seconds, gaze="mworks"))
    show([*rows, cost("traditional", 4096, 30_000, args.seconds, pinned=True)])


if __name__ == "__main__":
    main()
