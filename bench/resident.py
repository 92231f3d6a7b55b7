"""A program that stays alive between orders. compat_programs/session.py has the protocol."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from json_file import Json
from process import POLL_SECONDS, describe_exit

TAIL_CHARACTERS = 3000


class ProgramError(Exception):
    """The program is gone, or must be stopped. The text says why."""


def family(root: int) -> list[int]:
    """The process and its descendants. torchrun's ranks leave its process group."""
    children: dict[int, list[int]] = {}
    for path in Path("/proc").iterdir():
        if path.name.isdigit():
            with contextlib.suppress(OSError, IndexError):
                parent = int((path / "stat").read_text().rpartition(")")[2].split()[1])
                children.setdefault(parent, []).append(int(path.name))
    members = [root]
    for member in members:
        members += children.get(member, [])
    return members


class Resident:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], folder: Path):
        self.output = folder / "stderr.txt"
        self.answers: queue.SimpleQueue[Json] = queue.SimpleQueue()
        with self.output.open("wb") as sink:
            self.child = subprocess.Popen(
                command,
                env=environment,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=sink,
            )
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        assert self.child.stdout
        with self.child.stdout as lines:
            for line in lines:
                if line.startswith(b"@ "):
                    self.answers.put(json.loads(line[2:]))

    def ask(self, order: str | None, timeout_seconds: float) -> Json:
        """With no order, it waits for the first answer."""
        assert self.child.stdin
        if order is not None:
            with contextlib.suppress(BrokenPipeError):  # the exit status says more
                os.write(self.child.stdin.fileno(), f"{order}\n".encode())
        deadline = time.monotonic() + timeout_seconds
        while time.monotonic() < deadline:
            # Its children may keep the pipe open, so the end of the output is no sign.
            has_ended = self.child.poll() is not None
            with contextlib.suppress(queue.Empty):
                return self.answers.get(timeout=4 * POLL_SECONDS)
            if has_ended:
                raise ProgramError(self.ending() if self.child.returncode else "ended early")
        raise ProgramError(f"stopped after {timeout_seconds:.0f} s")

    def finish(self, timeout_seconds: float) -> None:
        assert self.child.stdin
        self.child.stdin.close()
        try:
            if self.child.wait(timeout_seconds):
                raise ProgramError(self.ending())
        except subprocess.TimeoutExpired:
            raise ProgramError(f"stopped after {timeout_seconds:.0f} s") from None

    def kill(self) -> None:
        assert self.child.stdin
        if self.child.poll() is None:
            for member in family(self.child.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(member, signal.SIGKILL)
        self.child.stdin.close()
        # One that is stuck in the driver must not hold up the others.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(5)

    def pin(self, cores: Collection[int]) -> None:
        for member in family(self.child.pid):
            with contextlib.suppress(OSError):
                for thread in Path(f"/proc/{member}/task").iterdir():
                    with contextlib.suppress(ProcessLookupError):
                        os.sched_setaffinity(int(thread.name), cores)

    def ending(self) -> str:
        return describe_exit(self.child.returncode, self.output.read_text(errors="replace"))

    def stderr_tail(self) -> str:
        """torchrun ends with a long summary of its own, which is left out."""
        text = self.output.read_text(errors="replace")
        return text.partition("failed (exitcode:")[0][-TAIL_CHARACTERS:]
