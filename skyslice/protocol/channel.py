"""Typed messages on a stream socket, which is how any two of a run's processes talk.

A message is MessagePack after its length. The receiver names the types that it expects, and gets
one of those or an error, so nothing that arrives can run code.
"""

import os
import socket
import struct
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

import msgspec

from skyslice.errors import InputError, RunError

_LENGTH = struct.Struct("!I")
_MOST_BYTES = 1 << 30


class Message(msgspec.Struct, frozen=True, tag=True):
    """Carries its class's name, so that a receiver may expect any of several."""


class Failed(Message, frozen=True):
    """An error that the user should see, from the process in which it arose."""

    text: str
    is_input_error: bool = True

    @classmethod
    def of(cls, error: InputError | RunError) -> Self:
        return cls(str(error), isinstance(error, InputError))

    @property
    def error(self) -> InputError | RunError:
        return InputError(self.text) if self.is_input_error else RunError(self.text)


class Channel:
    """Any thread may send, and one may receive. Both raise OSError once the other end is gone."""

    def __init__(self, sock: socket.socket) -> None:
        self.socket = sock
        self._sending = threading.Lock()

    @classmethod
    def inherited(cls, descriptor: int) -> Self:
        """The end that this process's parent left open for it. Its own children do not get it."""
        sock = socket.socket(fileno=descriptor)
        sock.set_inheritable(False)
        sock.setblocking(True)
        return cls(sock)

    def send(self, message: object) -> None:
        data = encode(message)
        with self._sending:
            self.socket.sendall(_LENGTH.pack(len(data)) + data)

    def receive(self, expected: Any) -> Any:
        """Wait for a message of a type, or of a union of `Message` types.

        Raises `msgspec.DecodeError` if another comes.
        """
        (size,) = _LENGTH.unpack(self._read(_LENGTH.size))
        if size > _MOST_BYTES:
            raise ConnectionAbortedError("the other end does not speak Skyslice's protocol")
        return decode(self._read(size), expected)

    def has_news(self, timeout_s: float = 0) -> bool:
        """Whether a message has begun to arrive, or the other end has gone."""
        usual_s = self.socket.gettimeout()
        self.socket.settimeout(timeout_s)
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except (BlockingIOError, TimeoutError):
            return False
        finally:
            self.socket.settimeout(usual_s)
        return True

    def close(self) -> None:
        self.socket.close()

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not (part := self.socket.recv(min(size - len(data), 1 << 20))):
                raise ConnectionResetError("the other process has ended")
            data += part
        return data


class Outbox:
    """Sends in a thread of its own, so that nobody waits for a receiver that is busy or stopped."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._waiting: SimpleQueue[Message | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        self._thread.start()

    def put(self, message: Message) -> None:
        self._waiting.put(message)

    def close(self, patience_s: float = 5) -> None:
        """Wait until what was put has been sent."""
        self._waiting.put(None)
        self._thread.join(patience_s)

    def _send_all(self) -> None:
        with suppress(OSError):
            while (message := self._waiting.get()) is not None:
                self._channel.send(message)


def encode(message: object) -> bytes:
    return msgspec.msgpack.encode(message, enc_hook=_encode)


def decode(data: bytes | bytearray, expected: Any) -> Any:
    return _decoder(expected).decode(data)


@cache
def _decoder(expected: Any) -> msgspec.msgpack.Decoder:
    return msgspec.msgpack.Decoder(expected, dec_hook=_decode)


def _encode(value: object) -> object:
    if isinstance(value, Path):
        return bytes(value)
    # Commands send none of the rest, and start faster without these libraries.
    import numpy as np
    from pydantic import BaseModel

    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    raise NotImplementedError(type(value))


def _decode(kind: Any, value: Any) -> object:
    if kind is Path:
        return Path(os.fsdecode(value))
    import numpy as np
    from pydantic import BaseModel

    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind.model_validate(value)
    dtype, shape, data = value
    return np.frombuffer(data, dtype).reshape(shape).copy()
