"""One rank of DistributedDataParallel under torchrun. `ddp.py BACKEND`; all share one GPU."""

import sys
from typing import Any

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import pytorch
from session import TINY, Session


class RankSession(Session):
    """Rank 0 speaks for all, over a group of its own on the CPU."""

    def __init__(self, synchronize: Any) -> None:
        distributed.init_process_group("gloo")
        super().__init__(synchronize)

    def answer(self, **fields: object) -> None:
        answers: list[Any] = [None] * distributed.get_world_size()
        distributed.all_gather_object(answers, fields)
        if distributed.get_rank() == 0:
            merged = {key: max(answer[key] for answer in answers) for key in fields}
            if "digest" in fields:
                merged["digest"] = " ".join(answer["digest"] for answer in answers)
            super().answer(**merged)

    def next_order(self) -> str:
        orders = [super().next_order() if distributed.get_rank() == 0 else ""]
        distributed.broadcast_object_list(orders)
        return orders[0]


def main() -> None:
    backend = "gloo" if TINY else sys.argv[1]
    session = pytorch.start(RankSession)
    if not TINY:
        torch.cuda.set_device(0)
    model = pytorch.llama()
    if distributed.get_world_size() > 1:
        # Sending every gradient through the CPU would take far longer than the rest of the step.
        for name, parameter in model.named_parameters():
            parameter.requires_grad_("self_attn" in name)
    model = DistributedDataParallel(model, process_group=distributed.new_group(backend=backend))
    torch.manual_seed(distributed.get_rank())
    pytorch.check_and_repeat(session, model, pytorch.training_step(model))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
