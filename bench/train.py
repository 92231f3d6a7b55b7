#!/usr/bin/env python3
"""Trains a Llama on random tokens, and times each step."""

import argparse
import contextlib
import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

import peers
from json_file import write_json
from workloads import PEERS, WORKLOADS, Workload

LEARNING_RATE = 1e-4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--peer", choices=PEERS, help="offload with this library")
    parser.add_argument(
        "--deterministic",
        action="store_true",
        help="use only deterministic kernels, and print a digest of the final weights",
    )
    parser.add_argument("--json", type=Path, help="keep the result in this file")
    arguments = parser.parse_args()
    if arguments.peer == "torchao-gradients" and WORKLOADS[arguments.workload].accumulation > 1:
        parser.error("torchao cannot offload gradients while they accumulate")
    return arguments


def use_deterministic_kernels(stack: contextlib.ExitStack) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    # All but cuDNN's attention have a deterministic backward pass, which the line above selects.
    stack.enter_context(
        sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
    )


def build_model(workload: Workload, device: str) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=workload.vocabulary,
        hidden_size=workload.shape.hidden,
        intermediate_size=workload.shape.intermediate,
        num_hidden_layers=workload.shape.layers,
        num_attention_heads=workload.shape.heads,
        num_key_value_heads=workload.shape.key_value_heads,
        max_position_embeddings=workload.length,
        attn_implementation="sdpa",
        use_cache=False,
    )
    with torch.device(device):
        return transformers.LlamaForCausalLM(config).train()


def train_step(model: Any, optimizer: Any, workload: Workload, device: str) -> float:
    total = torch.zeros((), device=device)
    for _ in range(workload.accumulation):
        tokens = torch.randint(
            workload.vocabulary, (workload.batch, workload.length), device=device
        )
        with torch.autocast(device, torch.bfloat16):
            loss = model(input_ids=tokens, labels=tokens).loss / workload.accumulation
        loss.backward()
        total += loss.detach()
    optimizer.step()
    optimizer.zero_grad()
    return float(total.item())


def weights_digest(model: Any) -> str:
    # A state dict of FSDP's holds distributed tensors, each of them whole on the only rank.
    tensors = (t.to_local() if hasattr(t, "to_local") else t for t in model.state_dict().values())
    with ThreadPoolExecutor() as pool:
        parts = pool.map(lambda a: hashlib.sha256(a).digest(), (t.cpu().numpy() for t in tensors))
        return hashlib.sha256(b"".join(parts)).hexdigest()


class Stopwatch:
    """Each lap starts where the last one ended, so no work can hide between two."""

    def __init__(self, device: str) -> None:
        self.device = torch.get_device_module(device)
        self.last = time.perf_counter()

    def lap(self) -> float:
        self.device.synchronize()
        started, self.last = self.last, time.perf_counter()
        return self.last - started


def main() -> None:
    arguments = parse_arguments()
    workload, device = WORKLOADS[arguments.workload], arguments.device
    result: dict[str, Any] = {
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__},
        "step_seconds": [],
        "losses": [],
    }

    def save() -> None:
        if arguments.json:
            write_json(arguments.json, result)

    def save_with_peaks() -> None:
        if torch.cuda.is_initialized():
            result["peak_allocated_bytes"] = torch.cuda.max_memory_allocated()
            result["peak_reserved_bytes"] = torch.cuda.max_memory_reserved()
            result["allocator_retries"] = torch.cuda.memory_stats().get("num_alloc_retries", 0)
        save()

    with contextlib.ExitStack() as stack:
        stack.callback(save_with_peaks)
        if arguments.deterministic:
            use_deterministic_kernels(stack)
        # Imports are no part of the time, and transformers makes this one on first use.
        _ = transformers.LlamaForCausalLM
        if arguments.peer:
            result["versions"] |= peers.prepare(arguments.peer)

        stopwatch = Stopwatch(device)
        torch.manual_seed(arguments.seed)
        model = build_model(workload, device)
        if arguments.peer:
            optimizer = peers.offload(arguments.peer, model, LEARNING_RATE, stack)
        else:
            # fused=None is PyTorch's default, foreach; False would select a loop over tensors.
            fused = workload.fused or None
            optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=fused)
        result["cpu_threads"] = torch.get_num_threads()
        result["build_seconds"] = stopwatch.lap()
        print(f"built in {result['build_seconds']:.2f} s", flush=True)

        for step in range(1, arguments.steps + 1):
            loss = train_step(model, optimizer, workload, device)
            seconds = stopwatch.lap()
            result["losses"].append(loss)
            result["step_seconds"].append(seconds)
            print(f"step {step}: {seconds:.4f} s, loss {loss!r}", flush=True)
            save()

        if arguments.deterministic:
            result["weights_digest"] = weights_digest(model)
            print(f"weights {result['weights_digest']}", flush=True)


if __name__ == "__main__":
    main()
