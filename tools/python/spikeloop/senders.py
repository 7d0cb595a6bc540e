"""Tell spikeloop what the task shows and where the eye points.

Every `time_s` is in seconds on one clock of the task's choosing, the same for task and gaze.
Sending never blocks, so it is safe inside a drawing loop.
"""

import json
import math
from typing import Any

import zmq

from ._socket import Connection

QUEUED_MESSAGES = 100_000
LINGER_MS = 2_000


def _plain(value: Any) -> object:
    """NumPy's scalars are not JSON."""
    if not hasattr(value, "item"):
        raise TypeError(f"{value!r} is neither text nor a number")
    return value.item()


class _Sender(Connection):
    def __init__(self, address: str) -> None:
        super().__init__(zmq.PUSH, address, {zmq.SNDHWM: QUEUED_MESSAGES, zmq.LINGER: LINGER_MS})
        self.dropped = 0
        """How many messages were lost because spikeloop was away for so long that the queue filled."""

    def _send(self, message: dict[str, object]) -> None:
        try:
            self._socket.send(json.dumps(message, allow_nan=False, default=_plain).encode(), zmq.DONTWAIT)
        except zmq.Again:
            self.dropped += 1


class TaskSender(_Sender):
    """Connects to `task.address` of the rig file."""

    def _event(self, kind: str, time_s: float, **fields: object) -> None:
        given = {key: value for key, value in fields.items() if value is not None}
        self._send({"type": kind, "time_s": time_s, **given})

    def trial_start(
        self, time_s: float, trial: int, *, x_deg: float = 0.0, y_deg: float = 0.0, acquired: bool = True
    ) -> None:
        """Arm the fixation guard on a point. Unless `acquired`, it first waits for the eye to get there."""
        self._event("trial_start", time_s, trial=trial, x_deg=x_deg, y_deg=y_deg, acquired=bool(acquired))

    def trial_end(self, time_s: float, trial: int) -> None:
        """Disarm the guard."""
        self._event("trial_end", time_s, trial=trial)

    def adapter(self, time_s: float, condition: str) -> None:
        """An adapter has appeared. Needed only if it also pulses the sync line."""
        self._event("adapter", time_s, condition=condition)

    def presentation(
        self,
        time_s: float,
        stimulus: str | int,
        condition: str = "baseline",
        *,
        block: str | int | None = None,
        valid: bool = True,
        file: str | None = None,
        sha1: str | None = None,
    ) -> None:
        """An image has appeared, and the sync line has pulsed."""
        fields = {"stimulus": stimulus, "condition": condition, "block": block, "file": file, "sha1": sha1}
        self._event("presentation", time_s, valid=bool(valid), **fields)

    def verdict(self, time_s: float, presentation_s: float, fixated: bool) -> None:
        """The task's own judgement of fixation, for the presentation sent with the time `presentation_s`."""
        self._event("verdict", time_s, presentation_s=presentation_s, fixated=bool(fixated))

    def target(self, time_s: float, x_deg: float, y_deg: float) -> None:
        """A calibration target has appeared."""
        self._event("target", time_s, x_deg=x_deg, y_deg=y_deg)

    def target_off(self, time_s: float) -> None:
        self._event("target", time_s)

    def pause(self, time_s: float) -> None:
        """Disarm the guard, and say that silence is no fault until `resume`."""
        self._event("pause", time_s)

    def resume(self, time_s: float) -> None:
        self._event("resume", time_s)

    def clock_restart(self, time_s: float) -> None:
        """The task's clock has a new origin, and now reads `time_s`."""
        self._event("clock_restart", time_s)


class GazeSender(_Sender):
    """Connects to `gaze.address` of the rig file."""

    def sample(self, time_s: float, x_deg: float | None, y_deg: float | None) -> None:
        """Degrees, x rightward and y up. `None` or NaN means that the eye is lost."""
        if x_deg is None or y_deg is None or not (math.isfinite(x_deg) and math.isfinite(y_deg)):
            x_deg = y_deg = None
        self._send({"time_s": time_s, "x_deg": x_deg, "y_deg": y_deg})
