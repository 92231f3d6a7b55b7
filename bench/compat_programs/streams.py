"""Trains a vision transformer on three streams, fed by forked DataLoader workers.

One stream uploads the next batch, and another averages the weights, both beside the step.
"""

import itertools
from typing import Any

import torch
from torch.utils.data import DataLoader, TensorDataset
from transformers import ViTConfig, ViTForImageClassification

import pytorch
from session import CHECKED_STEPS, TINY

BATCH, SIDE, CLASSES = (2, 32, 10) if TINY else (32, 224, 1000)
TINY_SHAPE = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2}
DEVICE = torch.get_device_module(pytorch.DEVICE)


def endless_batches() -> Any:
    count = 8 * BATCH
    images = torch.randint(256, (count, 3, SIDE, SIDE), dtype=torch.uint8)
    loader = DataLoader(
        TensorDataset(images, torch.randint(CLASSES, (count,))),
        batch_size=BATCH,
        sampler=itertools.cycle(range(count)),
        num_workers=2,
        multiprocessing_context="fork",
        pin_memory=not TINY,
    )
    return iter(loader)


class Training:
    def __init__(self) -> None:
        config = ViTConfig(image_size=SIDE, num_labels=CLASSES, **(TINY_SHAPE if TINY else {}))
        with torch.device(pytorch.DEVICE):
            self.model = ViTForImageClassification(config).train()
        self.optimizer = pytorch.adamw(self.model)
        self.weights = [parameter.detach() for parameter in self.model.parameters()]
        self.averages = [weight.clone() for weight in self.weights]
        self.uploading, self.averaging = DEVICE.Stream(), DEVICE.Stream()
        # The workers are forked from a process that already uses the device.
        self.batches = endless_batches()
        self.next_batch = self.upload()

    def upload(self) -> tuple[Any, Any]:
        with DEVICE.stream(self.uploading):
            images, labels = (t.to(pytorch.DEVICE, non_blocking=True) for t in next(self.batches))
            return images.float().div_(127.5).sub_(1), labels

    def step(self) -> float:
        main = DEVICE.current_stream()
        main.wait_stream(self.uploading)
        images, labels = self.next_batch
        if not TINY:
            images.record_stream(main)
            labels.record_stream(main)
        self.next_batch = self.upload()

        self.averaging.wait_stream(main)
        with DEVICE.stream(self.averaging):
            torch._foreach_lerp_(self.averages, self.weights, 0.1)

        with pytorch.autocast():
            loss = self.model(pixel_values=images, labels=labels).loss
        del images, labels
        loss.backward()
        main.wait_stream(self.averaging)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(loss.item())


def main() -> None:
    session = pytorch.start()
    training = Training()
    losses = [training.step() for _ in range(CHECKED_STEPS)]
    pytorch.report(session, [*losses, *training.weights, *training.averages])
    session.repeat(training.step)


if __name__ == "__main__":
    main()
