"""Turn a folder written by `spikeloop export` into an NWB file. Needs the `nwb` extra."""

from .convert import Metadata, convert

__all__ = ["Metadata", "convert"]
