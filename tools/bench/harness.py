"""What the benchmarks share: where the programs are, and how a process is run and measured. It needs Linux.

Importing this stays cheap, because a child's peak memory is never reported as less than its parent's.
"""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("SPIKELOOP_BUILD", ROOT / "target/release")).resolve()
SPIKELOOP = PROGRAMS / "spikeloop"
ONE_CORE = {max(os.sched_getaffinity(0))}

Row = dict[str, Any]


def example(name: str) -> Path:
    return PROGRAMS / "examples" / name


def options(description: str | None, *, shared: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if shared:
        text = "the folder of the peers' scripts and the real recordings"
        parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help=text)
    return parser


def show(document: object) -> None:
    print(json.dumps(document, indent=1))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="spikeloop-bench-") as folder:
        yield Path(folder)


def pin_to_one_core() -> None:
    """This process, and those that it starts from now on."""
    os.sched_setaffinity(0, ONE_CORE)


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_s: float
    megabytes: float
    stdout: bytes

    @property
    def result(self) -> Any:
        return json.loads(self.stdout)

    def row(self) -> Row:
        return {"seconds": round(self.seconds, 3), "cpu_s": round(self.cpu_s, 3), "megabytes": round(self.megabytes)}


def measure(*command: object, env: Mapping[str, str] | None = None) -> Cost:
    """Runs a process to its end. What it says on stderr is shown only if it fails."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=out, stderr=log, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0)
        log.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(words)} failed:\n{log.read()[-4000:].decode(errors='replace')}")
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, out.read())


def output(*command: object) -> Any:
    """The JSON that a process prints."""
    return measure(*command).result


def best(*command: object, within_s: float = 2, env: Mapping[str, str] | None = None) -> Cost:
    """The quickest of three runs. No more are begun after `within_s`."""
    costs = [measure(*command, env=env)]
    while len(costs) < 3 and sum(cost.seconds for cost in costs) < within_s:
        costs.append(measure(*command, env=env))
    return min(costs, key=lambda cost: cost.seconds)


@contextmanager
def running(*command: object, until: str) -> Iterator[tuple[int, str]]:
    """Starts a process, gives its id and its log once that holds `until`, and ends it as Ctrl-C would."""
    words = [str(word) for word in command]
    with scratch() as folder, (folder / "log").open("w") as log:
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=log)
        try:
            while until not in (said := (folder / "log").read_text()):
                if process.poll() is not None:
                    raise SystemExit(f"{' '.join(words)} ended:\n{(folder / 'log').read_text()}")
                time.sleep(0.005)
            yield process.pid, said
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


def peak_megabytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)


def with_ratios(row: Row) -> Row:
    """Adds spikeloop's latency over the bare relay's."""
    ratios = {f"{p}_ratio": round(row["spikeloop"][f"{p}_us"] / row["relay"][f"{p}_us"], 2) for p in ("p50", "p99")}
    return row | ratios
