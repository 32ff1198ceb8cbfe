import time

import pytest

from skyslice import clock
from skyslice.clock import RunIdentity


def set_date(monkeypatch, ahead_s):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + ahead_s)


def test_setting_the_date_moves_neither_the_run_nor_a_controller_that_joins_later(monkeypatch):
    run = RunIdentity.starting_in(-100, "plan", "/a folder/run.sock")
    set_date(monkeypatch, 3600)
    joined = RunIdentity.parse(str(run))
    assert joined == run
    assert (run.now(), joined.now()) == pytest.approx((100, 100), abs=30)
    assert time.time() - run.zero_unix_s() == pytest.approx(100, abs=30)


def test_a_controller_on_another_machine_sets_its_clock_by_the_date(monkeypatch):
    description, real = str(RunIdentity.starting_in(-100, "plan", "socket")), time.monotonic
    monkeypatch.setattr(clock, "_boot_id", lambda: "another")
    monkeypatch.setattr(time, "monotonic", lambda: real() + 1e6)
    assert RunIdentity.parse(description).now() == pytest.approx(100, abs=30)
