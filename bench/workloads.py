"""The jobs that the benchmark measures."""

from dataclasses import dataclass
from typing import NamedTuple


class Shape(NamedTuple):
    hidden: int
    intermediate: int
    layers: int
    heads: int
    key_value_heads: int


# Offload libraries that train.py can use, by what they keep off the device.
OPTIMIZER_PEERS = ("torchao", "torchao-gradients", "fsdp2")
ACTIVATION_PEER = "save-on-cpu"
# accelerate's own offload leaves the weights in pageable memory.
PINNED_WEIGHT_PEER = "accelerate"
WEIGHT_PEERS = (PINNED_WEIGHT_PEER, "accelerate-pageable")
PEERS = (*OPTIMIZER_PEERS, ACTIVATION_PEER, *WEIGHT_PEERS)
# The others are part of PyTorch.
PEER_PACKAGES = {"torchao": "torchao", "torchao-gradients": "torchao"}
PEER_PACKAGES |= dict.fromkeys(WEIGHT_PEERS, "accelerate")


@dataclass(frozen=True)
class Training:
    """A Llama with random fp32 weights, trained with bf16 autocast and AdamW."""

    shape: Shape
    batch: int
    accumulation: int = 1
    fused: bool = True
    length: int = 2048
    vocabulary: int = 32000


@dataclass(frozen=True)
class Ragged:
    """Such training through Trainer, with lengths from half of its own to the whole."""

    training: Training
    # Between one evaluation and checkpoint and the next.
    steps_between_pauses: int


@dataclass(frozen=True)
class Decoding:
    """A Llama with random bf16 weights that continues a prompt. A step is one token."""

    shape: Shape
    batch: int
    prompt: int = 64
    vocabulary: int = 32000

    @property
    def weight_bytes(self) -> int:
        hidden, intermediate, layers, _, _ = self.shape
        layer = hidden * (2 * hidden + 2 * self.key_width + 3 * intermediate + 2)
        return 2 * (layers * layer + hidden * (2 * self.vocabulary + 1))

    @property
    def key_width(self) -> int:
        return self.shape.hidden // self.shape.heads * self.shape.key_value_heads

    def cache_bytes(self, steps: int) -> int:
        return 2 * 2 * self.shape.layers * self.key_width * self.batch * (self.prompt + steps)


@dataclass(frozen=True)
class Convolution:
    """A network of torchvision's, trained on random images with bf16 autocast and SGD."""

    network: str
    batch: int
    side: int = 224


Workload = Training | Ragged | Decoding | Convolution

LLAMA_1B = Shape(2048, 5632, 22, 32, 4)
LLAMA_3B = Shape(3072, 8192, 28, 24, 8)
LLAMA_7B = Shape(4096, 11008, 32, 32, 32)
TINY = Training(Shape(128, 256, 2, 2, 1), batch=2, length=64, vocabulary=512)

WORKLOADS: dict[str, Workload] = {
    "llama1b": Training(LLAMA_1B, batch=4),
    "llama3b": Training(LLAMA_3B, batch=4),
    "llama3b-foreach": Training(LLAMA_3B, batch=4, fused=False),
    "llama3b-accum": Training(LLAMA_3B, batch=2, accumulation=8),
    "llama7b": Training(LLAMA_7B, batch=2),
    "ragged": Ragged(Training(LLAMA_3B, batch=4), steps_between_pauses=10),
    "long": Training(LLAMA_1B, batch=1, length=14336),
    "decode-1": Decoding(LLAMA_7B, batch=1),
    "decode-32": Decoding(LLAMA_7B, batch=32),
    "conv": Convolution("resnet152", batch=368),
    # For trying a set-up, also on a CPU.
    "tiny": TINY,
    "tiny-ragged": Ragged(TINY, steps_between_pauses=2),
    "tiny-decode": Decoding(TINY.shape, batch=2, prompt=8, vocabulary=512),
    "tiny-conv": Convolution("resnet18", batch=2, side=32),
}


def check_peer(name: str, peer: str) -> None:
    """Raises ValueError with the cause if the peer cannot run that workload."""
    workload = WORKLOADS[name]
    if not isinstance(workload, Decoding if peer in WEIGHT_PEERS else Training):
        raise ValueError(f"{peer} cannot run {name}")
    if peer == "torchao-gradients" and isinstance(workload, Training) and workload.accumulation > 1:
        raise ValueError(f"torchao cannot offload gradients in {name}, which accumulates them")
