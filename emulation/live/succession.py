"""Keeps what a controller leaves to the next, and holds off one that has been replaced."""

import threading
from typing import Any

from skyslice.errors import InputError
from skyslice.protocol.controller_requests import REPLACED, FromMaster, SaveState


class Succession:
    def __init__(self) -> None:
        self._epoch = 0
        self._lock = threading.Lock()
        #: In the controllers' own encoding. Empty until one has saved them.
        self.settings = self.grant = b""

    def admit(self, request: FromMaster[Any]) -> None:
        """As a switch does with a generation id. Raises InputError if a later master has spoken."""
        if request.epoch is not None:
            with self._lock:
                if request.epoch < self._epoch:
                    raise InputError(REPLACED)
                self._epoch = request.epoch

    def save(self, state: SaveState) -> None:
        self.settings, self.grant = state.settings or self.settings, state.grant or self.grant
