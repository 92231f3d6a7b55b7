#!/usr/bin/env python3
"""Measures the GPU's link, or holds its surplus memory. Prints one line of JSON.

It calls the driver directly: that starts ten times as fast as PyTorch.
"""

import argparse
import ctypes
import json
import sys
import time
import uuid
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from json_file import Json

COPY_BYTES = 256 << 20
COPIES = 16
ROUNDS = 3
STREAM_NON_BLOCKING = 1


class Driver:
    """The CUDA driver, with a context on the first visible device."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.device = c_int()
        context = c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)

    def call(self, name: str, *arguments: object) -> None:
        status = getattr(self.library, name)(*arguments)
        if status != 0:
            raise OSError(f"{name} failed with CUDA error {status}")

    def allocate(self, size: int) -> c_uint64:
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address

    def free_and_total_bytes(self) -> tuple[int, int]:
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value


class Direction:
    """Copies one way between pinned host memory and the device, on a stream of its own."""

    def __init__(self, driver: Driver, to_device: bool) -> None:
        host, stream, size = c_void_p(), c_void_p(), c_size_t(COPY_BYTES)
        device = driver.allocate(COPY_BYTES)
        driver.call("cuMemHostAlloc", byref(host), size, 0)
        driver.call("cuStreamCreate", byref(stream), STREAM_NON_BLOCKING)
        self.function = "cuMemcpyHtoDAsync_v2" if to_device else "cuMemcpyDtoHAsync_v2"
        self.arguments = (device, host, size, stream) if to_device else (host, device, size, stream)


def bytes_per_second(driver: Driver, *directions: Direction) -> float:
    """The best rate that each of the directions gets while all of them run."""
    seconds = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        for _ in range(COPIES):
            for direction in directions:
                driver.call(direction.function, *direction.arguments)
        driver.call("cuCtxSynchronize")
        seconds.append(time.perf_counter() - started)
    return COPIES * COPY_BYTES / min(seconds)


def describe(driver: Driver) -> Json:
    name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    driver.call("cuDeviceGetName", name, len(name), driver.device)
    driver.call("cuDeviceGetUuid_v2", identity, driver.device)
    load, store = Direction(driver, to_device=True), Direction(driver, to_device=False)
    return {
        "gpu": name.value.decode(),
        "uuid": f"GPU-{uuid.UUID(bytes=identity.raw)}",
        "total_bytes": driver.free_and_total_bytes()[1],
        "link_bytes_per_second": {
            "to_device": bytes_per_second(driver, load),
            "to_host": bytes_per_second(driver, store),
            "each_way": bytes_per_second(driver, load, store),
        },
    }


def hold_surplus(driver: Driver, leave_bytes: int) -> Json:
    surplus = driver.free_and_total_bytes()[0] - leave_bytes
    if surplus > 0:
        driver.allocate(surplus)
    return {"free_bytes": driver.free_and_total_bytes()[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--leave", type=int, metavar="BYTES", help="hold all but this much, until stdin closes"
    )
    leave = parser.parse_args().leave
    try:
        driver = Driver()
        answer = describe(driver) if leave is None else hold_surplus(driver, leave)
    except OSError as error:
        sys.exit(f"cannot use the GPU: {error}")
    print(json.dumps(answer), flush=True)
    if leave is not None:
        sys.stdin.read()


if __name__ == "__main__":
    main()
