"""Talk to a running spikeloop over ZeroMQ. `python -m spikeloop.nwb` turns an export into NWB."""

from .senders import GazeSender, TaskSender
from .subscriber import Message, Subscriber, Topic

__all__ = ["GazeSender", "Message", "Subscriber", "TaskSender", "Topic"]
