"""pynwb and nwbinspector judge the NWB file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pynwb
import pytest
from conftest import Day, spikeloop
from nwbinspector import Importance, inspect_nwbfile

from spikeloop.nwb import Metadata, convert, export


def command(*arguments: object) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    line = [sys.executable, "-m", "spikeloop.nwb", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=environment, check=False)


def assert_sound(path: Path) -> None:
    assert pynwb.validate(path=str(path)) == []
    assert list(inspect_nwbfile(path, importance_threshold=Importance.CRITICAL)) == []


def test_the_command_needs_no_options_and_never_overwrites_unasked(day: Day, tmp_path: Path) -> None:
    out = tmp_path / "day.nwb"
    done = command(day.export, out)
    assert (done.returncode, done.stderr) == (0, "")
    assert_sound(out)
    again = command(day.export, out)
    assert again.returncode == 1
    assert "--overwrite" in again.stderr
    assert list(tmp_path.iterdir()) == [out]


def test_the_file_holds_the_exports_counts(day: Day, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(export, "SPIKES_PER_CHUNK", 10_000)
    convert(day.export, tmp_path / "day.nwb", Metadata(species="Macaca mulatta", age="P7Y", sex="M"))
    counts = pd.read_csv(day.export / "counts.csv")
    with pynwb.NWBHDF5IO(tmp_path / "day.nwb") as io:
        nwb = io.read()
        assert (nwb.subject.subject_id, nwb.subject.age) == ("Pico", "P7Y")
        assert len(nwb.epochs) > 1
        assert len(nwb.invalid_times) > 0
        trials = nwb.trials.to_dataframe().query("valid")
        assert trials["stimulus"].tolist() == counts["stimulus"].tolist()
        half_a_sample = 0.5 / 20_000
        for unit in range(len(nwb.units)):
            name = nwb.units["electrodes"][unit]["channel_name"].item()
            times = nwb.units["spike_times"][unit]
            start, end = (
                np.searchsorted(times, trials["start_time"] + s - half_a_sample) for s in (0.07, 0.17)
            )
            assert (end - start).tolist() == counts[name].tolist()
        gaze = nwb.processing["behavior"]["EyeTracking"]["gaze"]
        assert np.abs(gaze.data[:][np.searchsorted(gaze.timestamps[:], trials["start_time"])]).max() < 2


def test_a_session_without_events_converts(day: Day, tmp_path: Path) -> None:
    spikeloop("replay", day.session.parent / "rig/recordings", "--out", tmp_path / "spikes.spikeloop")
    spikeloop("export", tmp_path / "spikes.spikeloop", "--out", tmp_path / "export")
    convert(tmp_path / "export", tmp_path / "spikes.nwb")
    assert_sound(tmp_path / "spikes.nwb")


@pytest.mark.parametrize("name", ["session.json", "presentations.csv", "channels.csv", "spikes.npy"])
def test_a_damaged_file_is_named(day: Day, tmp_path: Path, name: str) -> None:
    folder = Path(shutil.copytree(day.export, tmp_path / "export"))
    (folder / name).write_bytes((folder / name).read_bytes()[:20])
    with pytest.raises(ValueError, match=name):
        convert(folder, tmp_path / "day.nwb")
    assert not (tmp_path / "day.nwb").exists()
