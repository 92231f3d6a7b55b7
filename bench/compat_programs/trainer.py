"""A Trainer run with a mixture of experts: it trains, evaluates and saves, and a new one resumes.

The weights are bf16, for which the experts use grouped matrix products.
"""

import functools
import gc
import tempfile
from typing import Any

import torch
from torch.utils.data import StackDataset
from transformers import (
    MixtralConfig,
    MixtralForCausalLM,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

import pytorch
from session import TINY, Session

SAVED_STEP, REPORTED_STEP = 3, 7
EXPERTS: dict[str, Any] = {"num_local_experts": 8, "intermediate_size": pytorch.WIDTH}


def dataset(batches: int, seed: int) -> Any:
    shape = (batches * pytorch.BATCH, pytorch.LENGTH)
    tokens = torch.randint(pytorch.VOCABULARY, shape, generator=torch.Generator().manual_seed(seed))
    return StackDataset(input_ids=tokens, labels=tokens)


class Conductor(TrainerCallback):
    """Ends the first run at its checkpoint, and puts the second under the session's orders."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def on_step_end(self, _: Any, state: Any, control: Any, model: Any, **others: Any) -> None:
        step = state.global_step
        control.should_log = step < REPORTED_STEP
        control.should_evaluate = step in (SAVED_STEP, REPORTED_STEP - 1)
        control.should_save = control.should_training_stop = step == SAVED_STEP
        if step == REPORTED_STEP:
            fields = ("loss", "grad_norm", "eval_loss")
            figures = [entry[key] for entry in state.log_history for key in fields if key in entry]
            # The entries from before the checkpoint show that this run was resumed from it.
            assert len(figures) == 2 * (REPORTED_STEP - 1) + 2, state.log_history
            pytorch.report(self.session, [*figures, *model.parameters()])
        if step >= REPORTED_STEP:
            control.should_training_stop = not self.session.wants_step()


def train(session: Session, folder: str, resume: bool) -> None:
    with torch.device(pytorch.DEVICE):
        model = MixtralForCausalLM(MixtralConfig(**pytorch.SHAPE | EXPERTS)).bfloat16()
    # Trainer resumes without the experts if they were saved under their older names.
    model.save_pretrained = functools.partial(model.save_pretrained, save_original_format=False)
    arguments = TrainingArguments(
        output_dir=folder,
        use_cpu=TINY,
        bf16=True,
        per_device_train_batch_size=pytorch.BATCH,
        per_device_eval_batch_size=pytorch.BATCH,
        learning_rate=pytorch.LEARNING_RATE,
        lr_scheduler_type="constant",
        max_steps=10**6,
        logging_strategy="no",
        save_strategy="no",
        prediction_loss_only=True,
        report_to="none",
        disable_tqdm=True,
    )
    Trainer(
        model,
        arguments,
        train_dataset=dataset(batches=1000, seed=1),
        eval_dataset=dataset(batches=2, seed=2),
        callbacks=[Conductor(session)],
    ).train(resume_from_checkpoint=resume)


def main() -> None:
    session = pytorch.start()
    with tempfile.TemporaryDirectory(dir=".") as folder:
        train(session, folder, resume=False)
        gc.collect()
        train(session, folder, resume=True)


if __name__ == "__main__":
    main()
