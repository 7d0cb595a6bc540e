"""Time the analysis beside scikit-learn and the NumPy reference, on one core."""

import importlib
import json
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import example, options, output, pin_to_one_core, scratch, show

BINARY = example("bench_analysis")


def compare_fits(oracle: Path) -> dict[str, Any]:
    """4 folds x 100 shuffles x 2 axes, with three conditions predicted."""
    # The reference module has this file's name, so its folder must come first.
    sys.path.insert(0, str(oracle))
    peers = importlib.import_module("check_sklearn")
    reference = importlib.import_module("analysis")
    inputs, kept = (
        peers.read("synthetic_inputs"),
        peers.read("synthetic_expected")["included"],
    )
    counts = [
        np.load(oracle / f"fixtures/synthetic_{name}.npy")[..., kept].astype(np.float64)
        for name in ("baseline", "right", "left")
    ]
    means = np.array([reference.zscore(trials, -1).mean(0) for trials in counts])
    targets, folds = np.array([inputs["x"], inputs["y"]]), np.array(inputs["folds"])
    with scratch() as folder:
        path = folder / "problem.json"
        problem = {
            "means": means.tolist(),
            "targets": targets.tolist(),
            "folds": folds.tolist(),
        }
        path.write_text(json.dumps(problem))
        result = output(BINARY, "fits", str(path))

    rivals: dict[str, Callable[[], Any]] = {
        "sklearn_ridgecv_then_ridge": lambda: peers.peer(means, targets, folds, True),
        "sklearn_ridgecv": lambda: peers.peer(means, targets, folds, False),
        "numpy": lambda: [reference.fit_bank(means[0], t, folds).predict(means) for t in targets],
    }
    report = {"seconds": result["seconds"]}
    with importlib.import_module("threadpoolctl").threadpool_limits(1):
        for name, run in rivals.items():
            difference = float(np.abs(np.array(run()) - result["predictions"]).max())
            if difference > 1e-8:
                raise SystemExit(f"{name} predicts positions that differ by {difference}")
            seconds = min(timeit.repeat(run, timer=time.process_time, number=1, repeat=3))
            report[name] = {"seconds": seconds, "speedup": seconds / result["seconds"]}
    return report


def main() -> None:
    parser = options(__doc__, shared=True)
    parser.add_argument("--runs", type=int, default=400, help="simulated experiments; 0 for none")
    args = parser.parse_args()
    pin_to_one_core()
    report = {
        "800_fits": compare_fits(args.shared.resolve() / "oracle"),
        "sessions": output(BINARY, "sessions"),
        "features": output(BINARY, "features"),
        "neuralization": output(BINARY, "neuralization"),
    }
    if args.runs:
        report["simulation"] = output(BINARY, "simulation", str(args.runs))
    show(report)


if __name__ == "__main__":
    main()
