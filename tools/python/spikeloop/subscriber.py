"""Receive what spikeloop publishes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import zmq

from ._socket import Connection

Topic = Literal["abort", "presentation", "revision", "shift", "health"]


@dataclass(frozen=True)
class Message:
    topic: Topic
    fields: dict[str, Any]
    missed: int
    """How many messages of this topic were lost just before it, as happens to a subscriber that is slow."""

    def __getitem__(self, key: str) -> Any:
        return self.fields[key]


class Subscriber(Connection):
    """Connects to `publish.address` of the rig file, for the given topics or else for all.

    What was published before the connection was made is not received.
    """

    def __init__(self, address: str, *topics: Topic) -> None:
        known = get_args(Topic)
        if unknown := set(topics).difference(known):
            raise ValueError(f"there is no topic {unknown.pop()!r}: choose from {', '.join(known)}")
        super().__init__(zmq.SUB, address, {zmq.LINGER: 0})
        self._sequences: dict[str, int] = {}
        for topic in topics or known:
            self._socket.subscribe(topic)

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """The next message, or `None` if none comes in time. A timeout of 0 never waits."""
        if not self._socket.poll(None if timeout_s is None else max(0, round(timeout_s * 1000))):
            return None
        name, body = self._socket.recv_multipart()
        topic: Any = name.decode()
        fields = json.loads(body)
        sequence = fields["sequence"]
        # The sequence starts again when spikeloop does.
        missed = max(0, sequence - self._sequences.get(topic, sequence) - 1)
        self._sequences[topic] = sequence
        return Message(topic, fields, missed)

    def __iter__(self) -> Iterator[Message]:
        return iter(self.receive, None)
