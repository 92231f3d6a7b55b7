"""Lets a Llama continue random prompts, through generate. The first step reads the prompts."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM

import peers
from job_training import llama_config
from record import Record, Setting
from workloads import PINNED_WEIGHT_PEER, Decoding


def run(workload: Decoding, setting: Setting, record: Record) -> Any:
    config = llama_config(workload.shape, workload.vocabulary, workload.prompt + setting.steps)
    with torch.device(setting.device):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        prompts = torch.randint(workload.vocabulary, (workload.batch, workload.prompt))
    if setting.peer:
        assert setting.limit_bytes
        room_bytes = setting.limit_bytes - workload.cache_bytes(setting.steps)
        peers.offload_weights(model, room_bytes, pin=setting.peer == PINNED_WEIGHT_PEER)
    record.built()

    def end_step(_: Any, scores: Any) -> Any:
        record.step(scores.max(dim=-1).values.mean().item())
        return scores

    model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        max_new_tokens=setting.steps,
        do_sample=False,
        use_cache=True,
        eos_token_id=None,
        logits_processor=[end_step],
    )
    return model
