"""What the PyTorch programs share: deterministic kernels, a model, and its training step."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from session import CHECKED_STEPS, TINY, Session

DEVICE = "cpu" if TINY else "cuda"
# The usual model has the layers of a 1B one, and keeps the GPU busy. With --narrow the CPU sets
# the pace, unless graphs are used.
if TINY:
    BATCH, LENGTH, VOCABULARY, WIDTH, LAYERS = 2, 32, 256, 64, 2
elif "--narrow" in sys.argv[1:]:
    BATCH, LENGTH, VOCABULARY, WIDTH, LAYERS = 4, 1024, 32000, 1024, 8
else:
    BATCH, LENGTH, VOCABULARY, WIDTH, LAYERS = 8, 2048, 8192, 2048, 3
LEARNING_RATE = 1e-4
SHAPE: dict[str, Any] = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH * 11 // 4,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4 if TINY else WIDTH // 64,
    "num_key_value_heads": 2 if TINY else 4,
    "tie_word_embeddings": True,
    "attn_implementation": "sdpa",
    "use_cache": False,
}

Step = Callable[[], Any]


def configure() -> None:
    torch.use_deterministic_algorithms(True)
    # Ordinary jobs do not fill new tensors, and the extra launches would name each to tiershim.
    torch.utils.deterministic.fill_uninitialized_memory = False
    # The other attention kernels have a deterministic backward pass.
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch.manual_seed(0)


def start(kind: type[Session] = Session) -> Session:
    configure()
    return kind(torch.get_device_module(DEVICE).synchronize)


def report(session: Session, results: Iterable[Any]) -> None:
    peak_bytes = 0 if TINY else torch.cuda.max_memory_allocated()
    hasher = hashlib.sha256()
    for result in results:
        tensor = torch.as_tensor(result).detach().cpu().contiguous()
        # Two runs that have both diverged would agree, whatever happened to their memory.
        if not tensor.isfinite().all():
            raise ArithmeticError("a result is not finite")
        hasher.update(tensor.flatten().view(torch.uint8).numpy())
    session.report(hasher.hexdigest(), peak_bytes)


def check_and_repeat(session: Session, model: Any, step: Step, steps: int = CHECKED_STEPS) -> None:
    losses = [step() for _ in range(steps)]
    report(session, [*losses, *model.parameters()])
    session.repeat(step)


def llama() -> Any:
    with torch.device(DEVICE):
        return LlamaForCausalLM(LlamaConfig(**SHAPE)).train()


def random_tokens() -> Any:
    return torch.randint(VOCABULARY, (BATCH, LENGTH), device=DEVICE)


def autocast(**options: bool) -> Any:
    return torch.autocast(DEVICE, torch.bfloat16, **options)


def adamw(model: Any, **options: bool) -> Any:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return torch.optim.AdamW(trained, lr=LEARNING_RATE, fused=True, **options)


def training_step(model: Any, loss_of: Callable[[Any], Any] | None = None) -> Step:
    optimizer = adamw(model)

    def step() -> float:
        tokens = random_tokens()
        with autocast():
            loss = loss_of(tokens) if loss_of else model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step
