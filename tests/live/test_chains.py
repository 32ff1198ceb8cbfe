"""Real packets through real functions, while satellites come and go."""

import sys

import pytest

from skyslice.protocol.run_socket import SetFault

#: Writes its letter over the first dot of each datagram for port 7000.
STAMP = """
import sys
read, out = sys.stdin.buffer.read, sys.stdout.buffer
while length := read(2):
    frame = read(int.from_bytes(length, "big"))
    if frame[23] == 17 and (7000).to_bytes(2, "big") in (frame[34:36], frame[36:38]):
        frame = frame[:40] + bytes(2) + frame[42:].replace(b".", sys.argv[1].encode(), 1)
    out.write(length + frame)
    out.flush()
"""
ECHO = """
import select, socket
socks = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2)]
for sock, port in zip(socks, (7000, 23)):
    sock.bind(("", port))
print("listening", flush=True)
while True:
    for sock in select.select(socks, [], [])[0]:
        data, sender = sock.recvfrom(100)
        sock.sendto(data, sender)
        if sock is socks[1]:
            print("leak", flush=True)
"""
#: Sends to both ports until the file appears, then prints how many it sent and each answer.
ASK = """
import os, socket, sys, time
sock = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
sent, answers, end = 0, [], None
while end is None or (len(answers) < sent and time.time() < end):
    if end is None:
        sent += 1
        for port in (7000, 23):
            sock.sendto(b"....", ("10.1.0.3", port))
        end = time.time() + 2 if os.path.exists(sys.argv[1]) else None
    time.sleep(0.01)
    try:
        while True:
            answers.append(sock.recv(100).decode())
    except BlockingIOError:
        pass
print(sent, *answers)
"""


def test_every_packet_crosses_every_function_in_order_and_the_firewall_holds(
    start, ring_both_ways, tmp_path
):
    functions = [
        {"kind": "command", "command": [sys.executable, "-Ic", STAMP, "A"]},
        {"kind": "firewall", "block_ports": [23]},
        {"kind": "monitor"},
        {"kind": "command", "command": [sys.executable, "-Ic", STAMP, "B"]},
    ]
    chain = {"source": "Quito", "destination": "Nairobi", "functions": functions}
    run = start(ring_both_ways(slices=[{"name": "s", "chain": chain}]))
    server = run.start("nairobi-s", sys.executable, "-Ic", ECHO)
    assert server.stdout.readline() == "listening\n"

    def ask_during(name, action):
        client = run.start("quito-s", sys.executable, "-Ic", ASK, tmp_path / name)
        action()
        (tmp_path / name).touch()
        sent, *answers = client.communicate(timeout=30)[0].split()
        assert set(answers) == {"ABBA"}
        return int(sent) - len(answers)

    migrations = "SELECT count(*) FROM events WHERE kind = 'migration'"

    def wait_for_migrations():
        run.wait_for("SELECT count(*) FROM handovers", 3)
        run.wait_for(migrations, run.one(migrations) + 1)
        run.wait_for("SELECT count(*) FROM functions")

    assert ask_during("planned", wait_for_migrations) == 0

    def lose_a_host():
        query = "SELECT detail FROM events WHERE kind = 'migration' ORDER BY t_s DESC"
        firewall = run.one(query).split(" > ")[1]
        run.ask(SetFault({"kind": "satellite", "nodes": [firewall], "duration_s": 2}))
        run.wait_for("SELECT count(*) FROM events WHERE kind = 'healed'")
        answered = "SELECT max(t_s) FROM probes WHERE lost IS NULL "
        answered += "AND source = 'Quito' AND destination = 'Nairobi'"
        run.wait_for(answered, run.now() + 1)

    assert ask_during("fault", lose_a_host) > 0
    summary = run.finish()
    assert server.stdout.read() == ""
    assert summary["handover_lost_packets"] == summary["openflow_errors"] == 0
    counts = "SELECT sum(packets_in), sum(packets_out) FROM functions WHERE kind = ?"
    ((entered, left),) = run.rows(counts, "firewall")
    assert entered > left > 1000
    assert "10.1.0.1 10.1.0.3 udp" in (run.folder / "functions" / "slice1-3.log").read_text()


@pytest.mark.thorough
def test_a_function_carries_no_more_than_its_cpu_share(start, ring_both_ways):
    # 10 MHz at 100,000 cycles a packet is 100 packets of 1,200 bytes a second.
    function = {"kind": "monitor", "cycles_per_packet": 100_000}
    chain = {"source": "Quito", "destination": "Nairobi", "rate_mbps": 0.5, "functions": [function]}
    flood = {"kind": "periodic", "interval_ms": 4, "packet_bytes": 1200}
    traffic = [flood | {"sources": ["Quito"], "destinations": ["Nairobi"]}]
    slices = [{"name": "s", "chain": chain, "traffic": traffic}]
    run = start(ring_both_ways(slices=slices, chaining={"cpu_mhz": 10}, time_scale=1))
    run.wait_for("SELECT count(*) FROM deliveries", 5)
    packets = run.one("SELECT avg(bytes) FROM (SELECT * FROM deliveries LIMIT 4 OFFSET 1)") / 1158
    assert 80 < packets <= 102
