"""Training to predict words: seeded, and resumed from the last finished epoch."""

import errno
import json
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from claimbench.files import replacing
from claimbench.models.inference import gaps
from claimbench.models.inference.network import Network
from claimbench.models.text.tokens import Tokens
from claimbench.support.cache import is_sound, seal
from claimbench.support.products import exact_float32
from claimbench.support.progress import progress_bar

_BUCKET = 8  # batches sorted by length together: little padding, and still a new mix in each epoch
Example = tuple[Tokens, tuple[int, ...]]  # a gap, and the ids of its word


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
    mixed_precision: bool = False  # products in bfloat16; weights, gradients and moments stay in float32


def batches(examples: Sequence[Example], size: int, rng: np.random.Generator) -> list[list[Example]]:
    shuffled, found = [examples[index] for index in rng.permutation(len(examples))], []
    for start in range(0, len(shuffled), size * _BUCKET):
        bucket = sorted(shuffled[start : start + size * _BUCKET], key=lambda example: len(example[0].fed))
        found += [bucket[first : first + size] for first in range(0, len(bucket), size)]
    return [found[index] for index in rng.permutation(len(found))]


@exact_float32()
def train(
    loaded: Network, training: Sequence[Example], evaluation: Sequence[Example], schedule: Schedule, path: Path | None
) -> list[float]:
    """Train the weights that are not frozen, in place, and give the evaluation loss after each epoch.

    `path` is for the checkpoint. As in transformers' Trainer, AdamW has no decay, a linear fall, and clipping at 1.
    """
    weights = {name: weight for name, weight in loaded.module.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(weights.values(), schedule.learning_rate, weight_decay=0.0, fused=True)
    for weight in weights.values():
        weight.grad = torch.zeros_like(weight)
    table = loaded.module.get_input_embeddings()
    if all(weight.requires_grad for weight in loaded.module.parameters()) and table.weight.is_leaf:
        table.sparse = table.weight.is_cpu  # a batch touches few rows, and only those are added to the gradient
    _ = loaded.trials  # their passes must not see dropout
    losses = _restore(path, weights, optimizer) if path else []
    steps = math.ceil(len(training) / schedule.batch_size)
    left = (schedule.epochs - len(losses)) * len(training)
    with progress_bar(f"training {loaded.name}", left, "sentences") as progress:
        for epoch in range(len(losses), schedule.epochs):
            # Each epoch has its own seed, so that a resumed run draws what an unbroken one would.
            rng = np.random.default_rng([schedule.seed, epoch])
            ordered = batches(training, schedule.batch_size, rng)
            torch.manual_seed(int(rng.integers(2**31)))
            loaded.module.train()
            for step, rows in enumerate(ordered, start=epoch * steps):
                optimizer.param_groups[0]["lr"] = schedule.learning_rate * (1 - step / (schedule.epochs * steps))
                with torch.autocast(loaded.device.type, torch.bfloat16) if schedule.mixed_precision else nullcontext():
                    loss = gaps.loss(loaded, rows)
                loss.backward()
                _clip(optimizer, list(weights.values()))
                optimizer.step()
                optimizer.zero_grad(set_to_none=False)
                progress.update(len(rows))
            loaded.module.eval()
            with torch.no_grad():
                total = sum(float(gaps.loss(loaded, rows)) * len(rows) for rows in batches(evaluation, 32, rng))
            losses.append(total / max(len(evaluation), 1))
            if path:
                _save(path, weights, optimizer if epoch + 1 < schedule.epochs else None, losses)
    optimizer.zero_grad()
    return losses


def _clip(optimizer: torch.optim.Optimizer, weights: list[torch.nn.Parameter]) -> None:
    """Clip the gradient to a length of 1. On the CPU, the fused step divides by it in its own pass.

    That divisor is not public, and MPS has ignored it. A GPU has no need of the shortcut.
    """
    if all(weight.is_cpu for weight in weights):
        flat = [weight.grad.flatten() for weight in weights if weight.grad is not None]
        length = torch.stack([each.float() @ each.float() for each in flat]).sum().sqrt()
        optimizer.grad_scale = length.clamp_min(1.0)  # type: ignore[attr-defined]
    else:
        torch.nn.utils.clip_grad_norm_(weights, 1.0)


def _save(
    path: Path, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer | None, losses: list[float]
) -> None:
    tensors = {name: weight.detach().contiguous() for name, weight in weights.items()}
    for index, state in (optimizer.state_dict()["state"] if optimizer else {}).items():
        tensors |= {f"optimizer/{index}/{key}": value.contiguous() for key, value in state.items()}
    with replacing(path) as scratch:
        try:
            save_file(tensors, scratch, metadata={"losses": json.dumps(losses)})
        except SafetensorError as error:  # its form of an OSError
            raise OSError(errno.ENOSPC, str(error)) from error
    seal(path.parent, path.name)


@torch.no_grad()
def _restore(path: Path, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer) -> list[float]:
    """Load a checkpoint, and give its losses. With a missing or damaged file, training starts over."""
    if not is_sound(path.parent, path.name):
        return []
    with safe_open(path, framework="pt") as stored:
        state: dict[int, dict[str, torch.Tensor]] = {}
        for name in stored.offset_keys():
            if name in weights:
                weights[name].copy_(stored.get_tensor(name))
            else:
                _, index, key = name.split("/")
                state.setdefault(int(index), {})[key] = stored.get_tensor(name).clone()
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return list(json.loads(stored.metadata()["losses"]))
