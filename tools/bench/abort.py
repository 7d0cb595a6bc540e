"""Gaze sample sent to abort received, on each output, beside a bare relay in the same run.

Both are separate processes that take turns, while 1,024 channels stream into spikeloop and its
decoder refits. The serial port is a pseudo-terminal, and MWorks the stand-in server.
"""

from harness import SPIKELOOP, Row, example, options, output, show, with_ratios

OUTPUTS = ["zmq", "serial", "mworks"]


def latency(route: str, seconds: float) -> Row:
    row = output(example("bench_abort"), SPIKELOOP, route, seconds)
    if row["decoders"] < 2:
        raise SystemExit(f"the decoder never refitted, so the load was too light: {row}")
    return with_ratios(row)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--outputs", nargs="+", choices=OUTPUTS, default=OUTPUTS)
    parser.add_argument("--seconds", type=float, default=30, help="for each output")
    args = parser.parse_args()
    show([latency(route, args.seconds) for route in args.outputs])


if __name__ == "__main__":
    main()
