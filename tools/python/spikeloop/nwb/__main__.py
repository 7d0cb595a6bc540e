"""python -m spikeloop.nwb DIR OUT.nwb"""

import argparse
import sys
from datetime import datetime
from pathlib import Path

from .convert import Metadata, convert


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m spikeloop.nwb",
        description="Turn a folder written by `spikeloop export` into an NWB file.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("export", type=Path, metavar="DIR")
    parser.add_argument("out", type=Path, metavar="OUT.nwb")
    parser.add_argument("--overwrite", action="store_true", default=False, help="replace OUT.nwb")
    parser.add_argument("--subject", help="the animal; by default the rig file's")
    parser.add_argument("--species", help="such as 'Macaca mulatta'")
    parser.add_argument("--sex", choices=["M", "F", "O", "U"])
    parser.add_argument("--age", help="an ISO 8601 duration, such as P7Y")
    parser.add_argument("--location", help="the brain area of the electrodes")
    parser.add_argument("--start", type=datetime.fromisoformat, help="such as 2026-03-05T09:30-05:00")
    parser.add_argument("--experimenter", action="append", help="'Last, First'; repeat for several")
    parser.add_argument("--lab")
    parser.add_argument("--institution")
    options = vars(parser.parse_args())
    export, out, overwrite = (options.pop(key) for key in ("export", "out", "overwrite"))
    try:
        convert(export, out, Metadata(**options), overwrite=overwrite)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
