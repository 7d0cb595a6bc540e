"""Soaks against the virtual rig, with every fault that it has.

`real-time` is `run` against `simulate`, and only `run`'s memory counts. `simulated` is `demo`, which has the rig in its
process and cannot have `rhx-lag`. The two default links of each soak meet every fault between them, and run at once.
It fails if a presentation is kept wrongly or goes unreported, or if a process fails.
"""

import json
import resource
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from harness import SPIKELOOP, Row, example, measure, options, output, scratch, show

SOURCES = {"folder": "traditional", "tcp": "tcp"}
LINKS = [f"{source}+{task}" for source in SOURCES for task in ("zmq", "mworks")]
# Channels, minutes and links.
SOAKS = {
    "real-time": (1024, 20.0, ["folder+zmq", "tcp+mworks"]),
    "simulated": (288, 480.0, ["folder+mworks", "tcp+zmq"]),
}
# The faults whose usual chance per trial is so small that a short soak could miss them.
RARE = dict.fromkeys(["new-recording", "clock-restart", "mworks-reload", "rhx-disconnect", "rhx-layout-change"], 0.005)
RARE |= {"pause": 0.01, "rhx-lag": 0.001}
TRIALS_PER_MINUTE = 14
SAMPLE_EVERY_S = 0.5
PARTS = 10


def rig_options(links: str, channels: int, minutes: float, day: int) -> list[object]:
    source, task = links.split("+")
    # Each is expected four times at least, but a lag twice, since it costs over a minute.
    expected = {name: 2 if name == "rhx-lag" else 4 for name in RARE}
    raised = [f"{name}={min(max(RARE[name], expected[name] / TRIALS_PER_MINUTE / minutes), 0.1)}" for name in RARE]
    words: list[object] = ["--amplifier", SOURCES[source], "--task", task, "--channels", channels, "--day", day]
    return [*words, "--duration-s", 60 * minutes, "--adapter-blocks", 10_000, "--fault", ",".join(["all", *raised])]


@contextmanager
def started(folder: Path, command: str, *words: object) -> Iterator[subprocess.Popen[bytes]]:
    """What it prints goes to COMMAND.json and COMMAND.log. It must have ended well by the end."""
    log = folder / f"{command}.log"
    with (folder / f"{command}.json").open("w") as out, log.open("w") as err:
        process = subprocess.Popen([SPIKELOOP, command, "--json", *map(str, words)], stdout=out, stderr=err)
    try:
        while "Ctrl-C" not in log.read_text() and process.poll() is None:
            time.sleep(0.05)
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        if process.wait():
            said = (folder / f"{command}.json").read_text()[-2000:] + log.read_text()[-2000:]
            raise SystemExit(f"{command} {' '.join(map(str, words))} failed:\n{said}")


def memory(of: subprocess.Popen[bytes], until: subprocess.Popen[bytes]) -> Row:
    """The median resident memory in each tenth of the time, and the most that was sampled."""
    samples = []
    while of.poll() is None and until.poll() is None:
        samples.append(int(Path(f"/proc/{of.pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6)
        time.sleep(SAMPLE_EVERY_S)
    parts = [samples[len(samples) * part // PARTS : len(samples) * (part + 1) // PARTS] for part in range(PARTS)]
    return {
        "megabytes": [round(statistics.median(part)) for part in parts if part],
        "most_megabytes": round(max(samples, default=0)),
    }


def real_time(folder: Path, rig: list[object]) -> tuple[Row, Row]:
    day, session = folder / "day", folder / "soak.spikeloop"
    keep = [] if "tcp" in rig else ["--keep-s", 30]
    with (
        started(folder, "simulate", "--out", day, *rig, *keep) as simulate,
        started(folder, "run", day / "rig.toml", "--out", session, "--set", "dashboard.address='127.0.0.1:0'") as run,
    ):
        used = memory(run, until=simulate)
    return output(example("bench_audit"), session, day / "truth.json"), used


def simulated(folder: Path, rig: list[object]) -> tuple[Row, Row]:
    with started(folder, "demo", "--headless", "--out", folder / "soak.spikeloop", *rig) as demo:
        used = memory(demo, until=demo)
    return json.loads((folder / "demo.json").read_text())["audit"], used


def soak(kind: str, links: str, channels: int, minutes: float, day: int, keep: Path | None) -> Row:
    start = time.monotonic()
    with scratch() as temporary:
        folder = (keep or temporary) / f"{kind}-{links}"
        folder.mkdir(parents=True)
        run = real_time if kind == "real-time" else simulated
        audit, used = run(folder, rig_options(links, channels, minutes, day))
        alarms = output(SPIKELOOP, "inspect", folder / "soak.spikeloop", "--json")["alarms"]
    row = {
        "soak": kind,
        "links": links,
        "channels": channels,
        "minutes": minutes,
        "took_s": round(time.monotonic() - start),
        "shown": audit["shown"],
        "kept": audit["kept"],
        "kept_wrongly": audit["wrong"],
        "lost_without_cause": audit["lost_reasons"],
        "unreported": len(audit["unreported"]),
        **used,
        "faults_met": audit["faults"],
        "alarms": alarms,
    }
    print(json.dumps(row), file=sys.stderr, flush=True)
    return row


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=SOAKS, help="one of the two soaks")
    parser.add_argument("--links", nargs="+", choices=LINKS)
    parser.add_argument("--minutes", type=float, help="by default 20 in real time, and 480 simulated")
    parser.add_argument("--channels", type=int, help="by default 1,024 in real time, and 288 simulated")
    parser.add_argument("--day", type=int, default=1, help="seeds the faults; each further link takes the next")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the sessions and logs")
    args = parser.parse_args()
    rows: list[Row] = []
    for kind in [args.only] if args.only else SOAKS:
        channels, minutes, links = SOAKS[kind]
        size = (args.channels or channels, args.minutes or minutes)
        with ThreadPoolExecutor(2) as pool:
            days = enumerate(args.links or links, args.day)
            runs = [pool.submit(soak, kind, each, *size, day, args.keep) for day, each in days]
        rows += [run.result() for run in runs]
    met = {name for row in rows for name in row["faults_met"]}
    show({"soaks": rows, "faults_not_met": [name for name in fault_names() if name not in met]})
    if any(row["kept_wrongly"] or row["unreported"] for row in rows):
        raise SystemExit("presentations were kept wrongly, or went unreported")


def fault_names() -> list[str]:
    usage = measure(SPIKELOOP, "simulate", "--help").stdout.decode()
    return usage.split("Inject a fault: all, ")[1].splitlines()[0].split(", ")


if __name__ == "__main__":
    main()
