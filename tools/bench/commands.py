"""The commands on sessions and tables, through the binary and on one core, from small to ten times the usual."""

import shutil
import time
from pathlib import Path

from harness import (
    SPIKELOOP,
    Row,
    best,
    example,
    measure,
    options,
    peak_megabytes,
    pin_to_one_core,
    running,
    scratch,
    show,
)

# Hours, channels and stimuli: small, usual, the long day, and ten times the usual in each direction.
# Ten times the stimuli need the long day, for each to be shown four times.
SHAPES = [(0.2, 97, 40), (2, 288, 640), (4, 288, 640), (20, 288, 640), (2, 2880, 640), (4, 288, 6400)]


def view(session: Path) -> Row:
    """Until the page is being served."""
    start = time.perf_counter()
    with running(SPIKELOOP, "view", session, until="Ctrl-C") as (pid, _):
        return {"seconds": round(time.perf_counter() - start, 3), "megabytes": peak_megabytes(pid)}


def day(hours: float, channels: int, stimuli: int) -> Row:
    with scratch() as folder:
        made = measure(example("bench_session"), folder, hours, channels, stimuli).result
        session, table, exported = folder / "day.spikeloop", folder / "stimuli.csv", folder / "export"
        # The whole export of the largest days would be over 20 GB.
        sites = "A" if hours * channels > 2000 else None
        commands: dict[str, list[object]] = {
            "inspect": [session],
            "analyze": [session],
            "analyze, another window": [session, "--set", "trials.window_ms=[80,180]"],
            "analyze, other events": [session, "--events", folder / "events.csv"],
            "report": [session, "--out", folder / "report.html", "--overwrite"],
            "schedule": ["--stimuli", table, "--out", folder / "schedule.csv", "--overwrite"],
            "export": [session, "--out", exported, "--overwrite", *(["--channels", sites] if sites else [])],
            "analyze, a table": [exported / "counts.csv", "--stimuli", table],
        }
        costs = {name: best(SPIKELOOP, name.split(",")[0], *words, "--json") for name, words in commands.items()}
        exported_bytes = sum(file.stat().st_size for file in exported.iterdir())
        shutil.rmtree(exported)
        summary = costs["inspect"].result
        if summary["rejections"]:
            raise SystemExit(f"the day was not counted in full: {summary['rejections']}")
        return {
            "hours": hours,
            "channels": channels,
            "stimuli": stimuli,
            "presentations": sum(tally["valid"] for tally in summary["presentations"].values()),
            "million_spikes": round(summary["spikes"] / 1e6, 1),
            "file_megabytes": round(session.stat().st_size / 1e6),
            "bytes_per_spike": round(session.stat().st_size / summary["spikes"], 2),
            "exported_sites": sites or "all",
            "exported_megabytes": round(exported_bytes / 1e6),
            "conclude_s": round(made["conclude_s"], 3),
            **{name: cost.row() for name, cost in costs.items()},
            "view": view(session),
        }


def without_input() -> Row:
    with scratch() as folder:
        demo = ["--headless", "--channels", 288, "--baseline-blocks", 10, "--adapter-blocks", 1]
        return {
            "init": best(SPIKELOOP, "init", folder / "rig.toml", "--overwrite").row(),
            "completions": best(SPIKELOOP, "completions", "bash").row(),
            "demo": measure(SPIKELOOP, "demo", *demo).row(),
        }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--day", nargs=3, type=float, metavar=("HOURS", "CHANNELS", "STIMULI"), help="only this one")
    args = parser.parse_args()
    pin_to_one_core()
    if args.day:
        show(day(args.day[0], int(args.day[1]), int(args.day[2])))
    else:
        show({"days": [day(*shape) for shape in SHAPES], **without_input()})


if __name__ == "__main__":
    main()
