"""The training jobs that the benchmark measures."""

from dataclasses import dataclass
from typing import NamedTuple


class Shape(NamedTuple):
    hidden: int
    intermediate: int
    layers: int
    heads: int
    key_value_heads: int


@dataclass(frozen=True)
class Workload:
    """A Llama with random fp32 weights, trained with bf16 autocast and AdamW."""

    shape: Shape
    batch: int
    accumulation: int = 1
    fused: bool = True
    length: int = 2048
    vocabulary: int = 32000


LLAMA_1B = Shape(2048, 5632, 22, 32, 4)
LLAMA_3B = Shape(3072, 8192, 28, 24, 8)
LLAMA_7B = Shape(4096, 11008, 32, 32, 32)

WORKLOADS = {
    "llama1b": Workload(LLAMA_1B, batch=4),
    "llama3b": Workload(LLAMA_3B, batch=4),
    "llama3b-foreach": Workload(LLAMA_3B, batch=4, fused=False),
    "llama3b-accum": Workload(LLAMA_3B, batch=2, accumulation=8),
    "llama7b": Workload(LLAMA_7B, batch=2),
    # For trying a set-up, also on a CPU.
    "tiny": Workload(Shape(128, 256, 2, 2, 1), batch=2, length=64, vocabulary=512),
}

# Offload libraries that train.py can use in place of plain AdamW.
PEERS = ("torchao", "torchao-gradients", "fsdp2")
