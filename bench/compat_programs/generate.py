"""Samples from a Llama of 1.1 billion bf16 parameters. A step is one call of generate."""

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


def main() -> None:
    session = pytorch.start()
    config = LlamaConfig(**pytorch.SHAPE | ({} if TINY else LARGER))
    with torch.device(pytorch.DEVICE):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()

    def generate(**options: bool) -> Any:
        prompts = torch.randint(pytorch.VOCABULARY, (BATCH, PROMPT), device=pytorch.DEVICE)
        return model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            do_sample=True,
            use_cache=True,
            min_new_tokens=NEW_TOKENS,
            max_new_tokens=NEW_TOKENS,
            pad_token_id=0,
            **options,
        )

    results = []
    for _ in range(2):
        output = generate(return_dict_in_generate=True, output_logits=True)
        results += [tensor.cpu() for tensor in (output.sequences, *output.logits)]
        del output
    pytorch.report(session, results)
    session.repeat(generate)


if __name__ == "__main__":
    main()
