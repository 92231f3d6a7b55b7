"""`sweep_program.py [--cpu] NAME...` runs those operators, and prints a line of JSON for each.

It ends early when an operator has cost it the context.
"""

import faulthandler
import hashlib
import json
import os
import sys
import traceback

import torch

from operators import INEXACT, OPERATORS

SECONDS_FOR_EACH = int(os.environ.get("TS_TEST_TIMEOUT", "75"))
# tiershim keeps mapped what this many launches named, and this many tensors that were born last.
WINDOW = 8
MIB = 1 << 20
SKETCH_PARTS = 64


class Clock:
    """Lets time pass, as tiershim counts it. A stream of its own gives it segments of its own."""

    def __init__(self, device):
        self.device = torch.get_device_module(device)
        self.stream = self.device.Stream()
        self.tensors = []

    def age_everything(self):
        self.device.synchronize()
        with self.device.stream(self.stream):
            self.tensors.clear()
            # Launches count only if they name paged memory, which smaller tensors may not be.
            self.tensors += [torch.empty(3 * MIB, dtype=torch.uint8) for _ in range(WINDOW + 1)]
            for tensor in self.tensors:
                tensor.fill_(1)
        self.device.synchronize()


def leaves_of(outputs):
    """The tensors that the outputs have gradients for."""
    nodes = list(dict.fromkeys(output.grad_fn for output in outputs))
    seen = set(nodes)
    for node in nodes:
        for earlier, _ in node.next_functions:
            if earlier is not None and earlier not in seen:
                seen.add(earlier)
                nodes.append(earlier)
    return [node.variable for node in nodes if hasattr(node, "variable")]


def results_of(make, clock):
    torch.manual_seed(0)
    work = make()
    clock.age_everything()
    outputs = work()
    outputs = [outputs] if isinstance(outputs, torch.Tensor) else list(outputs)
    differentiable = [output for output in outputs if output.requires_grad]
    if not differentiable:
        return outputs
    weights = [torch.randn_like(output) for output in differentiable]
    clock.age_everything()
    return [*outputs, *torch.autograd.grad(differentiable, leaves_of(differentiable), weights)]


def sketch(tensor):
    """The sum and the absolute sum of each part: wrong data changes them, and rounding barely."""
    parts = tensor.flatten().double().chunk(SKETCH_PARTS)
    return [[part.sum().item(), part.abs().sum().item()] for part in parts]


def describe(name, clock):
    hasher, sketches = hashlib.sha256(), []
    for result in results_of(OPERATORS[name], clock):
        tensor = result.detach().cpu().resolve_conj().contiguous()
        if not tensor.isfinite().all():
            raise ArithmeticError("a result is not finite")
        hasher.update(tensor.flatten().view(torch.uint8).numpy())
        sketches += sketch(tensor) if name in INEXACT else []
    return {"digest": hasher.hexdigest(), "sketch": sketches}


def main():
    names = [word for word in sys.argv[1:] if word != "--cpu"]
    device = "cpu" if "--cpu" in sys.argv else "cuda"
    # Deterministic mode would replace the very kernels that programs use.
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    torch.backends.cudnn.deterministic = True
    torch.set_num_threads(1)
    torch.set_default_device(device)
    faulthandler.enable()
    clock = Clock(device)
    for name in names:
        faulthandler.dump_traceback_later(SECONDS_FOR_EACH, exit=True)
        try:
            outcome = describe(name, clock)
        except Exception:
            outcome = {"error": traceback.format_exc(limit=-4)}
            clock.device.synchronize()  # fails if the context is lost
        print(f"\n@ {json.dumps({'name': name, **outcome})}", flush=True)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
