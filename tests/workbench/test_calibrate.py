"""`skyslice calibrate`, on logs that were drawn from known keys."""

import gzip
import json
import tomllib

import numpy as np
import pytest

import skyslice as api
from tests.scenarios import ACCESS
from workbench.calibration.pings import read_pings

#: At second 0 of a minute.
ORIGIN_S = 1_744_680_000


def drawn(seconds=120):
    """A floor of 30 ms, a gamma wait of 8 ms, and a hold of 80 ms at seconds 4, 19, 34 and 49."""
    sent_s = np.arange(0, seconds, 0.01)
    held_ms = np.maximum(80 - 1000 * ((sent_s - 4) % 15), 0)
    wait_ms = np.random.default_rng(0).gamma(2, 4, len(sent_s))
    return list(zip(ORIGIN_S + sent_s, np.round(30 + wait_ms + held_ms, 1), strict=True))


def as_ping(pings):
    lines = (
        f"[{t_s + ms / 1000:.6f}] 64 bytes from 100.64.0.1: icmp_seq={seq} ttl=63 time={ms} ms"
        for seq, (t_s, ms) in enumerate(pings)
    )
    return "PING 100.64.0.1 56(84) bytes of data.\n" + "\n".join(lines) + "\n"


def as_irtt(pings):
    trips = [
        {"timestamps": {"client": {"send": {"wall": int(t_s * 1e9)}}}, "delay": {"rtt": ms * 1e6}}
        for t_s, ms in pings
    ]
    return json.dumps({"round_trips": [*trips, {"timestamps": {}, "delay": {}}]})


def as_csv(pings):
    rows = "".join(f"{t_s:.4f},{ms}\n" for t_s, ms in pings)
    return f"timestamp,rtt_ms\n{rows}{ORIGIN_S + 500},\n"


SAVED = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", [as_ping, as_irtt, as_csv])
def test_every_form_of_log_gives_the_same_pings(tmp_path, form, saved):
    (path := tmp_path / "log.txt").write_bytes(SAVED[saved](form(drawn(3))))
    assert np.column_stack(read_pings(path)) == pytest.approx(np.array(drawn(3)), abs=1e-3, rel=0)


def test_irtts_log_may_be_compressed_as_it_writes_it(tmp_path):
    (path := tmp_path / "log.json.gz").write_bytes(gzip.compress(as_irtt(drawn(3)).encode()))
    assert len(read_pings(path).rtt_ms) == 300


def test_the_fit_finds_the_keys_that_made_the_log(tmp_path):
    (path := tmp_path / "ping.txt").write_text(as_ping(drawn()))
    found = api.calibrate(path, ACCESS | {"access": {"model": "starlink"}})
    found.save(tmp_path / "out")
    access = api.load(ACCESS | tomllib.loads((tmp_path / "out/access.toml").read_text())).access
    assert access.reconfigure_at_s == 4
    assert access.spike_ms == pytest.approx(80, abs=8)
    assert access.uplink.wait_ms + access.downlink.wait_ms == pytest.approx(8, abs=0.4)
    assert access.uplink.wait_shape + access.downlink.wait_shape == pytest.approx(2, abs=0.2)
    assert np.median(found.emulated.delay_ms) == pytest.approx(
        np.median(found.measured.delay_ms), abs=1
    )
    assert (tmp_path / "out/calibration.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("64 bytes from x: icmp_seq=1 ttl=63 time=20 ms\n", "run ping with -D"),
        (as_ping(drawn(1)), "100 answered pings"),
        (as_irtt(drawn(3))[:-20], "not whole output of irtt"),
        ("time,speed\n1,2\n", "rtt_ms"),
    ],
    ids=["no times", "short", "cut off", "no column"],
)
def test_a_log_that_cannot_be_fitted_is_refused_with_the_cause(tmp_path, text, message):
    (path := tmp_path / "log").write_text(text)
    with pytest.raises(api.InputError, match=message):
        api.calibrate(path)
