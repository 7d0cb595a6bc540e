"""The senders and the subscriber against `spikeloop run`."""

import json
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zmq
from conftest import BINARY, DEADLINE_S, spikeloop

from spikeloop import GazeSender, Message, Subscriber, TaskSender

RIG = """
stimuli = "stimuli.csv"
amplifier = { source = "intan-folder", folder = "recordings" }
task = { source = "zmq", address = "tcp://127.0.0.1:0" }
gaze = { source = "zmq", address = "tcp://127.0.0.1:0" }
publish = { address = "tcp://127.0.0.1:0" }
dashboard = { address = "none" }
"""


@dataclass(frozen=True)
class Run:
    process: subprocess.Popen[str]
    addresses: dict[str, str]


@pytest.fixture
def run(tmp_path: Path) -> Iterator[Run]:
    (tmp_path / "recordings").mkdir()
    (tmp_path / "stimuli.csv").write_text("stimulus,x_deg,y_deg\n7,1,2\n")
    (tmp_path / "rig.toml").write_text(RIG)
    line = [str(BINARY), "run", "rig.toml", "--out", "day.spikeloop"]
    flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    with subprocess.Popen(
        line, cwd=tmp_path, stderr=subprocess.PIPE, text=True, creationflags=flags
    ) as process:
        try:
            assert process.stderr
            said: dict[str, str] = {}
            while "Publishing" not in said:
                text = process.stderr.readline()
                assert text, said
                what, _, address = text.strip().partition(": ")
                said[what] = address
            yield Run(process, said)
        finally:
            process.kill()


def wait_for(
    subscriber: Subscriber, is_it: Callable[[Message], bool], meanwhile: Callable[[], None]
) -> Message:
    deadline = time.monotonic() + DEADLINE_S
    while time.monotonic() < deadline:
        meanwhile()
        if (message := subscriber.receive(0.002)) and is_it(message):
            return message
    raise TimeoutError


def test_a_task_is_heard_and_its_trial_aborted(run: Run, tmp_path: Path) -> None:
    now = time.perf_counter
    with (
        TaskSender(run.addresses["Task"]) as task,
        GazeSender(run.addresses["Gaze"]) as gaze,
        Subscriber(run.addresses["Publishing"], "abort", "health") as subscriber,
    ):
        health = wait_for(
            subscriber, lambda message: message.topic == "health", lambda: gaze.sample(now(), 0, 0)
        )
        assert health["version"] >= 1
        task.target(now(), 1, 1)
        task.target_off(now())
        task.pause(now())
        task.resume(now())
        task.adapter(now(), "left")
        shown_s = now()
        task.presentation(shown_s, np.arange(8)[7], "left", block=3)
        task.verdict(now(), shown_s, True)
        task.presentation(now(), "=dog", valid=False)
        task.trial_start(now(), 31)
        abort = wait_for(
            subscriber, lambda message: message.topic == "abort", lambda: gaze.sample(now(), np.nan, 0)
        )
        assert (abort["trial"], abort.missed) == (31, 0)
        task.trial_end(now(), 31)
        task.clock_restart(0.0)
        health = wait_for(subscriber, lambda message: message.topic == "health", lambda: None)
        assert health["malformed"] == task.dropped == gaze.dropped == 0
    run.process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGINT))
    _, said = run.process.communicate(timeout=DEADLINE_S)
    assert run.process.returncode == 0, said
    spikeloop("export", tmp_path / "day.spikeloop", "--out", tmp_path / "export")
    table = pd.read_csv(tmp_path / "export/presentations.csv")
    assert table[["stimulus", "condition"]].to_numpy().tolist() == [["7", "left"], ["'=dog", "baseline"]]
    assert table["onset_sample"].isna().all()
    assert np.isnan(np.load(tmp_path / "export/gaze.npy")["x_deg"][-1])


def test_lost_messages_are_counted() -> None:
    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.rcvtimeo = DEADLINE_S * 1000
        publisher.bind("tcp://127.0.0.1:0")
        with Subscriber(publisher.getsockopt_string(zmq.LAST_ENDPOINT), "shift") as subscriber:
            publisher.recv()
            assert subscriber.receive(0) is None
            for topic, sequence in [(b"shift", 4), (b"health", 0), (b"shift", 7), (b"shift", 0)]:
                publisher.send_multipart([topic, json.dumps({"sequence": sequence}).encode()])
            assert [message.missed for _, message in zip(range(3), subscriber, strict=False)] == [0, 2, 0]


def test_what_is_not_an_address_is_refused() -> None:
    with pytest.raises(ValueError, match="not an address"):
        TaskSender("5550")
