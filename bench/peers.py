"""The offload libraries that the benchmark compares with, tuned for speed unless told not to."""

import contextlib
import importlib
import os
from typing import Any

import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import CPUOffloadPolicy, MixedPrecisionPolicy, fully_shard

from workloads import PEER_PACKAGES


def prepare(peer: str) -> dict[str, str]:
    """Does what should not be timed. Returns the versions of the libraries it loaded."""
    # For AdamW on the CPU, where PyTorch would leave hyper-threads unused.
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    package = PEER_PACKAGES.get(peer)
    return {package: importlib.import_module(package).__version__} if package else {}


def offload_weights(model: Any, room_bytes: int, pin: bool) -> None:
    """What `device_map="auto"` does. It never pins the weights, though that is faster."""
    import accelerate

    device_map = accelerate.infer_auto_device_map(
        model,
        max_memory={0: room_bytes, "cpu": 1 << 50},
        no_split_module_classes=list(model._no_split_modules),
    )
    for name, place in device_map.items():
        if place == "cpu":
            for weight in model.get_submodule(name).parameters():
                weight.data = weight.data.cpu().pin_memory() if pin else weight.data.cpu()
    accelerate.dispatch_model(model, device_map)
    # The model was built whole on the device, which loading a file would not have needed.
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()


def offload(peer: str, model: Any, learning_rate: float, stack: contextlib.ExitStack) -> Any:
    """Sets the model up for the peer, and returns the optimizer. `stack` takes the clean-up."""
    if peer == "fsdp2":
        shard_with_cpu_offload(model, stack)
        return torch.optim.AdamW(model.parameters(), lr=learning_rate, fused=True)

    from torchao.optim import CPUOffloadOptimizer

    return CPUOffloadOptimizer(
        model.parameters(),
        torch.optim.AdamW,
        offload_gradients=peer == "torchao-gradients",
        lr=learning_rate,
        fused=True,
    )


def shard_with_cpu_offload(model: Any, stack: contextlib.ExitStack) -> None:
    device = model.device.type
    on_gpu = device == "cuda"
    if on_gpu:
        torch.cuda.set_device(model.device)
    # One rank meets nobody, so its store needs neither a file nor a socket.
    distributed.init_process_group(
        "nccl" if on_gpu else "gloo", store=distributed.HashStore(), rank=0, world_size=1
    )
    stack.callback(distributed.destroy_process_group)

    settings: dict[str, Any] = {
        "mesh": init_device_mesh(device, (1,)),
        "offload_policy": CPUOffloadPolicy(pin_memory=on_gpu),
        # FSDP's own form of bf16 compute on fp32 weights.
        "mp_policy": MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32),
        # The bf16 weights fit, so they need not cross the link again for the backward pass.
        "reshard_after_forward": False,
    }
    for layer in model.model.layers:
        fully_shard(layer, **settings)
    fully_shard(model, **settings)
