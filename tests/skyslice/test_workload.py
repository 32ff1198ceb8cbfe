import math
from collections import Counter
from itertools import islice, takewhile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario import parse_scenario
from skyslice.workload import Flow, flows
from skyslice.workload.congestion import congestion_controls

SKY = {
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 10, "planes": 1, "altitude_km": 1400}
    },
    "ground": {
        "stations": [
            {"name": name, "lat": 0, "lon": lon}
            for name, lon in (("Quito", -78), ("Belém", -48), ("Nairobi", 37), ("Kampala", 33))
        ]
    },
}
QUITO, BELEM, NAIROBI, KAMPALA = range(4)
LOG = "time,station,slice,direction,Mbit/s\n"
LIST = "start,source,destination,slice,bytes,rate_mbps,duration_s,protocol\n"


def network(**keys):
    return Network(parse_scenario(SKY | keys))


def drawn(seed=1, **traffic):
    return list(flows(network(seed=seed, slices=[{"name": "a", "traffic": [traffic]}])))


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    path = tmp_path_factory.mktemp("workload") / "mine.csv"

    def play(text, kind="demand", most=10_000, **keys):
        path.write_text(text, newline="")
        workloads = [{"kind": kind, "file": str(path), **keys}]
        made = flows(network(slices=[{"name": "a"}, {"name": "b"}], workloads=workloads))
        return list(islice(made, most))

    return play


def stretches(made):
    return [(each.start_s, each.stop_s, each.rate_bps / 1e6) for each in made]


def log(*rows):
    return LOG + "".join(f"{time},Quito,a,uplink,{mbps}\n" for time, mbps in rows)


def test_gravity_shares_the_total_by_the_product_of_weights():
    made = drawn(kind="gravity", total_mbps=2.2, weights={"Quito": 3, "Belém": 2, "Kampala": 0})
    half = {(QUITO, BELEM): 6e5, (QUITO, NAIROBI): 3e5, (BELEM, NAIROBI): 2e5}
    expected = half | {(b, a): rate for (a, b), rate in half.items()}
    assert {(f.source, f.destination): f.rate_bps for f in made} == pytest.approx(expected)


def test_permutations_are_derangements_and_follow_the_seed():
    def partners(seed):
        return tuple(sorted((f.source, f.destination) for f in drawn(seed, kind="permutation")))

    found = {partners(seed) for seed in range(80)}
    assert len(found) == 9  # The derangements of four.
    assert all(a != b for pairs in found for a, b in pairs)
    assert all(sorted(b for _, b in pairs) == [0, 1, 2, 3] for pairs in found)
    assert partners(3) == partners(3)


def test_many_to_one():
    made = drawn(kind="many-to-one", destinations=["Nairobi"], rate_mbps=2, protocol="tcp")
    assert sorted((f.source, f.destination, f.rate_bps, f.protocol) for f in made) == [
        (source, NAIROBI, 2e6, "tcp") for source in (QUITO, BELEM, KAMPALA)
    ]


def test_streams_offer_the_load_that_littles_law_gives():
    keys = {"rate_mbps": 0.2, "arrivals_per_s": 2, "mean_duration_s": 3}
    made = flows(network(slices=[{"name": "a", "traffic": [{"kind": "streams", **keys}]}]))
    made = list(takewhile(lambda flow: flow.start_s < 1000, made))
    assert [f.start_s for f in made] == sorted(f.start_s for f in made)
    bits = sum(f.rate_bps * (f.stop_s - f.start_s) for f in made)
    assert bits / 1000 == pytest.approx(4 * 2 * 3 * 0.2e6, rel=0.05)


@pytest.mark.parametrize(
    ("traffic", "message"),
    [
        ({"kind": "many-to-one"}, "one station in destinations"),
        ({"kind": "gravity", "weights": {"Qito": 1}}, "did you mean 'Quito'"),
        ({"kind": "gravity", "sources": ["Quito"], "weights": {"Quito": 0}}, "weight of 0"),
        ({"kind": "permutation", "destinations": ["Quito", "Belém"]}, "each of its 4 sources"),
        ({"kind": "bulk", "start_s": 5, "stop_s": 5}, "must be after start_s"),
    ],
)
def test_impossible_traffic_is_refused(traffic, message):
    with pytest.raises(InputError, match=message):
        drawn(**traffic)


def test_a_row_chooses_its_congestion_control(played, tmp_path):
    text = "start,source,destination,slice,bytes,congestion\n"
    text += "1,Quito,Nairobi,a,9,qlcc\n2,Quito,Nairobi,a,9,"
    assert [flow.congestion for flow in played(text, "flows")] == ["qlcc", None]
    (tmp_path / "flows.csv").write_text(text)
    workloads = [{"kind": "flows", "file": str(tmp_path / "flows.csv")}]
    scenario = network(slices=[{"name": "a", "congestion": "bbr"}], workloads=workloads).scenario
    assert congestion_controls(scenario) == {"qlcc", "bbr"}


def test_a_flow_list_is_played_in_order(played):
    rows = "2,Quito,Nairobi,b,5000,,,\n1,nairobi,BELÉM,a,,0.5,3,\n3,Belém,Quito,a,11580,0.96,,UDP\n"
    assert played(LIST + rows, "flows", start_s=10) == [
        Flow(11, 0, NAIROBI, BELEM, "udp", 14, 5e5, math.inf, 1200),
        Flow(12, 1, QUITO, NAIROBI, "tcp", math.inf, math.inf, 5000, 1200),
        # Ten packets of 1200 bytes with their headers.
        Flow(13, 0, BELEM, QUITO, "udp", 13.1, 9.6e5, 11580, 1200),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0,Quito,Quito,a,1,,,", "the same station"),
        ("0,Quito,Nairob,a,1,,,", "did you mean 'Nairobi'"),
        ("0,Quito,Nairobi,,1,,,", "slice is empty"),
        ("0,Quito,Nairobi,a,1,,,udp", "needs rate_mbps"),
        ("0,Quito,Nairobi,a,,,,", "no bytes, rate_mbps or duration_s"),
        ("0,Quito,Nairobi,a,1,,,quic", "protocol 'quic'"),
        ("-1,Quito,Nairobi,a,1,,,", "start is -1"),
    ],
)
def test_a_bad_flow_is_named_by_its_line(played, row, message):
    with pytest.raises(InputError, match=f"mine.csv: line 2: .*{message}"):
        played(LIST + row, "flows")


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        ("hold", [(0, 10, 1), (10, 50, 2), (50, 70, 3), (70, 80, 4)]),
        ("zero", [(0, 10, 1), (10, 20, 2), (50, 60, 3), (70, 80, 4)]),
    ],
)
def test_gaps_and_empty_cells(played, gaps, expected):
    assert (
        stretches(played(log((0, 1), (10, 2), (50, 3), (60, ""), (70, 4)), gaps=gaps)) == expected
    )


def test_a_gap_can_be_refused_and_is_never_filled_from_another_series(played):
    with pytest.raises(InputError, match="line 3: the next row is 40 s later"):
        played(log((0, 1), (10, 2), (50, 3), (60, 3)), gaps="refuse")
    made = played(log((0, 1), (1, 2)) + "0,Quito,b,up,\n1,Quito,b,up,5\n")
    assert stretches(each for each in made if each.slice == 1) == [(1, 2, 5)]


def test_a_log_is_scaled_sped_up_cut_and_repeated(played):
    keys = {"scale": 0.5, "speed": 60, "skip_s": 90, "start_s": 2, "repeat": True}
    made = played(log((0, 2), (60, 4), (120, 6)), most=4, **keys)
    assert stretches(made) == [(2, 2.5, 2), (2.5, 3.5, 3), (3.5, 4, 2), (4, 5, 3)]
    assert played(log((0, 0), (1, 0)), repeat=True) == []


def test_the_far_end_is_the_nearest_station_whose_demand_is_not_logged(played):
    def ends(text, **keys):
        return [(each.source, each.destination) for each in played(LOG + text, **keys)]

    assert ends("0,Quito,a,up,1\n0,Nairobi,a,down,1\n") == [(QUITO, BELEM), (KAMPALA, NAIROBI)]
    assert ends("0,Quito,a,up,1\n0,Belém,a,down,1\n")[0] == (QUITO, KAMPALA)
    assert ends("0,Quito,a,up,1\n", gateways=["Nairobi"]) == [(QUITO, NAIROBI)]
    names = [each["name"] for each in SKY["ground"]["stations"]]
    with pytest.raises(InputError, match="no station is free to be the far end"):
        ends("".join(f"0,{name},a,{way},1\n" for name in names for way in ("up", "down")))


@pytest.mark.parametrize(
    "times",
    [
        ("1745452740", "1745452800"),
        ("2025-04-23T23:59:00Z", "2025-04-24T02:00:00+02:00"),
        ("2025-04-23 23:59:00 UTC", "2025-04-24 00:00:00 UTC"),
        ("4/23/2025 11:59 PM", "4/24/2025 12:00 AM"),
        ("23/04/25 23:59", "24/04/25 0:00"),
        ("01.02.2025 23:59", "02.02.2025 00:00"),
        ("2025/4/23 23:59", "2025/4/24 0:00"),
        ("1/2/2025 9:00", "1/2/2025 9:01"),
        ("9:00:00", "9:01:00"),
        ("23:59", "0:00"),
        ("1745452740000", "1745452800000"),
        ("23 Apr 2025 23:59", "24-Apr-25 00:00"),
    ],
)
def test_times_as_spreadsheets_write_them(played, times):
    assert stretches(played(log(*zip(times, (1, 2), strict=True)))) == [(0, 60, 1), (60, 120, 2)]


def test_a_european_spreadsheet_gives_the_clean_result(played):
    saved = "\ufeffDemand;;;;\r\nTime (s);Station;Slice;Direction;Mbit/s\r\n"
    saved += "1;QUITO;a;Uplink;2,25\r\n;;;;\r\n0;Quito ;a;UL;0,5\r\n0;Quito;a;up;0,5\r\n"
    assert played(saved) == played(log((0, 0.5), (1, 2.25)))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("1/2/2025 9:00", 1), ("1/3/2025 9:00", 1)], "line 3: .*day or its month first"),
        ([("2025-04-23 18:00", 1), ("soon", 1)], "line 3: time is 'soon'"),
        ([("2025-04-23 18:00", 1), ("18:01", 1)], "line 3: .*all rows a date, or none"),
        ([(1e14, 1)], "write it in seconds"),
        ([("23:50", 1), ("0:10", 1), ("23:55", 1)], "may be on another day"),
        ([(0, 1), (0, 2)], "line 3: line 2 gives another rate"),
        ([(45770.75, 1), (45770.7569, 2)], "count of days"),
        ([(0, -1)], "line 2: mbps is -1"),
        ([(0, 2e6)], "check the unit"),
    ],
)
def test_a_doubtful_log_is_refused_with_its_cause(played, rows, message):
    with pytest.raises(InputError, match=message):
        played(log(*rows))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=12), st.data()
)
def test_every_logged_second_is_replayed_in_any_order_of_rows(played, rates, data):
    rows = [f"{t},Quito,{'ab'[k]},up,{pair[k]}\n" for t, pair in enumerate(rates) for k in (0, 1)]
    made = played(LOG + "".join(data.draw(st.permutations(rows))))
    sent = Counter()
    for flow in made:
        sent.update(
            {(t, flow.slice): flow.rate_bps for t in range(int(flow.start_s), int(flow.stop_s))}
        )
    assert [(sent[t, 0] / 1e6, sent[t, 1] / 1e6) for t in range(len(rates))] == rates
    assert (np.diff([flow.start_s for flow in made]) >= 0).all()


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("start,rate_kbps,duration (sec)", "0,64,3"),
        ("start,kB/s,end", "0,8,3"),
        ("start_ms,rate,duration_ms", "0,0.064,3000"),
        ("start,rate,duration", "0,0.064,0:00:03"),
        ("start,end,rate", "23:59:58,00:00:01,0.064"),
        ("date,start,end,rate", "23.04.2025,23:59:58,00:00:01,0.064"),
        ("start,end,rate", "2025-04-23 23:59:58,2025-04-24 00:00:01,0.064"),
    ],
)
def test_a_flows_units_and_end_are_read(played, columns, cells):
    made = played(f"source,destination,slice,{columns}\nQuito,Belém,a,{cells}", "flows")
    assert stretches(made) == [(0, 3, pytest.approx(0.064))]


def test_seconds_of_a_day_are_not_taken_for_days(played):
    assert played(LIST + "36000,Quito,Belém,a,1", "flows")[0].start_s == 36_000


@pytest.mark.parametrize("column", ["bandwidth", "duration (weeks)", "finished", "size_Mb"])
def test_a_column_that_may_limit_a_flow_is_never_dropped(played, column):
    limit = "duration_s" if column.startswith("size") else "bytes"
    with pytest.raises(InputError, match="may be meant as"):
        played(f"start,source,destination,slice,{limit},{column}\n0,Quito,Belém,a,1,1", "flows")


def test_a_separate_date_is_used(played):
    rows = [("2025-04-23", "23:50", 1), ("2025-04-24", "00:00", 2), ("2025-04-25", "00:00", 3)]
    text = "date," + LOG + "".join(f"{d},{t},Quito,a,up,{mbps}\n" for d, t, mbps in rows)
    assert [each.start_s for each in played(text)] == [0, 600, 87_000]


def test_series_may_go_through_one_day_in_turn(played):
    rows = [f"{t},Quito,{name},up,{t[:2]}\n" for name in "ab" for t in ("01:00", "22:00")]
    assert [each.start_s for each in played(LOG + "".join(rows))] == [0, 0, 75_600, 75_600]


def test_a_wide_log_has_a_series_in_each_column(played):
    series = [
        {"column": "down", "station": "Quito", "direction": "downlink", "unit": "MB"},
        {"column": "up_kbps", "station": "Nairobi", "direction": "uplink"},
    ]
    made = played("t,down,up_kbps\n0,5,500\n10,10,0\n", series=[x | {"slice": "b"} for x in series])
    assert stretches(made) == [(0, 10, 4), (0, 10, 0.5), (10, 20, 8)]
    assert [each.pair for each in made[:2]] == [(1, BELEM, QUITO), (1, NAIROBI, KAMPALA)]
    with pytest.raises(InputError, match=r"series\.0\.unit: give a rate"):
        played("t,down\n0,5\n", series=[series[0] | {"unit": None}])


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (",Quito,Belém\nQuito,9,1\nBelém,2,\n", {"unit": "Mbit/s"}),
        ("Belém,Quito,from\n1,,Quito\n,2,Belém\n", {"unit": "Mbit/s"}),
        ("Quito,Belém\n0,1000\n2000,0\n", {"unit": "kbps"}),
        ("Quito->Belém,Belém->Quito\n1,2\n", {"unit": "Mbit/s"}),
        ("0-0,0-1,1-0\n7,1,2\n", {"unit": "Mbit/s", "stations": ["Quito", "Belém"]}),
        ("src,dst,kbps\nQ,B,1000\nB,Q,2000\n", {"stations": {"Q": "Quito", "B": "Belém"}}),
    ],
)
def test_a_matrix_in_any_layout(played, text, keys):
    made = played(text, "matrix", slice="a", **keys)
    found = {(each.source, each.destination): (each.rate_bps, each.stop_s) for each in made}
    assert found == {(QUITO, BELEM): (1e6, math.inf), (BELEM, QUITO): (2e6, math.inf)}


def test_a_matrix_changes_with_time_and_drops_no_pair(played):
    keys = {"slice": "a", "unit": "Mbit/s", "stations": ["Quito", "Belém"]}
    assert stretches(played("t_s,0-1\n0,1\n5,3\n", "matrix", **keys)) == [(0, 5, 1), (5, 10, 3)]
    with pytest.raises(InputError, match="column '1-2' is not a pair"):
        played("t_s,0-1,1-2\n0,1,1\n", "matrix", **keys)


def test_rows_that_share_a_time_can_be_taken_at_their_mean(played):
    made = played(log((0, 1), (5, 7), (0, 2), (0, 6)), conflicts="mean")
    assert stretches(made) == [(0, 5, 3), (5, 10, 7)]
