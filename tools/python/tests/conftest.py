"""The binary named by SPIKELOOP_BIN, and a simulated day that it has replayed and exported."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

DEADLINE_S = 120
BINARY = Path(
    os.environ.get("SPIKELOOP_BIN", Path(__file__).parents[3] / "target/debug/spikeloop")
).absolute()


def spikeloop(*arguments: object) -> Any:
    command = [str(part) for part in (BINARY, "--json", *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=5 * DEADLINE_S, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@dataclass(frozen=True)
class Day:
    session: Path
    export: Path
    truth: dict[str, Any]


@pytest.fixture(scope="session")
def day(tmp_path_factory: pytest.TempPathFactory) -> Day:
    folder = tmp_path_factory.mktemp("day")
    rig, session, export = folder / "rig", folder / "day.spikeloop", folder / "export"
    design = (
        "--channels 16 --images 12 --objects 4 --baseline-blocks 6 --adapter-blocks 1 --calibration-targets 0"
    )
    timing = "--adapter-ms 500 --between-trials-ms 1100"
    faults = "--fault dropped-samples=0.1 --fault new-recording=0.12 --fault lost-pulse"
    spikeloop(
        "simulate", "--offline", "--out", rig, "--task", "mworks", *f"{design} {timing} {faults}".split()
    )
    files = ["--config", rig / "rig.toml", "--events", rig / "events.mwk2", "--out", session]
    spikeloop("replay", rig / "recordings", *files, "--set", "subject=Pico")
    spikeloop("export", session, "--out", export)
    return Day(session, export, json.loads((rig / "truth.json").read_text()))
