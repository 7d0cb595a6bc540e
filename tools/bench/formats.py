"""Event files, gaze files and arrays through the binary, on one core, from small to ten times the usual.

The virtual rig writes each day. Its voltage is one channel at 10 kHz, so that the other files are the job.
"""

import sys

from harness import SPIKELOOP, Row, best, measure, options, output, pin_to_one_core, scratch, show

# The rig's options, and the file that each `inspect` and `calibrate` reads.
KINDS = {
    "events.csv, gaze.csv": (["--gaze", "csv"], None),
    "events.csv, gaze.asc": (["--gaze", "asc"], "gaze.asc"),
    "events.mwk2 with gaze": (["--task", "mworks"], "events.mwk2"),
}
SAVE_ARRAY = """
import sys, numpy as np
folder, shape, random = sys.argv[1], [int(side) for side in sys.argv[2:]], np.random.default_rng(0)
positions = random.uniform(-3, 3, (shape[1], 2))
rates = 8 * np.exp(positions @ random.normal(0, 0.15, (2, shape[2])))
np.save(f"{folder}/baseline.npy", random.poisson(rates, shape).astype("u2"))
table = np.column_stack([range(shape[1]), positions])
np.savetxt(f"{folder}/stimuli.csv", table, "%g", ",", header="stimulus,x_deg,y_deg", comments="")
"""


def files(kind: str, hours: float, gaze_hz: int) -> Row:
    links, inspected = KINDS[kind]
    with scratch() as folder:
        rig = ["--channels", 1, "--sample-rate-hz", 10_000, "--images", 640, "--gaze-rate-hz", gaze_hz]
        rig += ["--baseline-blocks", 1000, "--duration-s", hours * 3600]
        made = output(SPIKELOOP, "simulate", "--offline", "--json", "--out", folder, *rig, *links)
        inputs = [file for name in ("events.*", "gaze.*") for file in folder.glob(name)]
        row: Row = {"files": kind, "hours": hours, "gaze_hz": gaze_hz}
        row["file_megabytes"] = round(sum(file.stat().st_size for file in inputs) / 1e6)
        row["replay"] = best(SPIKELOOP, *made["replay"], "--overwrite").row()
        if inspected:
            row["inspect"] = best(SPIKELOOP, "inspect", folder / inspected).row()
        if inspected == "events.mwk2":
            row["calibrate"] = best(SPIKELOOP, "calibrate", folder / inspected).row()
        return row


def array(shape: tuple[int, int, int]) -> Row:
    with scratch() as folder:
        # In a process of its own, to keep this one small.
        measure(sys.executable, "-c", SAVE_ARRAY, folder, *shape)
        cost = best(SPIKELOOP, "analyze", folder / "baseline.npy", "--stimuli", folder / "stimuli.csv")
    return {"repetitions_images_sites": shape, "analyze": cost.row()}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--hours", type=float, nargs="+", default=[0.2, 2, 20])
    parser.add_argument("--gaze-hz", type=int, default=250)
    args = parser.parse_args()
    pin_to_one_core()
    days = [files(kind, hours, args.gaze_hz) for kind in KINDS for hours in args.hours]
    shapes = [(10, 40, 97), (36, 640, 288), (360, 640, 288), (36, 6400, 288)]
    show({"days": days, "arrays": [array(shape) for shape in shapes]})


if __name__ == "__main__":
    main()
