"""Build the NWB file."""

import json
import re
import tempfile
import uuid
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from hdmf.common import DynamicTableRegion, VectorData, VectorIndex
from pynwb import NWBHDF5IO, H5DataIO, NWBFile
from pynwb.behavior import EyeTracking, SpatialSeries
from pynwb.epoch import TimeIntervals
from pynwb.file import Subject
from pynwb.misc import Units

from .export import BETWEEN_RECORDINGS_S, Export

DURATION = r"P(?=\d)(\d+(\.\d+)?Y)?(\d+(\.\d+)?M)?(\d+(\.\d+)?W)?(\d+(\.\d+)?D)?"


@dataclass(frozen=True)
class Metadata:
    """What a session does not know. The defaults say that it is unknown, and never guess."""

    subject: str | None = None
    species: str | None = None
    sex: str = "U"
    age: str = "P0D/"
    """NWB requires an age or a range of ages; this range holds all of them."""
    location: str = "unknown"
    start: datetime | None = None
    experimenter: list[str] | None = None
    lab: str | None = None
    institution: str | None = None


def convert(folder: Path, out: Path, metadata: Metadata | None = None, *, overwrite: bool = False) -> None:
    """Write `out`, which appears whole or not at all."""
    metadata = metadata or Metadata()
    if not re.fullmatch(f"{DURATION}(/({DURATION})?)?", metadata.age):
        raise ValueError(f"the age {metadata.age!r} is not an ISO 8601 duration such as P7Y or P6Y/P8Y")
    if out.exists() and not overwrite:
        raise FileExistsError(f"{out} exists; choose another name, or add --overwrite to replace it")
    export = Export(folder)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".spikeloop-", dir=out.parent, ignore_cleanup_errors=True
    ) as scratch:
        nwb = _describe(export, metadata)
        if len(export.channels):
            _add_electrodes(nwb, export, metadata.location)
        if len(export.spikes):
            _add_units(nwb, export, Path(scratch, "times"))
        _add_recordings(nwb, export)
        _add_trials(nwb, export)
        _add_gaze(nwb, export)
        draft = Path(scratch, "draft.nwb")
        with NWBHDF5IO(draft, "w") as io:
            io.write(nwb)
        draft.replace(out)


def _describe(export: Export, metadata: Metadata) -> NWBFile:
    session = export.session
    return NWBFile(
        session_description=f"Multiunit responses to images, from the spikeloop session {session['session']}",
        identifier=str(uuid.uuid4()),
        session_id=Path(session["session"]).stem,
        session_start_time=(metadata.start or export.start_time()).astimezone(),
        experimenter=metadata.experimenter,
        lab=metadata.lab,
        institution=metadata.institution,
        notes=_text("\n".join(session["notes"])) or None,
        data_collection=f"{session['software']}, with the settings {json.dumps(session['settings'])}",
        subject=Subject(
            subject_id=_text(metadata.subject or session["subject"] or "unknown"),
            species=metadata.species,
            sex=metadata.sex,
            age=metadata.age,
        ),
    )


def _text(text: str) -> str:
    """HDF5 cannot store a NUL in a string."""
    return text.replace("\0", "\ufffd")


def _compressed(data: Any) -> H5DataIO:
    return H5DataIO(data, compression="gzip", compression_opts=1, shuffle=True)


def _add_electrodes(nwb: NWBFile, export: Export, location: str) -> None:
    device = nwb.create_device(name="amplifier", description="Intan amplifier and controller")
    groups: dict[str, Any] = {}
    for array in export.channels["array"].unique():
        # A group's name is a path in the file, which cannot hold all that an array's name can.
        name = f"array{len(groups)}_{re.sub(r'[^A-Za-z0-9-]+', '_', array)}"
        groups[array] = nwb.create_electrode_group(
            name=name, description=f"Array {_text(array)}", location=location, device=device
        )
    columns = {
        "channel_name": ("name", "The amplifier's native name"),
        "grid_row": ("row", "Row in the array, from the top and from 0"),
        "grid_column": ("column", "Column in the array, from 0"),
        "excluded": ("excluded", "The operator excluded it from the analysis"),
        "imp": ("impedance_ohms", "Impedance in ohms"),
    }
    columns = {name: column for name, column in columns.items() if export.channels[column[0]].notna().any()}
    for name, (_, description) in columns.items():
        nwb.add_electrode_column(name, description)
    for channel in export.channels.to_dict("records"):
        cells = {name: channel[source] for name, (source, _) in columns.items()}
        nwb.add_electrode(group=groups[channel["array"]], location=location, **cells)


def _column(name: str, description: str, data: Any) -> VectorData:
    return VectorData(name=name, description=description, data=data)


def _ragged(column: VectorData, ends: Any) -> list[Any]:
    return [column, VectorIndex(name=f"{column.name}_index", data=np.asarray(ends, np.uint64), target=column)]


def _add_units(nwb: NWBFile, export: Export, scratch: Path) -> None:
    rows = np.arange(len(export.channels))
    times, ends = export.spike_times_by_channel(scratch)
    observed: list[list[tuple[float, float]]] = [[] for _ in rows]
    for recording, start, stop in zip(export.recordings, export.starts_s, export.stops_s, strict=True):
        for row in recording["channels"] if stop > start else []:
            observed[row].append((start, stop))
    intervals = np.array([interval for own in observed for interval in own])
    electrodes = DynamicTableRegion(name="electrodes", data=rows, description="Its own", table=nwb.electrodes)
    nwb.units = Units(
        name="units",
        description="Multiunit activity: the unsorted threshold crossings of each electrode",
        id=rows,
        resolution=float(1 / export.rates_hz.max()),
        electrode_table=nwb.electrodes,
        columns=[
            *_ragged(_column("spike_times", "Threshold crossings, in seconds", _compressed(times)), ends),
            *_ragged(
                _column("obs_intervals", "When it was recorded; see also invalid_times", intervals),
                np.cumsum([len(own) for own in observed]),
            ),
            *_ragged(electrodes, rows + 1),
            _column("threshold_uv", "The last threshold", export.channels["threshold_uv"].to_numpy(float)),
        ],
    )


def _intervals(
    name: str, description: str, start: Any, stop: Any, **columns: tuple[str, Any]
) -> TimeIntervals:
    columns = {"start_time": ("In seconds", start), "stop_time": ("In seconds", stop), **columns}
    data = [_column(key, meaning, values) for key, (meaning, values) in columns.items()]
    return TimeIntervals(name=name, description=description, columns=data, id=np.arange(len(start)))


def _add_recordings(nwb: NWBFile, export: Export) -> None:
    kept = np.flatnonzero(export.stops_s > export.starts_s)
    recordings = [export.recordings[index] for index in kept]
    if recordings:
        nwb.epochs = _intervals(
            "epochs",
            f"The recordings, laid {BETWEEN_RECORDINGS_S:g} s apart whatever the true time between them",
            export.starts_s[kept],
            export.stops_s[kept],
            recording=("Its number in the export", kept),
            first_sample=(
                "The amplifier's timestamp at start_time",
                [one["first_sample"] for one in recordings],
            ),
            sample_rate_hz=("The amplifier's sample rate", export.rates_hz[kept]),
        )
    gaps = [export.seconds(one["recording"], gap) for one in recordings for gap in one["gaps"]]
    if gaps:
        start, stop = np.transpose(gaps)
        nwb.invalid_times = _intervals(
            "invalid_times", "Samples were lost, so spikes are missing", start, stop
        )


def _add_trials(nwb: NWBFile, export: Export) -> None:
    table = export.presentations.dropna(subset=["recording", "onset_sample"])
    if table.empty:
        return
    table = table.merge(export.stimuli, on="stimulus", how="left")
    table = table.assign(
        onset=export.seconds(table["recording"], table["onset_sample"]),
        adapter=export.seconds(table["recording"], table["adapter_sample"]),
    ).sort_values("onset", kind="stable")
    meanings = {
        "stimulus": "The image's name in the stimulus table",
        "condition": "baseline, or the adapter that came before",
        "block": "Counts blocks from 1",
        "trial": "The task's number for the fixation",
        "position_in_trial": "Counts the images of a fixation from 1",
        "valid": "Whether it is fit for analysis",
        "reason": "Why it is not",
        "x_deg": "The object's position from the image centre, rightward",
        "y_deg": "The object's vertical position, as in the stimulus table",
    }
    columns: dict[str, tuple[str, Any]] = {
        name: (meaning, [_text(cell) if isinstance(cell, str) else cell for cell in table[name].tolist()])
        for name, meaning in meanings.items()
        if table[name].notna().any()
    }
    columns["presentation"] = ("The id in presentations.csv", table["id"].to_numpy())
    if table["adapter"].notna().any():
        columns["adapter_onset"] = ("When the adapter came on, in seconds", table["adapter"].to_numpy())
    onsets = table["onset"].to_numpy()
    nwb.trials = _intervals(
        "trials",
        "One row for each image whose onset was measured. stop_time is the onset plus the nominal duration.",
        onsets,
        onsets + export.session["settings"]["trials"]["image_ms"] / 1000,
        **columns,
    )


def _add_gaze(nwb: NWBFile, export: Export) -> None:
    gaze = export.gaze[export.gaze["recording"] >= 0]
    times, first = np.unique(export.seconds(gaze["recording"], gaze["sample"]), return_index=True)
    series: list[SpatialSeries] = []
    for name, prefix in [("gaze", ""), ("gaze_other_eye", "other_")]:
        data = np.column_stack([gaze[f"{prefix}x_deg"][first], gaze[f"{prefix}y_deg"][first]])
        if np.isfinite(data).any():
            series.append(
                SpatialSeries(
                    name=name,
                    description="Where the eye points; NaN while it is lost",
                    data=_compressed(data),
                    timestamps=series[0] if series else _compressed(times),
                    reference_frame="The screen's centre; x rightward, y upward",
                    unit="degrees",
                )
            )
    if series:
        nwb.create_processing_module("behavior", "Eye position").add(EyeTracking(series))
