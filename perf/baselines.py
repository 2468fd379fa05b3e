"""The plain ways to do the same work."""

import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.linalg
import torch
import transformers
from sklearn.linear_model import LogisticRegression

from claimbench import Model
from claimbench.corpora.spans import Span
from claimbench.models.inference.network import Network
from claimbench.models.training.loop import Example, Schedule, batches


def inlp_loop(vectors: np.ndarray, trains: np.ndarray, rebuild_projector: bool, tolerance: float = 1e-4) -> np.ndarray:
    """scikit-learn for every fit, at raw scale. The lean loop subtracts a direction; the plain one takes an SVD."""
    width, labels, accuracy = vectors.shape[2], np.tile([0, 1], len(vectors)), np.zeros((len(trains), 3))
    for split, train in enumerate(trains.repeat(2, axis=1)):
        rows = original = vectors.reshape(-1, width)
        removed = np.zeros((width, width))
        for step in range(3):
            probe = LogisticRegression(C=1e-4, tol=tolerance, max_iter=1000).fit(rows[train], labels[train])
            accuracy[split, step] = probe.score(rows[~train], labels[~train])
            direction = probe.coef_[0] / np.linalg.norm(probe.coef_)
            if step < 2 and rebuild_projector:
                removed += np.outer(direction, direction)
                basis = scipy.linalg.orth(removed, rcond=1e-6)
                rows = original @ (np.eye(width) - basis @ basis.T)
            elif step < 2:
                rows = rows - np.outer(rows @ direction, direction)
    return accuracy


@torch.inference_mode()
def one_at_a_time(loaded: Model, texts: Sequence[str], spans: Sequence[Span]) -> np.ndarray:
    vectors = []
    for text, (start, end) in zip(texts, spans, strict=True):
        inputs = loaded.tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        offsets = inputs.pop("offset_mapping")[0]
        states = torch.cat(loaded.network(**inputs, output_hidden_states=True).hidden_states)
        vectors.append(states[:, (offsets[:, 0] < end) & (offsets[:, 1] > start)].mean(1).numpy())
    return np.stack(vectors)


def stock_trainer(loaded: Network, examples: Sequence[Example], schedule: Schedule) -> Any:
    """A Trainer that gets the very batches of our first epoch."""
    ordered = batches(examples, schedule.batch_size, np.random.default_rng([schedule.seed, 0]))

    def collate(chosen: list[list[Example]]) -> dict[str, torch.Tensor]:
        [rows] = chosen
        inputs = loaded.padded([prompt.fed for prompt, _ in rows])
        labels = torch.full_like(inputs["input_ids"], -100)
        for line, (prompt, word) in enumerate(rows):
            labels[line, prompt.gap] = word[0]
        return inputs | {"labels": labels}

    arguments = transformers.TrainingArguments(
        tempfile.gettempdir(),
        num_train_epochs=1,
        per_device_train_batch_size=1,
        learning_rate=schedule.learning_rate,
        save_strategy="no",
        remove_unused_columns=False,
        disable_tqdm=True,
        use_cpu=True,
    )
    trainer = transformers.Trainer(loaded.module, arguments, data_collator=collate, train_dataset=ordered)
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer
