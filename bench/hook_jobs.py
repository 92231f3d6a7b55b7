"""The jobs of hook_cost.py: `hook_jobs.py JOB --narrow`, with their folder on PYTHONPATH."""

import sys
from collections.abc import Callable
from functools import partial

import torch

import generate
import hook_timing
import pytorch

# Short, so that the machine's speed hardly changes within a pair.
NEW_TOKENS = 4


def one_token() -> pytorch.Step:
    """The shortest unit, and so the one that a machine's changing speed disturbs least."""
    model = pytorch.llama().bfloat16().eval()
    tokens = pytorch.random_tokens()[:, :1].contiguous()

    def step() -> object:
        with torch.no_grad():
            return model(tokens).logits.argmax(-1)

    return step


JOBS: dict[str, Callable[[], pytorch.Step]] = {
    "generate": lambda: partial(generate.sampler(), NEW_TOKENS),
    "token": one_token,
    "training": lambda: pytorch.training_step(pytorch.llama()),
}


def main() -> None:
    pytorch.configure()
    work = JOBS[sys.argv[1]]()
    synchronize = torch.get_device_module(pytorch.DEVICE).synchronize

    def unit() -> None:
        work()
        synchronize()

    hook_timing.measure(unit, torch.cuda.memory_allocated)


if __name__ == "__main__":
    main()
