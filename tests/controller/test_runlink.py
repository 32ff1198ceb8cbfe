"""The controller's rows reach the record, or are counted."""

import queue
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from controller import runlink
from controller.openflow.framework import hub
from emulation.server import serve
from skyslice.messages import Rows
from skyslice.record.rows import EventRow


@pytest.fixture
def link(tmp_path, monkeypatch):
    monkeypatch.setattr(runlink, "RETRY_S", 0.01)
    link = runlink.RunLink(str(tmp_path / "s"), hub)
    yield link
    link.close()


def core_with(*subjects):
    rows = [EventRow(0, "repair", subject, "") for subject in subjects]
    return SimpleNamespace(rows=rows, fade_db=np.zeros(1), resume_functions=lambda _: None)


def listen(path, on_rows):
    def answer(message):
        return on_rows(message) or [0.0] if isinstance(message, Rows) else []

    serve(path, answer)


def test_rows_that_time_out_are_sent_again_under_the_same_key(link, tmp_path, monkeypatch):
    monkeypatch.setattr(runlink, "TIMEOUT_S", 0.2)
    came, woken = queue.Queue(), threading.Event()
    listen(tmp_path / "s", lambda rows: came.put(rows) or (woken.wait() and None))
    link.exchange(core_with("first"), None)
    first, again = came.get(timeout=60), came.get(timeout=60)
    woken.set()
    link.exchange(core_with("second"), None)
    while (last := came.get(timeout=60)) == first:
        pass
    assert first == again
    assert (last.tables["events"][0][2], last.key != first.key) == ("second", True)


def test_rows_that_cannot_wait_are_counted(link, tmp_path, monkeypatch):
    monkeypatch.setattr(runlink, "MOST_WAITING_ROWS", 2)
    for subjects in ("ab", "cde", "f"):
        link.exchange(core_with(*subjects), None)
    came = []
    listen(tmp_path / "s", came.append)
    while len(came) < 2:
        link.exchange(core_with(), None)
        hub.sleep(0.01)
    assert [(len(each.tables.get("events", ())), each.dropped) for each in came] == [(2, 0), (0, 4)]
