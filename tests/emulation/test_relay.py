"""The relay ends when it is told to, whatever it is doing."""

import asyncio
import socket

import pytest

from emulation.live.relay import ControllerAddress, Endpoint, Relay


@pytest.mark.parametrize("turns", range(1, 12))
def test_a_dial_that_is_cancelled_at_any_moment_does_not_go_on(turns):
    async def dial_and_cancel(port):
        relay = Relay(Endpoint(ControllerAddress(port=port)), print, print)
        dialling = asyncio.create_task(relay.dial())
        for _ in range(turns):
            await asyncio.sleep(0)
        was_under_way = dialling.cancel()
        await asyncio.wait([dialling])
        if not dialling.cancelled():
            dialling.result()[1].close()
        assert dialling.cancelled() == was_under_way

    with socket.create_server(("127.0.0.1", 0)) as controller:
        asyncio.run(dial_and_cancel(controller.getsockname()[1]))
