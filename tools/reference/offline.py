"""The lab's offline spike detection, in SciPy: the reference for checks and benchmarks.

    python offline.py words.bin --channels 96 --rate 20000 --out result
    python offline.py --design 300 6000 --rate 20000

The first reads interleaved little-endian int16 and writes, into the directory `result`,
`thresholds.bin` (float64 microvolts, [chunk, channel]), `spikes.bin` (int64 pairs of sample and
channel, in time order) and `trace.bin` (channel 0 filtered, float64 microvolts).
The second prints the band-pass sections as JSON, for each rate.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import signal  # type: ignore[import-untyped, unused-ignore]

MICROVOLTS_PER_STEP = 0.195
MEDIAN_PER_SD = 0.6745
NOTCH_WIDTH_HZ = 10.0
REFLECTION = 12

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Settings:
    """The defaults are the lab's. The rest are the variants that spikeloop offers."""

    rate_hz: float
    band_hz: tuple[float, float] = (300.0, 6000.0)
    multiplier: float = 3.0
    chunk_s: float = 10.0
    notch_hz: float | None = None
    causal: bool = False
    sd: bool = False
    common_reference: bool = False


@dataclass(frozen=True)
class Detection:
    thresholds_uv: Floats  # [chunk, channel]
    spikes: NDArray[np.int64]  # [spike, (sample, channel)], in time order


def band_pass(band_hz: tuple[float, float], rate_hz: float) -> Floats:
    edges = (band_hz[0], min(band_hz[1], 0.45 * rate_hz))
    return np.asarray(signal.ellip(2, 0.1, 40, edges, "bandpass", fs=rate_hz, output="sos"))


def notch(hz: float, rate_hz: float) -> Floats:
    radius = np.exp(-np.pi * NOTCH_WIDTH_HZ / rate_hz)
    gain = (1 + radius**2) / 2
    middle = -2 * gain * np.cos(2 * np.pi * hz / rate_hz)
    return np.array([[gain, middle, gain, 1, middle, radius**2]])


def forwards(sos: Floats, traces: Floats) -> Floats:
    """One pass, as if the first sample had always been there."""
    state = signal.sosfilt_zi(sos)[:, None, :] * traces[None, :, :1]
    return np.asarray(signal.sosfilt(sos, traces, zi=state)[0])


def filtered(words: NDArray[np.int16], settings: Settings) -> Floats:
    """From [sample, channel] words to [channel, sample] microvolts."""
    traces: Floats = np.multiply(words.T, MICROVOLTS_PER_STEP, dtype=np.float64, order="C")
    if settings.common_reference:
        traces -= traces.mean(axis=0)
    if settings.notch_hz is not None:
        traces = forwards(notch(settings.notch_hz, settings.rate_hz), traces)
    sos = band_pass(settings.band_hz, settings.rate_hz)
    if settings.causal:
        return forwards(sos, traces)
    traces = signal.sosfiltfilt(sos, traces, padlen=REFLECTION)
    traces -= traces.mean(axis=1, keepdims=True)
    return traces


def detect(words: NDArray[np.int16], settings: Settings) -> Detection:
    """Threshold crossings of [sample, channel] words, each chunk by itself."""
    length = round(settings.chunk_s * settings.rate_hz)
    # A remainder too short to reflect joins the chunk before it.
    starts = list(range(0, len(words) - REFLECTION, length))
    thresholds, spikes = [], []
    for start, end in zip(starts, [*starts[1:], len(words)], strict=True):
        traces = filtered(words[start:end], settings)
        noise = traces.std(axis=1) if settings.sd else np.median(np.abs(traces), axis=1) / MEDIAN_PER_SD
        thresholds.append(-settings.multiplier * noise)
        below = traces < thresholds[-1][:, None]
        below[:, 1:] &= ~below[:, :-1]
        channel, sample = np.nonzero(below)
        spikes.append(np.column_stack((start + sample, channel))[np.argsort(sample, kind="stable")])
    return Detection(np.array(thresholds), np.concatenate(spikes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("words", type=Path, nargs="?")
    job.add_argument("--design", type=float, nargs=2, action="append", metavar=("LOW", "HIGH"))
    parser.add_argument("--rate", type=float, action="append", required=True)
    parser.add_argument("--channels", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path())
    parser.add_argument("--band", type=float, nargs=2, default=Settings.band_hz)
    parser.add_argument("--chunk-s", type=float, default=Settings.chunk_s)
    parser.add_argument("--notch", type=float)
    for flag in ("--causal", "--sd", "--common-reference"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()

    if args.design:
        print(json.dumps([[band_pass(band, rate).tolist() for band in args.design] for rate in args.rate]))
        return
    settings = Settings(
        rate_hz=args.rate[-1],
        band_hz=(args.band[0], args.band[1]),
        chunk_s=args.chunk_s,
        notch_hz=args.notch,
        causal=args.causal,
        sd=args.sd,
        common_reference=args.common_reference,
    )
    words = np.fromfile(args.words, "<i2").reshape(-1, args.channels)
    found = detect(words, settings)
    args.out.mkdir(parents=True, exist_ok=True)
    found.thresholds_uv.astype("<f8").tofile(args.out / "thresholds.bin")
    found.spikes.astype("<i8").tofile(args.out / "spikes.bin")
    filtered(words[:, :1], replace(settings, common_reference=False))[0].tofile(args.out / "trace.bin")


if __name__ == "__main__":
    main()
