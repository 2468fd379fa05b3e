"""The settings for transformers' Trainer, and what it does between steps."""

import os
import time
from functools import partial
from typing import Any

import torch
import transformers

from claimbench.models.devices import computes_bfloat16
from claimbench.pretraining.batches import IGNORED, Batches, step_seed
from claimbench.pretraining.job import Job
from claimbench.pretraining.model_folder import Checkpoints
from claimbench.support.progress import progress_bar

_CURVE_POINTS = 10
_SAVE_SECONDS, _PROGRESS_SECONDS = 120, 30
_WARM_UP = 0.1  # of the steps


def precision_on(device: str) -> str:
    """Name the precision of the products. Weights and moments stay in float32."""
    return "bfloat16" if computes_bfloat16(device) else "float16" if device.startswith("cuda") else "float32"


class _OneGpu(transformers.TrainingArguments):
    @property
    def n_gpu(self) -> int:
        """Keep to one, since more would change the batches."""
        return min(1, int(super().n_gpu))


class _Steps(transformers.TrainerCallback):
    """Seeds each step, shows the progress, and saves a checkpoint now and then."""

    def __init__(self, checkpoints: Checkpoints, progress: Any) -> None:
        self._checkpoints, self._progress, self._saved = checkpoints, progress, time.monotonic()

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        torch.manual_seed(step_seed(args.seed, state.global_step, 0))

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress.update()
        step, steps = state.global_step, state.max_steps
        control.should_evaluate = step * _CURVE_POINTS // steps > (step - 1) * _CURVE_POINTS // steps
        control.should_save = control.should_evaluate or time.monotonic() - self._saved > _SAVE_SECONDS

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **_: Any) -> None:
        self._progress.set_postfix_str(f"held-out loss {metrics['eval_loss']:.2f}", refresh=False)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._checkpoints.keep(state.global_step)
        self._saved = time.monotonic()


def _loss(outputs: Any, labels: torch.Tensor, *, smoothing: float, **_: Any) -> torch.Tensor:
    total = torch.nn.functional.cross_entropy(
        outputs.logits.flatten(0, 1),
        labels.flatten(),
        ignore_index=IGNORED,
        reduction="sum",
        label_smoothing=smoothing * torch.is_grad_enabled(),  # the held-out loss is the plain one
    )
    return total / (labels != IGNORED).sum().clamp(min=1)  # a small batch may have no mask


def fit(
    network: Any, job: Job, training: Batches, held_out: Batches, checkpoints: Checkpoints, device: str
) -> dict[int, float]:
    """Train the network in place, from the last checkpoint if there is one. Give the held-out loss by step."""
    if device.startswith("cuda"):
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    else:
        network.set_attn_implementation("eager")  # the CPU's fused attention takes a quarter of a step, in its gradient
    arguments = _OneGpu(
        checkpoints.folder,
        use_cpu=device == "cpu",
        bf16=precision_on(device) == "bfloat16",
        fp16=precision_on(device) == "float16",
        seed=job.seed,
        max_steps=job.steps,
        learning_rate=job.shape.learning_rate,
        warmup_steps=_WARM_UP,
        adam_beta2=0.98,
        weight_decay=0.01,
        per_device_train_batch_size=1,  # an item is a whole batch
        per_device_eval_batch_size=1,
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        prediction_loss_only=True,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        log_level="error",
    )
    with progress_bar("training", job.steps, "steps") as progress:
        progress.mininterval = progress.maxinterval = _PROGRESS_SECONDS
        progress.n = progress.initial = progress.last_print_n = checkpoints.step
        trainer = transformers.Trainer(
            network,
            arguments,
            data_collator=lambda items: items[0],
            train_dataset=training,
            eval_dataset=held_out,
            compute_loss_func=partial(_loss, smoothing=job.shape.label_smoothing),
            callbacks=[_Steps(checkpoints, progress)],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train(resume_from_checkpoint=checkpoints.last and str(checkpoints.last))
    trainer.accelerator.unwrap_model(network, keep_fp32_wrapper=False)  # it is scored as it will be loaded
    return {entry["step"]: round(entry["eval_loss"], 3) for entry in trainer.state.log_history if "eval_loss" in entry}
