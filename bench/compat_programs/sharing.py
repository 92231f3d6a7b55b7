"""Trains, and between steps takes turns with another process at writing to a shared tensor."""

from typing import Any

import torch
from torch import multiprocessing

from session import CHECKED_STEPS, TINY

WORDS = 1024 if TINY else 64 << 20


def extremes(tensor: Any) -> list[int]:
    """It also waits for the device, so that the other process can go on."""
    return [int(value) for value in tensor.aminmax()]


def partner(pipe: Any) -> None:
    pipe.send("loaded")
    shared = pipe.recv()
    while pipe.recv():
        seen = extremes(shared)
        pipe.send([seen, extremes(shared.add_(1000))])
    # The owner must keep the tensor for as long as this process has it.
    del shared
    pipe.send("released")


def own(pipe: Any) -> None:
    # The partner imports this file too, and need not wait for transformers.
    import pytorch

    pipe.recv()
    session = pytorch.start()
    shared = torch.arange(WORDS, dtype=torch.int32, device=pytorch.DEVICE)
    model = pytorch.llama()
    train = pytorch.training_step(model)
    # These leave the tensor idle, so that it may be out of HBM when it is sent.
    losses = [train(), train()]
    pipe.send(shared)
    first = 0

    def step() -> float:
        nonlocal first
        loss: float = train()
        written = extremes(shared.add_(1))
        pipe.send(True)
        views = [written, *pipe.recv(), extremes(shared)]
        expected = [[first + added, first + added + WORDS - 1] for added in (1, 1, 1001, 1001)]
        if views != expected:
            raise AssertionError(f"the processes saw {views}, and not {expected}")
        first += 1001
        return loss

    losses += [step() for _ in range(CHECKED_STEPS)]
    pytorch.report(session, [*losses, shared, *model.parameters()])
    session.repeat(step)
    pipe.send(False)
    pipe.recv()


def main() -> None:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=partner, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    own(ours)
    process.join()
    if process.exitcode:
        raise ChildProcessError(f"the partner ended with status {process.exitcode}")


if __name__ == "__main__":
    main()
