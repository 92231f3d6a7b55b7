"""Trains a transformer with Adam in JAX, whose one preallocated block holds every array."""

import hashlib
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from session import TINY, Session

BATCH, LENGTH, VOCABULARY = (2, 16, 64) if TINY else (4, 512, 32000)
LAYERS, WIDTH, HEADS = (2, 32, 2) if TINY else (8, 1024, 16)
# An oversized run uses host memory in place, which is slow.
CHECKED_STEPS = 3
SHAPES = {
    "embedding": (VOCABULARY, WIDTH),
    "attention_in": (LAYERS, WIDTH, 3 * WIDTH),
    "attention_out": (LAYERS, WIDTH, WIDTH),
    "up": (LAYERS, WIDTH, 4 * WIDTH),
    "down": (LAYERS, 4 * WIDTH, WIDTH),
}


def normalised(hidden: Any) -> Any:
    return jax.nn.standardize(hidden.astype(jnp.float32)).astype(jnp.bfloat16)


def layer(hidden: Any, weights: Any) -> tuple[Any, None]:
    heads = (normalised(hidden) @ weights["attention_in"]).reshape(BATCH, LENGTH, 3 * HEADS, -1)
    attended = jax.nn.dot_product_attention(*jnp.split(heads, 3, axis=2), is_causal=True)
    hidden += attended.reshape(hidden.shape) @ weights["attention_out"]
    return hidden + jax.nn.gelu(normalised(hidden) @ weights["up"]) @ weights["down"], None


def loss_of(weights: Any, tokens: Any) -> Any:
    layers = {name: weight.astype(jnp.bfloat16) for name, weight in weights.items()}
    embedding = layers.pop("embedding")
    # A product in place of a look-up, whose deterministic gradient is very slow.
    chosen = jax.nn.one_hot(tokens, VOCABULARY, dtype=jnp.bfloat16)
    hidden, _ = jax.lax.scan(layer, chosen @ embedding, layers)
    logits = (normalised(hidden) @ embedding.T).astype(jnp.float32)
    return -(jax.nn.log_softmax(logits) * jnp.roll(chosen, -1, axis=1)).sum(-1).mean()


def initial_state() -> Any:
    keys = jax.random.split(jax.random.key(0), len(SHAPES))
    weights = {
        name: 0.02 * jax.random.normal(key, shape)
        for key, (name, shape) in zip(keys, SHAPES.items(), strict=True)
    }
    return weights, jax.tree.map(jnp.zeros_like, weights), jax.tree.map(jnp.zeros_like, weights)


def update(state: Any, tokens: Any) -> tuple[Any, Any]:
    weights, means, squares = state
    loss, gradients = jax.value_and_grad(loss_of)(weights, tokens)
    means = jax.tree.map(lambda mean, new: 0.9 * mean + 0.1 * new, means, gradients)
    squares = jax.tree.map(lambda square, new: 0.95 * square + 0.05 * new**2, squares, gradients)
    weights = jax.tree.map(
        lambda weight, mean, square: weight - 1e-4 * mean / (jnp.sqrt(square) + 1e-8),
        *(weights, means, squares),
    )
    return (weights, means, squares), loss


def main() -> None:
    state = None
    session = Session(lambda: jax.block_until_ready(state))
    device = jax.devices("cpu" if TINY else "cuda")[0]
    state = jax.jit(initial_state)()
    compiled = jax.jit(update, donate_argnums=0)
    generator = numpy.random.default_rng(0)

    def step() -> float:
        nonlocal state
        tokens = generator.integers(VOCABULARY, size=(BATCH, LENGTH), dtype=numpy.int32)
        state, loss = compiled(state, tokens)
        return float(loss)

    losses = [step() for _ in range(CHECKED_STEPS)]
    if not all(map(math.isfinite, losses)):
        raise ArithmeticError(f"the losses are {losses}")
    hasher = hashlib.sha256(repr(losses).encode())
    for weight in jax.tree.leaves(state[0]):
        hasher.update(numpy.asarray(weight))
    session.report(hasher.hexdigest(), 0 if TINY else device.memory_stats()["peak_bytes_in_use"])
    session.repeat(step)


if __name__ == "__main__":
    main()
