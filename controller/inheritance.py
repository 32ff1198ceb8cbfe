"""What a controller leaves with the run for the next: operators' changes, and the last grant."""

from contextlib import suppress
from typing import NamedTuple

from controller.core.grants import Grant
from skyslice.errors import InputError, RunError
from skyslice.protocol.channel import decode, encode
from skyslice.protocol.controller_requests import ReadState, SavedState, SaveState
from skyslice.protocol.run_socket import RunSocket
from skyslice.scenario import Scenario
from skyslice.scenario.schema import Slice, Slicing

#: The controller's loop waits for these requests.
_TIMEOUT_S = 2.0


class _Settings(NamedTuple):
    """All that the API can change."""

    slices: tuple[Slice, ...]
    slicing: Slicing


def encode_settings(scenario: Scenario) -> bytes:
    return encode(_Settings(scenario.slices, scenario.slicing))


def with_settings(scenario: Scenario, settings: bytes) -> Scenario:
    return scenario.model_copy(update=decode(settings, _Settings)._asdict())


def grant_of(state: SavedState) -> Grant | None:
    return decode(state.grant, Grant) if state.grant else None


def read_state(socket: str, epoch: int | None = None) -> SavedState:
    """With an epoch, no earlier master can save after this. Empty if the run cannot be reached."""
    with suppress(OSError, InputError), RunSocket(socket, _TIMEOUT_S) as run:
        return run.ask(ReadState(epoch=epoch))
    return SavedState()


def save_settings(socket: str, epoch: int, settings: bytes) -> None:
    """Raises RunError if this controller has been replaced."""
    try:
        with suppress(OSError), RunSocket(socket, _TIMEOUT_S) as run:
            run.ask(SaveState(settings, epoch=epoch))
    except InputError as error:
        raise RunError(str(error)) from None
