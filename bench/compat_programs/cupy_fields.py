"""Integrates an ensemble of reaction-diffusion fields in CuPy: elementwise kernels and FFTs."""

import contextlib
import hashlib
import math
from typing import Any

import numpy

from session import TINY, Session

MEMBERS, SIDE = (2, 8) if TINY else (16, 256)
# An oversized run uses host memory in place, which is slow.
CHECKED_STEPS = 3
FEED, DECAY = 0.04, 0.1

arrays: Any = numpy
if not TINY:
    import cupy

    arrays = cupy


def watch_peak(peaks: list[int]) -> Any:
    """The pool keeps no peak of its own."""
    if TINY:
        return contextlib.nullcontext()

    class Watcher(cupy.cuda.MemoryHook):
        name = "peak"

        def malloc_postprocess(self, **details: int) -> None:
            peaks.append(cupy.get_default_memory_pool().used_bytes())

    return Watcher()


def damping(diffusion: float) -> Any:
    """What one step of diffusion does to each wave."""
    waves = (2 * math.pi * numpy.fft.fftfreq(SIDE)).astype(numpy.float32) ** 2
    squared = waves[:, None, None] + waves[None, :, None] + waves[: SIDE // 2 + 1]
    return arrays.asarray(numpy.exp(-diffusion * squared))


class Ensemble:
    def __init__(self) -> None:
        noise = arrays.asarray(numpy.random.default_rng(0).random((SIDE,) * 3, numpy.float32))
        strengths = [0.5 * (index + 1) / MEMBERS for index in range(MEMBERS)]
        self.members = [(1 - strength * noise, strength * noise) for strength in strengths]
        self.dampings = damping(0.16), damping(0.08)

    def step(self) -> float:
        """Returns the mass of the product."""
        for food, product in self.members:
            reaction = food * product * product
            food += FEED * (1 - food) - reaction
            product += reaction - DECAY * product
            for field, factors in zip((food, product), self.dampings, strict=True):
                field[...] = arrays.fft.irfftn(arrays.fft.rfftn(field) * factors)
        return sum(map(float, [product.sum() for _, product in self.members]))


def main() -> None:
    session = Session(lambda: TINY or cupy.cuda.runtime.deviceSynchronize())
    peaks = [0]
    with watch_peak(peaks):
        ensemble = Ensemble()
        masses = [ensemble.step() for _ in range(CHECKED_STEPS)]
    if not all(map(math.isfinite, masses)):
        raise ArithmeticError(f"the masses are {masses}")
    hasher = hashlib.sha256(repr(masses).encode())
    for member in ensemble.members:
        for field in member:
            hasher.update(field if TINY else field.get())
    session.report(hasher.hexdigest(), max(peaks))
    session.repeat(ensemble.step)


if __name__ == "__main__":
    main()
