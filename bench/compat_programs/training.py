"""Trains a Llama. `training.py WAY` says how: see WAYS."""

import sys
from typing import Any

import torch
from torch import nn

import pytorch
from session import TINY, Session

# An oversized graph uses host memory in place, which is slow.
REPLAYED_STEPS = 3


class Layer(nn.Module):
    """A decoder layer that takes one tensor, and needs no mask: causal attention is the default."""

    def __init__(self, layer: Any, rotation: Any) -> None:
        super().__init__()
        self.layer, self.rotation = layer, rotation

    def forward(self, hidden: Any) -> Any:
        return self.layer(hidden, position_embeddings=self.rotation)


class Capturable:
    """The model in parts. Its own forward pass reads tensors on the host to choose a mask, and so
    takes other kernels in a capture than in the warm-up."""

    def __init__(self, model: Any) -> None:
        positions = torch.arange(pytorch.LENGTH, device=pytorch.DEVICE)[None]
        rotation = model.model.rotary_emb(model.lm_head.weight, positions)
        self.model = model
        self.layers = nn.Sequential(*(Layer(layer, rotation) for layer in model.model.layers))

    def loss(self, tokens: Any) -> Any:
        hidden = self.layers(self.model.model.embed_tokens(tokens))
        logits = self.model.lm_head(self.model.model.norm(hidden))
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.roll(-1, 1).flatten())


def compile_untuned(module: Any, mode: str) -> None:
    # Timing kernels would choose by the machine's load, and add its buffers to the peak.
    torch._inductor.config.triton.autotune_pointwise = False
    module.compile(mode=mode)


def eager(session: Session, model: Any) -> None:
    pytorch.check_and_repeat(session, model, pytorch.training_step(model))


def checkpointed(session: Session, model: Any) -> None:
    model.gradient_checkpointing_enable({"use_reentrant": False})
    eager(session, model)


def compiled(session: Session, model: Any) -> None:
    compile_untuned(model, "default")
    eager(session, model)


def reduce_overhead(session: Session, model: Any) -> None:
    """The layers become one graph for each pass. The embedding and the loss stay eager."""
    parts = Capturable(model)
    compile_untuned(parts.layers, "reduce-overhead")
    train = pytorch.training_step(model, parts.loss)

    def step() -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        return train()

    # The first step warms up, and the second is captured.
    losses = [step() for _ in range(2 + REPLAYED_STEPS)]
    if not TINY and torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]:
        sys.exit("inductor declined to use graphs")
    pytorch.report(session, [*losses, *model.parameters()])
    session.repeat(step)


def graphed_callables(session: Session, model: Any) -> None:
    parts = Capturable(model)
    shape = (pytorch.BATCH, pytorch.LENGTH, model.config.hidden_size)
    samples = tuple(
        (torch.randn(shape, device=pytorch.DEVICE, requires_grad=True),) for _ in parts.layers
    )
    if not TINY:
        with pytorch.autocast(cache_enabled=False):
            graphed = torch.cuda.make_graphed_callables(
                tuple(parts.layers), samples, num_warmup_iters=1
            )
        parts.layers = nn.Sequential(*graphed)
    step = pytorch.training_step(model, parts.loss)
    pytorch.check_and_repeat(session, model, step)


def whole_graph(session: Session, model: Any) -> None:
    parts, tokens = Capturable(model), pytorch.random_tokens()
    optimizer = pytorch.adamw(model, capturable=not TINY)
    last_loss = torch.zeros((), device=pytorch.DEVICE)

    def train() -> None:
        with pytorch.autocast(cache_enabled=False):
            loss = parts.loss(tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        last_loss.copy_(loss.detach())

    replay = train if TINY else capture(train).replay

    def step() -> float:
        tokens.copy_(pytorch.random_tokens())
        replay()
        return float(last_loss.item())

    pytorch.check_and_repeat(session, model, step, REPLAYED_STEPS)


def capture(work: pytorch.Step) -> Any:
    # The libraries and the optimizer must have set themselves up, and on a side stream.
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
        work()
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph, stream=side):
        work()
    return graph


WAYS = {
    way.__name__: way
    for way in (eager, checkpointed, compiled, reduce_overhead, graphed_callables, whole_graph)
}

if __name__ == "__main__":
    WAYS[sys.argv[1]](pytorch.start(), pytorch.llama())
