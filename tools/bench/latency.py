"""Voltage sent over TCP to decoded position received, beside a bare relay in the same run.

The last row repeats the largest case with a second subscriber that never reads.
"""

from harness import SPIKELOOP, example, options, output, show, with_ratios


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--channels", type=int, nargs="+", default=[288, 1024])
    parser.add_argument("--seconds", type=float, default=20, help="timed in each case")
    args = parser.parse_args()
    cases = [*((channels, "plain") for channels in args.channels), (max(args.channels), "stalled")]
    rows = [output(example("bench_latency"), SPIKELOOP, channels, args.seconds, mode) for channels, mode in cases]
    show([with_ratios(row) for row in rows])


if __name__ == "__main__":
    main()
