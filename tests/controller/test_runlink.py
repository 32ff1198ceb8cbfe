"""The controller's rows reach the record, or are counted."""

import queue
import threading

import pytest

from controller import runlink
from controller.openflow.framework import hub
from emulation.live.server import serve
from emulation.live.succession import Succession
from skyslice.control.inputs import FunctionsFound, RadioStatus
from skyslice.links.attenuation import Rain
from skyslice.protocol.controller_requests import Hello, WriteRows
from skyslice.record.rows import EventRow


@pytest.fixture
def link(tmp_path, monkeypatch):
    monkeypatch.setattr(runlink, "RETRY_S", 0.01)
    link = runlink.RunLink(str(tmp_path / "s"), hub)
    yield link
    link.close()


def rows_about(*subjects):
    return [EventRow(0, "repair", subject, "") for subject in subjects]


def listen(path, on_rows):
    def answer(request):
        if isinstance(request, WriteRows):
            return on_rows(request)
        return FunctionsFound(()) if isinstance(request, Hello) else RadioStatus({7: Rain(2.5)})

    serve(path, answer)


def test_rain_is_heard_without_any_rows_to_send(link, tmp_path):
    listen(tmp_path / "s", None)
    heard = []
    while len(heard) < 2:
        heard += link.exchange([], {})
        hub.sleep(0.01)
    assert (heard[0], heard[1].rain) == (FunctionsFound(()), {7: Rain(2.5)})


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(runlink, "TIMEOUT_S", 0.2)


def test_rows_that_time_out_are_sent_again_under_the_same_key(short_timeout, link, tmp_path):
    came, woken = queue.Queue(), threading.Event()
    listen(tmp_path / "s", lambda rows: came.put(rows) or (woken.wait() and None))
    link.exchange(rows_about("first"), {})
    first, again = came.get(timeout=60), came.get(timeout=60)
    woken.set()
    link.exchange(rows_about("second"), {})
    while (last := came.get(timeout=60)) == first:
        pass
    assert first == again
    assert (last.tables["events"][0][2], last.key != first.key) == ("second", True)


def test_rows_that_cannot_wait_are_counted(link, tmp_path, monkeypatch):
    monkeypatch.setattr(runlink, "MOST_WAITING_ROWS", 2)
    for subjects in ("ab", "cde", "f"):
        link.exchange(rows_about(*subjects), {})
    came = []
    listen(tmp_path / "s", came.append)
    while len(came) < 2:
        link.exchange(rows_about(), {})
        hub.sleep(0.01)
    assert [(len(each.tables.get("events", ())), each.dropped) for each in came] == [(2, 0), (0, 4)]


def test_a_master_learns_from_the_run_that_it_has_been_replaced(link, tmp_path):
    succession = Succession()
    succession.admit(WriteRows({}, epoch=1))
    listen(tmp_path / "s", succession.admit)
    link.exchange(rows_about("late"), {})
    for _ in range(6000):
        if link.is_replaced:
            break
        hub.sleep(0.01)
    assert link.is_replaced
