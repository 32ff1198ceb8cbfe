"""The fast path against real Open vSwitch: the same rules and frames give the same result."""

import random
import re
import struct
from contextlib import closing, suppress
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from emulation.live.ovs import ofctl
from skyslice.errors import RunError
from tests.live.fast_path_bench import PORTS, Pair
from tests.scenarios import seeds

ADDRESSES = "10.1.0.1", "10.1.0.2", "10.2.0.1", "10.2.1.2"
MACS = "02:00:0a:01:00:01", "02:06:0a:01:00:01", "02:00:0a:02:00:02"
LABELS, GROUPS, METERS, LAST_TABLE = (16, 17, 70_000), (1, 2, 3), (1, 2), 3
HASH = "multipath(symmetric_l3l4+udp,0,modulo_n,4,0,reg0[0..15])"
FORGET = "load:0->NXM_OF_IN_PORT[]"


@pytest.fixture
def pair():
    with TemporaryDirectory() as folder, closing(Pair(Path(folder))) as pair:
        yield pair


def draw_packet(rng, is_ipv6):
    protocol = rng.choice([1, 6, 17, 17])
    ports = struct.pack("!HH", rng.randrange(65_536), rng.choice([53, 80]))
    body = (ports + bytes(8) + b"\x50").ljust(20, b"\0") + rng.randbytes(rng.randrange(20, 300))
    options = bytes(rng.choice([0, 0, 0, 8]))
    if protocol == 17:
        body = body[:4] + struct.pack("!H", len(body)) + body[6:]
    if is_ipv6:
        first_word = 6 << 28 | rng.getrandbits(28)
        next_header = protocol
        for kind in rng.choice([[]] * 4 + [[44], [44], [60], [51], [44, 43, 0]]):
            length, place = int(kind != 44), rng.choice([0, 1, 1, 800]) * (kind == 44)
            size = {44: 8, 51: 12}.get(kind, 16)
            body = struct.pack("!BBH", next_header, length, place).ljust(size, b"\0") + body
            next_header = kind
        head = struct.pack("!IHBB", first_word, len(body), next_header, rng.choice([0, 1, 64]))
        prefixes = (rng.choice(["fd5c::"] * 8 + ["fe80::", "fd5c:1::"]) for _ in "ab")
        ends = (IPv6Address(each + rng.choice(ADDRESSES)).packed for each in prefixes)
        return head + b"".join(ends) + body
    fragment = rng.choice([0] * 6 + [0x4000, 0x2000, 5])
    size, ttl = 20 + len(options) + len(body), rng.choice([0, 1, 64, 255])
    head = 0x45 + len(options) // 4, rng.randrange(256), size, 7, fragment, ttl, protocol, 0
    ends = b"".join(IPv4Address(rng.choice(ADDRESSES)).packed for _ in "ab")
    return struct.pack("!BBHHHBBH", *head) + ends + options + body


def draw_frame(rng):
    macs = bytes.fromhex(rng.choice(MACS).replace(":", "") + "020000000002")
    labels, is_ipv6 = rng.choice([0, 0, 0, 1, 1, 2]), rng.random() < 0.35
    stack = b"".join(
        struct.pack("!I", rng.choice(LABELS) << 12 | rng.randrange(8) << 9 | (n == 1) << 8 | 60 + n)
        for n in range(labels, 0, -1)
    )
    kind = rng.choice([b"\x86\xdd" if is_ipv6 else b"\x08\x00"] * 12 + [b"\x88\xb5"])
    return macs + (b"\x88\x47" if labels else kind) + stack + draw_packet(rng, is_ipv6)


def draw_match(rng, with_foreign):
    """Its conditions, and what it is sure to be: "ip", "last label", "label" or "any"."""
    kind = rng.choice(["ip", "ip", "ip", "last label", "label", "any"])
    maybe = [f"in_port={rng.choice(PORTS)}"]
    mac_mask = rng.choice(["", "/ff:ff:00:00:00:00", "/00:00:00:00:ff:ff"])
    maybe += [f"dl_dst={rng.choice(MACS)}{mac_mask}"]
    if kind == "ip" and rng.random() < 0.35:
        mask = rng.choice(["", "/112", "/16" if with_foreign else "/96"])
        sure = [rng.choice(["ipv6"] * 4 + ["udp6,udp_dst=53", "tcp6,tcp_dst=80"])]
        maybe += [f"ipv6_{end}=fd5c::{rng.choice(ADDRESSES)}{mask}" for end in ("dst", "src")]
        maybe += [f"reg0={rng.choice(['0/2', '2/2', '1'])}"]
    elif kind == "ip":
        mask = rng.choice(["", "/16", "/0.0.255.255"])
        sure = [rng.choice(["ip"] * 4 + ["udp,udp_dst=53", "tcp,tcp_dst=80", "icmp"])]
        maybe += [f"nw_dst={rng.choice(ADDRESSES)}{mask}", f"nw_src={rng.choice(ADDRESSES)}"]
        maybe += [f"reg0={rng.choice(['0/2', '2/2', '1'])}"]
    elif kind == "any":
        sure, maybe = maybe[:1], maybe[1:]
    else:
        sure = ["mpls", f"mpls_bos={int(kind == 'last label')}"]
        maybe += [f"mpls_label={rng.choice(LABELS)}"]
    return sure + [each for each in maybe if rng.random() < 0.3], kind


def draw_actions(rng, table, kind, with_foreign):
    meter = [f"meter:{rng.choice(METERS)}"] * (rng.random() < 0.25)
    if table < LAST_TABLE and rng.random() < 0.45:
        hashing = [HASH] * (kind == "ip" and rng.random() < 0.6)
        return [*meter, *hashing, f"goto_table:{rng.randint(table + 1, LAST_TABLE)}"]
    output, label = f"output:{rng.choice(PORTS)}", f"set_field:{rng.choice(LABELS)}->mpls_label"
    choices = [[], [output], [FORGET, output], [f"set_field:{rng.choice(MACS)}->eth_dst", output]]
    if kind != "any":
        choices += [
            ["push_mpls:0x8847", label, output],
            [FORGET, f"group:{rng.choice(GROUPS)}"],
        ] * 2
        choices += [[f"group:{rng.choice(GROUPS)}"]]
    if "label" in kind:
        inner = rng.choice(["0x0800", "0x86dd"]) if kind == "last label" else "0x8847"
        choices += [[FORGET, label, output], [FORGET, f"pop_mpls:{inner}", output]] * 2
        choices += [["dec_mpls_ttl", output], ["dec_mpls_ttl", f"group:{rng.choice(GROUPS)}"]]
    if with_foreign:
        choices += [
            [output, f"output:{rng.choice(PORTS)}"],
            ["mod_dl_src:02:00:00:00:00:09", output],
        ]
    return meter + rng.choice(choices) or ["drop"]


def draw_group(rng, number):
    def bucket():
        push = f"push_mpls:0x8847,set_field:{rng.choice(LABELS)}->mpls_label," * (
            rng.random() < 0.4
        )
        return f"bucket=watch_port:{rng.choice(PORTS)},actions={push}output:{rng.choice(PORTS)}"

    return ",".join([f"group_id={number},type=ff", *(bucket() for _ in range(rng.randint(1, 3)))])


def draw_changes(rng, rules, with_foreign):
    """Lines for `add-flows`. No two rules have one priority, as OpenFlow leaves ties open."""
    for _ in range(25):
        table, (conditions, kind) = rng.randint(1, LAST_TABLE), draw_match(rng, with_foreign)
        if with_foreign and rng.random() < 0.1:
            table, conditions = rng.choice([0, table]), [*conditions, "dl_src=02:00:00:00:00:02"]
        rules.append((table, ",".join([f"table={table}", *conditions]), 2 + len(rules), kind))
    for table, match, priority, kind in rules[-25:] + rng.sample(rules, 4):
        actions = ",".join(draw_actions(rng, table, kind, with_foreign))
        flag = rng.choice(["", "", "reset_counts,"])
        yield f"add {flag}cookie={priority % 8},priority={priority},{match},actions={actions}"
    for table, match, priority, kind in rng.sample(rules, 3):
        actions = ",".join(draw_actions(rng, table, kind, with_foreign))
        yield f"modify_strict priority={priority},{match},actions={actions}"
    for _, match, priority, _ in rng.sample(rules, 2):
        yield f"delete_strict priority={priority},{match}"
    narrow = f"ip,nw_dst={rng.choice(ADDRESSES)}/16"
    yield f"modify table={LAST_TABLE},{narrow},actions=output:{rng.choice(PORTS)}"
    yield "delete table=2," + rng.choice([narrow, "cookie=3/7", f"out_port={rng.choice(PORTS)}"])


@pytest.mark.parametrize("seed", seeds(*range(8), usual=4))
def test_random_rules_port_states_and_frames_give_the_same_frames_and_counters(pair, seed):
    rng, rules, with_foreign, passed = random.Random(seed), [], seed % 2, 0
    pair.tell("add-flow", "priority=1,actions=goto_table:1")
    for phase in range(4):
        # A meter is filled anew, since its bucket stays behind when its frames change ways.
        for meter in METERS:
            band = f"band=type=drop,rate=1,burst_size={rng.randint(3, 15)}"
            pair.tell(
                "mod-meter" if phase else "add-meter", f"meter={meter},kbps,burst,stats,{band}"
            )
        if phase:
            pair.tell("mod-group", draw_group(rng, rng.choice(GROUPS)))
            pair.tell("del-groups", f"group_id={(gone := rng.choice(GROUPS))}")
        for group in [gone] if phase else GROUPS:
            pair.tell("add-group", draw_group(rng, group))
        pair.tell("add-flows", "-", script="\n".join(draw_changes(rng, rules, with_foreign)))
        down = rng.sample(PORTS[2:], rng.randint(0, 2))
        pair.set_carriers(down)
        for _ in range(100):
            port, frame = rng.choice([each for each in PORTS if each not in down]), draw_frame(rng)
            fast, reference = pair.send(port, frame)
            assert fast == reference, (port, frame.hex())
            passed += len(reference)
        for question in ("dump-flows", "dump-aggregate", "dump-group-stats", "meter-stats"):
            fast, reference = pair.ask(question)
            assert sorted(fast.splitlines()) == sorted(reference.splitlines())
        fast, reference = (
            re.findall(r"lookup=\d+, matched=\d+", t) for t in pair.ask("dump-tables")
        )
        assert fast == reference != []
        for port in PORTS[:2]:  # These always have carrier.
            fast, reference = pair.ask("dump-ports", str(port))
            assert fast == reference
    assert pair.fallbacks == []
    assert passed > 40
    assert pair.tables.loop["offloaded_hops"][0] > (40 if with_foreign else 250)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["add-flow", "table=1,priority=5,arp,actions=learn(table=2,output:in_port)"], "learn"),
        (["add-flow", "table=1,priority=5,arp,actions=group:99"], "refused"),
        (["mod-port", "2", "no-forward"], "port's"),
        (["set-frags", "drop"], "fragments"),
        (["add-flow", "--bundle", "table=1,priority=9,actions=drop"], "bundle"),
    ],
)
def test_what_the_copy_cannot_follow_leaves_the_switch_to_open_vswitch(pair, words, reason):
    rng = random.Random(0)
    pair.tell("add-flows", "-", script="actions=goto_table:1\ntable=1,priority=1,actions=output:2")
    pair.send(1, draw_frame(rng))
    for each in pair.sockets:
        with suppress(RunError):
            ofctl(each, *words)
    pair.catch_up()
    for _ in range(20):
        fast, reference = pair.send(1, draw_frame(rng))
        assert fast == reference
    assert [reason in each for each in pair.fallbacks] == [True]
    assert pair.tables.loop["offloaded_hops"][0] == 1
    fast, reference = pair.ask("dump-flows")
    assert fast == reference


def test_only_the_frames_that_a_users_rule_could_match_go_through_open_vswitch(pair):
    rules = (
        "priority=1,actions=goto_table:1",
        "table=1,actions=output:2",
        "priority=9,in_port=3,actions=output:4",
    )
    pair.tell("add-flows", "-", script="\n".join(rules))
    frame = draw_frame(random.Random(1))
    assert [pair.send(port, frame)[0] for port in (1, 3, 1)] == [
        [(2, frame)],
        [(4, frame)],
        [(2, frame)],
    ]
    assert pair.tables.loop[["offloaded_hops", "switched_hops"]].tolist() == [(2, 1)]
