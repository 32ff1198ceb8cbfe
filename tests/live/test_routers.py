"""Routers as the links move, and with a user's own configuration or daemon."""

from pathlib import Path

import pytest

from skyslice.errors import InputError, RunError
from tests.live.test_ryu_apps import ONE_SATELLITE, pings

#: The satellite has a station behind each of its ports, and a station has one link.
STATIC_ROUTES = """
for link in $SKYSLICE_LINKS; do
    if [ -n "$SKYSLICE_HOSTS" ]; then
        ip route append 10.1.0.0/16 dev $link
    else
        subnet=$(sed -n "s/^$link //p" "$SKYSLICE_CONFIG")
        [ -z "$subnet" ] || ip route add $subnet dev $link
    fi
done
exec sleep 1000
"""


@pytest.mark.thorough
def test_ospf_follows_handovers(start, ring):
    control = {"protocol": "ospf", "timers": "fast", "costs": "plan"}
    run = start(ring(time_scale=50, control=control, handover={"overlap_s": 6}))
    run.wait_for("SELECT count(*) FROM handovers", 3)
    last_s = run.one("SELECT max(t_s) FROM handovers")
    answered = f"SELECT count(DISTINCT source || destination) FROM probes WHERE t_s > {last_s} + 3"
    run.wait_for(f"{answered} AND lost IS NULL", 3)


@pytest.mark.thorough
def test_the_manuals_template_adds_bfd(start, ring, until, tmp_path):
    page = (Path(__file__).parents[2] / "docs/routers.md").read_text()
    (template := tmp_path / "bfd.j2").write_text(page.split("```jinja\n")[1].split("```")[0])
    control = {"protocol": "ospf", "timers": "fast", "template": template}
    run = start(ring(**ONE_SATELLITE, control=control))
    assert pings(run, "a-default", "b-default")
    show = "vtysh", "-c", "show bfd peers brief"
    until(lambda: run.on("sat-0-0", *show).stdout.split().count("up") == 2)


def test_a_users_own_daemon_routes(start, ring, tmp_path):
    (template := tmp_path / "routes.j2").write_text("eth1 10.1.1.0/24\neth2 10.1.2.0/24\n")
    control = {"protocol": "other", "template": template, "command": STATIC_ROUTES}
    run = start(ring(**ONE_SATELLITE, control=control))
    assert pings(run, "a-default", "b-default")


@pytest.mark.thorough
def test_a_daemon_that_ends_and_a_line_that_frr_refuses_end_the_run(start, ring, tmp_path):
    with pytest.raises(RunError, match=r"control\.command of \S+ ended with status 3"):
        start(ring(**ONE_SATELLITE, control={"protocol": "other", "command": "exit 3"}))
    (template := tmp_path / "wrong.j2").write_text("router ospf\n no such line\n")
    with pytest.raises(InputError, match=r"line 2.*no such line"):
        start(ring(**ONE_SATELLITE, control={"protocol": "ospf", "template": template}))
