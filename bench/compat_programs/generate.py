"""Samples from a Llama of 1.1 billion bf16 parameters. A step is one token."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

import pytorch
from session import TINY

BATCH, PROMPT, NEW_TOKENS = (2, 8, 4) if TINY else (8, 256, 16)
LARGER = {
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 22,
    "num_attention_heads": 32,
    "tie_word_embeddings": False,
}


def sampler() -> Callable[..., Any]:
    """Makes the model. Each call of the result continues new prompts."""
    config = LlamaConfig(**pytorch.SHAPE | ({} if TINY else LARGER))
    with torch.device(pytorch.DEVICE):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()

    def generate(new_tokens: int = NEW_TOKENS, **options: Any) -> Any:
        prompts = torch.randint(pytorch.VOCABULARY, (BATCH, PROMPT), device=pytorch.DEVICE)
        return model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            do_sample=True,
            use_cache=True,
            min_new_tokens=new_tokens,
            max_new_tokens=new_tokens,
            pad_token_id=0,
            **options,
        )

    return generate


def main() -> None:
    session = pytorch.start()
    generate = sampler()
    results = []
    for _ in range(2):
        output = generate(return_dict_in_generate=True, output_logits=True)
        results += [tensor.cpu() for tensor in (output.sequences, *output.logits)]
        del output
    pytorch.report(session, results)

    # Whole calls take so long that the machine's speed changes between the two of a pair.
    def await_order(_: Any, scores: Any) -> Any:
        if not session.wants_step():
            sys.exit(0)
        return scores

    while True:
        generate(logits_processor=[await_order])


if __name__ == "__main__":
    main()
