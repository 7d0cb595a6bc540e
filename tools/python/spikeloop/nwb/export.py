"""Read an export, and lay its recordings on one timeline."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

EXPORT_VERSION = 1
# Sample numbers start again with each recording, so the time between two of them is not known.
BETWEEN_RECORDINGS_S = 1.0
SPIKES_PER_CHUNK = 1 << 22

PRESENTATION_TEXT = ["stimulus", "condition", "reason", "detail", "block_name"]
PRESENTATION_NUMBERS = ["id", "block", "trial", "position_in_trial", "recording", "onset_sample", "valid"]
CHANNEL_NUMBERS = ["row", "column", "impedance_ohms", "threshold_uv", "excluded"]


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise ValueError(f"cannot read {path} ({error}); write the folder with `spikeloop export`") from error


def _table(path: Path, text: list[str], numbers: list[str]) -> pd.DataFrame:
    with _reading(path):
        # A stimulus may be called NA or 007.
        table = pd.read_csv(
            path,
            usecols=text + numbers,
            dtype=dict.fromkeys(text, str),
            keep_default_na=False,
            na_values={column: [""] for column in numbers},
        )
    for column in text:
        table[column] = table[column].str.replace(r"^'(?=[=+\-@])", "", regex=True)
    return table


def _array(path: Path, fields: list[str]) -> NDArray[Any]:
    with _reading(path):
        array: NDArray[Any] = np.load(path, mmap_mode="r")
        if not set(fields) <= set(array.dtype.names or ()):
            raise ValueError(f"it lacks the fields {fields}")
        return array


class Export:
    def __init__(self, folder: Path) -> None:
        with _reading(folder / "session.json") as path:
            self.session: dict[str, Any] = json.loads(path.read_bytes())
            if self.session["spikeloop_export"] != EXPORT_VERSION:
                raise ValueError("it is from another version of spikeloop")
            self.recordings: list[dict[str, Any]] = self.session["recordings"]
            first, end, self.rates_hz = (
                np.array([recording[key] for recording in self.recordings], dtype=np.float64)
                for key in ("first_sample", "end_sample", "sample_rate_hz")
            )
        self._first = first
        durations = (end - first) / self.rates_hz
        self.starts_s = np.concatenate([[0.0], np.cumsum(durations + BETWEEN_RECORDINGS_S)])[:-1]
        self.stops_s = self.starts_s + durations
        self.presentations = _table(
            folder / "presentations.csv", PRESENTATION_TEXT, [*PRESENTATION_NUMBERS, "adapter_sample"]
        )
        self.channels = _table(folder / "channels.csv", ["name", "array"], CHANNEL_NUMBERS)
        self.stimuli = _table(folder / "stimuli.csv", ["stimulus"], ["x_deg", "y_deg"])
        self.spikes = _array(folder / "spikes.npy", ["recording", "sample", "channel"])
        self.gaze = _array(folder / "gaze.npy", ["recording", "sample", "x_deg", "y_deg"])

    def seconds(self, recording: ArrayLike, sample: ArrayLike) -> NDArray[np.float64]:
        index = np.asarray(recording, dtype=np.intp)
        elapsed = (np.asarray(sample, dtype=np.float64) - self._first[index]) / self.rates_hz[index]
        return np.asarray(self.starts_s[index] + elapsed)

    def start_time(self) -> datetime:
        """RHX puts the local time in a recording's name. A replay's session is younger than that."""
        origin = self.recordings[0]["origin"] if self.recordings else ""
        for stamp in reversed(re.findall(r"_(\d{6}_\d{6})(?!\d)", origin)):
            try:
                return datetime.strptime(stamp, "%y%m%d_%H%M%S").astimezone()
            except ValueError:
                continue
        return datetime.fromisoformat(self.session["started"].replace("Z", "+00:00"))

    def spike_times_by_channel(self, scratch: Path) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """All spike times, a channel after another, and where each channel ends.

        A day has more of them than fit in memory twice, so they are sorted into the file `scratch`.
        """
        rows = len(self.channels)
        chunks = [
            self.spikes[at : at + SPIKES_PER_CHUNK] for at in range(0, len(self.spikes), SPIKES_PER_CHUNK)
        ]
        counts = [np.bincount(chunk["channel"], minlength=rows) for chunk in chunks]
        if any(len(count) > rows for count in counts):
            raise ValueError("spikes.npy has channels that channels.csv lacks; export the session again")
        totals = sum(counts, np.zeros(rows, dtype=np.int64))
        ends = np.cumsum(totals)
        times = np.memmap(scratch, np.float64, "w+", shape=len(self.spikes)) if chunks else np.empty(0)
        filled = ends - totals
        for chunk, count in zip(chunks, counts, strict=True):
            ordered = self.seconds(chunk["recording"], chunk["sample"])[
                np.argsort(chunk["channel"], kind="stable")
            ]
            for row, own in enumerate(np.split(ordered, np.cumsum(count)[:-1])):
                times[filled[row] : filled[row] + len(own)] = own
            filled += count
        return times, ends
