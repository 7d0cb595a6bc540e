"""What senders and subscribers share."""

from typing import TYPE_CHECKING

import zmq

if TYPE_CHECKING:
    # PsychoPy ships with Python 3.10, whose `typing` lacks it.
    from typing_extensions import Self


class Connection:
    """A socket for one thread, to be closed or used in a `with` block."""

    def __init__(self, kind: int, address: str, options: dict[int, int]) -> None:
        self.address = address
        # With a context of its own, `close` returns only when what was queued has left.
        self._context = zmq.Context()
        self._socket = self._context.socket(kind)
        for option, value in options.items():
            self._socket.set(option, value)
        try:
            self._socket.connect(address)
        except zmq.ZMQError as error:
            self.close()
            raise ValueError(f"{address!r} is not an address such as tcp://127.0.0.1:5550") from error

    def close(self) -> None:
        self._socket.close()
        self._context.term()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
