"""Switches the hooks of the preloaded tiershim off and on, in the running process.

A caller reaches a hook through a word that holds its address: an entry of a GOT, or of a table that
it filled from dlsym or cuGetProcAddress. Switching off puts the real function's address there.
"""

import ctypes
import mmap
import os
import re
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TENSOR_HOOK = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
# Work, waits, polls and the lookups of kernels. The others stay on, as nearly all of them keep
# state or answer for memory that tiershim has mapped.
DRIVER_HOOKS = (
    rb"cu(?:Launch|Memcpy|Memset|(?:Ctx|Stream|Event)(?:Synchronize|Query)"
    rb"|(?:Kernel|Module)GetFunction)\w*(?=\0)"
)
WORD = 8
CHUNK = 4 << 20
USUAL_STACK = 8 << 20
PT_LOAD = 1

# Looked up in the C library itself, so this dlsym is not tiershim's.
LIBC = ctypes.CDLL("libc.so.6", use_errno=True)
LIBC.dlsym.argtypes, LIBC.dlsym.restype = (ctypes.c_void_p, ctypes.c_char_p), ctypes.c_void_p
LIBC.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


@dataclass(frozen=True)
class Mapping:
    start: int
    end: int
    access: str
    path: str


@dataclass(frozen=True)
class Hook:
    """Python's integers have digits of 30 bits, so a search does not find these addresses."""

    name: str
    address: int
    real: int


@dataclass(frozen=True)
class Slot:
    address: int
    hook: Hook
    mapping: Mapping


def read_mappings() -> list[Mapping]:
    mappings = []
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, access, _, _, _, *path = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in span.split("-"))
        mappings.append(Mapping(start, end, access, "".join(path).strip()))
    return mappings


def exported(library: str, name: str) -> int | None:
    """None also if the library is not loaded."""
    try:
        handle = ctypes.CDLL(library, os.RTLD_NOLOAD)._handle
    except OSError:
        return None
    address: int | None = LIBC.dlsym(handle, name.encode())
    return address


def hooks_of(library: Path) -> dict[int, Hook]:
    names = {name.decode() for name in re.findall(DRIVER_HOOKS, library.read_bytes())}
    hooks = {}
    for name, owner in (dict.fromkeys(names, "libcuda.so.1") | {TENSOR_HOOK: "libc10.so"}).items():
        address, real = exported(str(library), name), exported(owner, name)
        if address and real:
            hooks[address] = Hook(name, address, real)
    return hooks


def extent_of(library: Path) -> range:
    """Its addresses, with the zeroed data, which has no file to name it in the list of mappings."""
    image = library.read_bytes()
    table, size, count = struct.unpack_from("=Q14xHH", image, 32)
    headers = (struct.unpack_from("=I12xQ16xQ", image, table + i * size) for i in range(count))
    length = max(start + length for kind, start, length in headers if kind == PT_LOAD)
    # glibc's handle is a link_map, which begins with the object's base.
    base = ctypes.c_uint64.from_address(ctypes.CDLL(str(library), os.RTLD_NOLOAD)._handle).value
    return range(base, base + length)


def data_ranges() -> Iterator[tuple[Mapping, int]]:
    """Private data, each with the address from which to search it."""
    mappings = read_mappings()
    for below, mapping, above in zip(mappings, mappings[1:], mappings[2:], strict=False):
        if mapping.path.startswith(("/dev/", "[stack", "[v", "anon_inode:")):
            continue
        # What RELRO protects lies just below an object's writable data. The other constants, which
        # run to gigabytes, hold no addresses.
        is_relro = mapping.access == "r--p" and (above.path, above.access) == (mapping.path, "rw-p")
        is_guarded = below.access == "---p" and below.start + mmap.PAGESIZE == mapping.start
        if mapping.access == "rw-p" and is_guarded and not mapping.path and not below.path:
            # A thread's stack. The kernel may have merged it with other memory above.
            yield mapping, mapping.start + USUAL_STACK
        elif mapping.access == "rw-p" or (is_relro and mapping.path):
            yield mapping, mapping.start


class Switch:
    def __init__(self, library: Path) -> None:
        """Finds the slots. Make it once every caller has used the functions that it will use."""
        # Unlike a load, a read of this file survives memory that has been unmapped meanwhile.
        self.memory = os.open("/proc/self/mem", os.O_RDONLY)
        # Shared, so that the search does not come upon its own copies.
        self.buffer = mmap.mmap(-1, CHUNK, mmap.MAP_SHARED)
        self.bytes = memoryview(self.buffer)
        self.words = self.bytes.cast("Q")
        self.is_hooked = True
        hooks, own = hooks_of(library), extent_of(library)
        self.slots = [
            Slot(address, hook, mapping)
            for mapping, first in data_ranges()
            for start in range(first, mapping.end, CHUNK)
            for address, hook in self.search(start, min(CHUNK, mapping.end - start), hooks)
            if address not in own
        ]
        for slot in self.slots:
            if "w" not in slot.mapping.access:
                page = slot.address - slot.address % mmap.PAGESIZE
                if LIBC.mprotect(page, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE):
                    raise OSError(ctypes.get_errno(), f"cannot unprotect {slot.mapping.path}")

    def read(self, address: int, length: int) -> int:
        """Into the buffer. Returns how much there was."""
        try:
            return os.preadv(self.memory, [self.bytes[:length]], address)
        except OSError:
            return 0

    def search(self, start: int, length: int, hooks: dict[int, Hook]) -> Iterator[tuple[int, Hook]]:
        length = self.read(start, length)
        # The hooks lie close together, so one or two passes for their upper bytes find them all.
        for upper in {address.to_bytes(WORD, sys.byteorder)[3:6] for address in hooks}:
            at = -1
            while (at := self.buffer.find(upper, at + 1, length)) >= 0:
                if at % WORD == 3 and (hook := hooks.get(self.words[at // WORD])):
                    yield start + at - 3, hook

    def turn(self, hooked: bool) -> None:
        """Does the same work if nothing changes. A slot that holds something else was a stale copy
        in memory that has been reused, and is forgotten."""
        kept = []
        for slot in self.slots:
            addresses = (slot.hook.real, slot.hook.address)
            if self.read(slot.address, WORD) == WORD and self.words[0] == addresses[self.is_hooked]:
                ctypes.c_uint64.from_address(slot.address).value = addresses[hooked]
                kept.append(slot)
        self.slots, self.is_hooked = kept, hooked
