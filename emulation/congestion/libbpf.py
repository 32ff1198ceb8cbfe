"""The few calls into libbpf that load a congestion control and reach its maps."""

import ctypes
import os
from contextlib import ExitStack
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from typing import Any

_BPF_F_LINK, _BPF_STRUCT_OPS = 1 << 13, 44
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "libbpf_minor_version": (c_int,),
    "bpf_object__open_mem": (c_void_p, c_char_p, c_size_t, c_void_p),
    "bpf_object__load": (c_int, c_void_p),
    "bpf_object__close": (None, c_void_p),
    "bpf_object__find_map_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_object__find_program_by_name": (c_void_p, c_void_p, c_char_p),
    "bpf_program__fd": (c_int, c_void_p),
    "bpf_prog_test_run_opts": (c_int, c_int, c_void_p),
    "bpf_map__fd": (c_int, c_void_p),
    "bpf_map__set_map_flags": (c_int, c_void_p, c_int),
    "bpf_map__attach_struct_ops": (c_void_p, c_void_p),
    "bpf_map__update_elem": (c_int, c_void_p, c_char_p, c_size_t, c_char_p, c_size_t, c_size_t),
    "bpf_map__lookup_elem": (c_int, c_void_p, c_char_p, c_size_t, c_void_p, c_size_t, c_size_t),
    "bpf_link_create": (c_int, c_int, c_int, c_int, c_void_p),
    "bpf_link__destroy": (c_int, c_void_p),
}


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL("libbpf.so.1", use_errno=True)
    for name, (result, *arguments) in _SIGNATURES.items():
        getattr(loaded, name).restype, getattr(loaded, name).argtypes = result, arguments
    return loaded


def _call(name: str, *arguments: object) -> int:
    result = getattr(library(), name)(*arguments)
    if result is None or result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return int(result)


class Program:
    """A loaded BPF object with one `struct_ops` map. It lasts until `cleanup` closes."""

    def __init__(self, elf: bytes, operations: str, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._object = _call("bpf_object__open_mem", elf, len(elf), None)
        cleanup.callback(library().bpf_object__close, self._object)
        self._operations = self._map(operations)
        _call("bpf_map__set_map_flags", self._operations, _BPF_F_LINK)
        _call("bpf_object__load", self._object)

    def register(self) -> None:
        """Register through a link, which the kernel undoes when this process ends, however."""
        attached = _call("bpf_map__attach_struct_ops", self._operations)
        self._cleanup.callback(library().bpf_link__destroy, attached)
        # Before 1.2, libbpf fills the map but knows nothing of links.
        if library().libbpf_minor_version() < 2:
            descriptor = _call("bpf_map__fd", self._operations)
            link = _call("bpf_link_create", descriptor, 0, _BPF_STRUCT_OPS, None)
            self._cleanup.callback(os.close, link)

    def write(self, name: str, key: bytes, value: bytes) -> None:
        _call("bpf_map__update_elem", self._map(name), key, len(key), value, len(value), 0)

    def read(self, name: str, key: bytes, size: int) -> bytes:
        value = ctypes.create_string_buffer(size)
        _call("bpf_map__lookup_elem", self._map(name), key, len(key), value, size, 0)
        return value.raw

    def run(self, name: str) -> None:
        """Run a `syscall` program once."""
        program = _call("bpf_object__find_program_by_name", self._object, name.encode())
        _call("bpf_prog_test_run_opts", _call("bpf_program__fd", program), None)

    def _map(self, name: str) -> int:
        return _call("bpf_object__find_map_by_name", self._object, name.encode())
