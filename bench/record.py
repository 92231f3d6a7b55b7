"""What a job is told, and what it reports as it goes."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

import torch

import idle
from json_file import Json, write_json


@dataclass(frozen=True)
class Setting:
    device: str
    steps: int
    peer: str | None
    limit_bytes: int | None  # for a peer that has to be told
    clean_up: contextlib.ExitStack


class Record:
    """Each lap starts where the last one ended, so no work can hide between two."""

    def __init__(self, device: str, path: Path | None, steps: int, idle_seconds: float) -> None:
        self.device = torch.get_device_module(device)
        self.path = path
        self.steps = steps
        self.idle_seconds = idle_seconds
        self.result: Json = {"step_seconds": [], "step_spans_ns": [], "losses": []}
        self.start()

    def start(self) -> None:
        # Other processes can read this clock too, and so tell what happened in which step.
        self.last_ns = time.monotonic_ns()

    def lap(self) -> float:
        self.device.synchronize()
        started_ns, self.last_ns = self.last_ns, time.monotonic_ns()
        return (self.last_ns - started_ns) / 1e9

    def take_peak(self) -> int:
        """The most live bytes, since the last call if steps vary. The result keeps the highest."""
        if not torch.cuda.is_initialized():
            return 0
        live = int(torch.cuda.max_memory_allocated())
        peaks = {"peak_allocated_bytes": live}
        peaks["peak_reserved_bytes"] = torch.cuda.max_memory_reserved()
        for name, peak in peaks.items():
            self.result[name] = max(self.result.get(name, 0), peak)
        if self.result.get("steps_vary"):
            torch.cuda.reset_peak_memory_stats()
        return live

    def built(self) -> None:
        self.result["cpu_threads"] = torch.get_num_threads()
        self.take_peak()
        self.result["build_seconds"] = self.lap()
        print(f"built in {self.result['build_seconds']:.2f} s", flush=True)

    def step(self, loss: float) -> None:
        """A job without a loss gives another number that depends on all of its work."""
        started_ns = self.last_ns
        seconds = self.lap()
        self.result["step_spans_ns"].append([started_ns, self.last_ns])
        # Asking takes time, which short steps that are all alike need not pay.
        if self.result.get("steps_vary"):
            self.result.setdefault("step_peak_bytes", []).append(self.take_peak())
        self.result["losses"].append(loss)
        self.result["step_seconds"].append(seconds)
        print(f"step {len(self.result['losses'])}: {seconds:.4f} s, loss {loss!r}", flush=True)
        self.save()
        # Here the job still holds all of its memory.
        if self.idle_seconds and len(self.result["losses"]) == self.steps:
            self.result["idle"] = idle.measure(self.idle_seconds)
            self.pause("idle")

    def pause(self, purpose: str) -> None:
        """Ends a lap that was no step."""
        self.take_peak()
        seconds = self.lap()
        self.result.setdefault("pause_seconds", {}).setdefault(purpose, []).append(seconds)
        print(f"{purpose}: {seconds:.2f} s", flush=True)

    def save(self) -> None:
        if self.path:
            write_json(self.path, self.result)

    def save_with_peaks(self) -> None:
        self.take_peak()
        if torch.cuda.is_initialized():
            self.result["allocator_retries"] = torch.cuda.memory_stats().get("num_alloc_retries", 0)
        self.save()
