"""NumPy and pandas read an export as it is, and its files agree with each other and with the truth."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import Day, spikeloop


def test_presentations_are_those_that_the_rig_showed(day: Day) -> None:
    table = pd.read_csv(day.export / "presentations.csv")
    truth = pd.DataFrame(day.truth["presentations"])
    assert table["valid"].dtype == bool
    assert 0.6 < table["valid"].mean() < 1
    assert (table["reason"].isna() == table["valid"]).all()
    for column in ["stimulus", "condition", "trial", "recording"]:
        assert table[column][table["valid"]].tolist() == truth[column][table["valid"]].tolist()
    assert (table["onset_sample"] - truth["onset_sample"])[table["valid"]].abs().max() <= 20


def test_counts_are_the_spikes_in_the_window(day: Day) -> None:
    spikes = np.load(day.export / "spikes.npy")
    assert spikes.dtype == [("recording", "<u2"), ("sample", "<i8"), ("channel", "<u2")]
    assert (np.lexsort((spikes["sample"], spikes["recording"])) == np.arange(len(spikes))).all()
    channels = pd.read_csv(day.export / "channels.csv")
    assert np.bincount(spikes["channel"], minlength=len(channels)).tolist() == channels["spikes"].tolist()
    valid = pd.read_csv(day.export / "presentations.csv").query("valid")
    counts = pd.read_csv(day.export / "counts.csv")
    assert counts.columns.tolist() == ["stimulus", "condition", "onset_sample", *channels["name"]]
    for recording, onset, row in zip(
        valid["recording"], valid["onset_sample"], counts.to_numpy(), strict=True
    ):
        after = spikes["sample"] - onset
        inside = spikes[(spikes["recording"] == recording) & (after >= 1400) & (after < 3400)]
        assert np.bincount(inside["channel"], minlength=len(channels)).tolist() == row[3:].tolist()


def test_bins_add_up_to_the_counts(day: Day) -> None:
    session = json.loads((day.export / "session.json").read_text())
    counts = pd.read_csv(day.export / "counts.csv")
    assert set(session["psth"]["files"]) == {"baseline", "left", "right"}
    for condition, name in session["psth"]["files"].items():
        window = np.load(day.export / name)[:, :, 17:27].sum(axis=2)
        for stimulus, repetitions in zip(session["psth"]["stimuli"], window, strict=True):
            own = counts[(counts["condition"] == condition) & (counts["stimulus"] == stimulus)]
            np.testing.assert_array_equal(repetitions[: len(own)], own[session["sites"]])
            assert np.isnan(repetitions[len(own) :]).all()


def test_gaze_is_on_the_amplifiers_clock(day: Day) -> None:
    gaze = pd.DataFrame(np.load(day.export / "gaze.npy"))
    for shown in pd.read_csv(day.export / "presentations.csv").query("valid").itertuples():
        sample = gaze.iloc[gaze["time_s"].searchsorted(shown.time_s)]
        assert sample["recording"] == shown.recording
        assert abs(sample["sample"] - shown.pulse_sample) < 200
        assert max(abs(sample["x_deg"]), abs(sample["y_deg"])) < 2


def test_the_tables_analyse_as_the_session_does(day: Day) -> None:
    tables = spikeloop("analyze", day.export / "counts.csv", "--stimuli", day.export / "stimuli.csv")
    session = spikeloop("analyze", day.session)
    assert tables["sites_kept"] == session["sites_kept"] > 0
    assert tables["gain"]["x"] == pytest.approx(session["gain"]["x"])
    last = json.loads((day.export / "shifts.json").read_text())[-1]
    assert last == spikeloop("inspect", day.session)["last_report"]
