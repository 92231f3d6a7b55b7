#!/usr/bin/env python3
"""Runs one workload on random data, and times each step."""

import argparse
import contextlib
import hashlib
import importlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

import peers
from record import Record, Setting
from workloads import PEERS, WEIGHT_PEERS, WORKLOADS, check_peer


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--peer", choices=PEERS, help="offload with this library")
    parser.add_argument("--limit-bytes", type=int, help="device memory that accelerate may use")
    parser.add_argument(
        "--deterministic",
        action="store_true",
        help="use only deterministic kernels, and print a digest of the final weights",
    )
    parser.add_argument(
        "--no-cudnn-attention", action="store_true", help="leave attention to PyTorch's own kernels"
    )
    parser.add_argument(
        "--idle",
        type=float,
        default=0,
        metavar="SECONDS",
        help="sleep after the last step, and record what the process's threads do meanwhile",
    )
    parser.add_argument("--json", type=Path, help="keep the result in this file")
    arguments = parser.parse_args()
    if arguments.peer in WEIGHT_PEERS and not arguments.limit_bytes:
        parser.error(f"{arguments.peer} needs --limit-bytes")
    if not 0 <= arguments.idle < math.inf:
        parser.error("--idle must be a number of seconds")
    try:
        if arguments.peer:
            check_peer(arguments.workload, arguments.peer)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def use_deterministic_kernels(stack: contextlib.ExitStack) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    # All but cuDNN's attention have a deterministic backward pass, which the line above selects.
    stack.enter_context(
        sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
    )


def weights_digest(model: Any) -> str:
    # A state dict of FSDP's holds distributed tensors, each of them whole on the only rank.
    tensors = (t.to_local() if hasattr(t, "to_local") else t for t in model.state_dict().values())
    arrays = (t.cpu().reshape(-1).view(torch.uint8).numpy() for t in tensors)
    with ThreadPoolExecutor() as pool:
        parts = pool.map(lambda array: hashlib.sha256(array).digest(), arrays)
        return hashlib.sha256(b"".join(parts)).hexdigest()


def main() -> None:
    arguments = parse_arguments()
    workload = WORKLOADS[arguments.workload]
    # Only this job's libraries need be installed. Imports are no part of the time.
    job = importlib.import_module(f"job_{type(workload).__name__.lower()}")
    record = Record(arguments.device, arguments.json, arguments.steps, arguments.idle)
    versions = {"torch": torch.__version__, "transformers": transformers.__version__}
    record.result["versions"] = versions | (peers.prepare(arguments.peer) if arguments.peer else {})

    with contextlib.ExitStack() as stack:
        stack.callback(record.save_with_peaks)
        if arguments.deterministic:
            use_deterministic_kernels(stack)
        if arguments.no_cudnn_attention:
            torch.backends.cuda.enable_cudnn_sdp(False)
        record.result["cudnn_attention"] = torch.backends.cuda.cudnn_sdp_enabled()
        setting = Setting(
            arguments.device, arguments.steps, arguments.peer, arguments.limit_bytes, stack
        )
        record.start()
        torch.manual_seed(arguments.seed)
        model = job.run(workload, setting, record)

        if arguments.deterministic:
            record.result["weights_digest"] = weights_digest(model)
            print(f"weights {record.result['weights_digest']}", flush=True)


if __name__ == "__main__":
    main()
