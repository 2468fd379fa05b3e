"""The batch of each step. It depends on the seed and the step alone, so a resumed training repeats an unbroken one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DataCollatorForLanguageModeling

from claimbench.pretraining.vocabulary import MASK, PAD, TokenFile

IGNORED = -100  # as a label


@dataclass(frozen=True)
class Examples:
    """Lines of the source, each with the flag of a target. A masked model has no targets, and its flags are 0."""

    source: TokenFile
    targets: Mapping[int, TokenFile]  # by flag
    lines: np.ndarray
    flags: np.ndarray

    @classmethod
    def of(cls, source: TokenFile, targets: Mapping[int, TokenFile], chosen: np.ndarray) -> "Examples":
        masks = {flag: target.usable for flag, target in targets.items()} or {0: chosen}
        lines = [np.flatnonzero(chosen & source.usable & mask) for mask in masks.values()]
        flags = np.repeat(np.array(list(masks), np.uint16), list(map(len, lines)))
        return cls(source, targets, np.concatenate(lines), flags)

    def grouped(self, batch_tokens: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Cut the examples into batches of like length, in random order."""
        target_lengths = np.zeros(len(self.lines), np.int32)
        for flag, target in self.targets.items():
            target_lengths[self.flags == flag] = target.lengths[self.lines[self.flags == flag]]
        # The source decides, so that each kind of model reads as much of it. Only a far longer target counts.
        costs = np.maximum(self.source.lengths[self.lines], target_lengths // 2)
        order = np.lexsort((target_lengths + 4 * rng.random(len(costs), np.float32), costs))
        batches, start = [], 0
        while start < len(order):
            longest = costs[order[min(start + batch_tokens // costs[order[start]], len(order) - 1)]]
            batches.append(order[start : (start := start + max(1, batch_tokens // longest))])
        return [batches[index] for index in rng.permutation(len(batches))]


class Batches(torch.utils.data.Dataset[dict[str, torch.Tensor]]):
    """Whole batches as the items of a data set: one epoch, or as many epochs as fill `steps`."""

    def __init__(self, examples: Examples, tokenizer: Any, tokens: int, seed: int, steps: int | None = None) -> None:
        self.examples, self._tokenizer, self._tokens, self._seed = examples, tokenizer, tokens, seed
        self._epoch, self._groups = 0, self._grouped(0)
        self._steps = len(self._groups) if steps is None else steps

    def _grouped(self, epoch: int) -> list[np.ndarray]:
        return self.examples.grouped(self._tokens, np.random.default_rng([self._seed, epoch]))

    @property
    def epochs(self) -> float:
        return self._steps / len(self._groups)

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        epoch, index = divmod(step, len(self._groups))
        if epoch != self._epoch:
            self._epoch, self._groups = epoch, self._grouped(epoch)
        lines, flags = (part[self._groups[index]].tolist() for part in (self.examples.lines, self.examples.flags))
        inputs = padded([self.examples.source[line] for line in lines])
        batch = {"input_ids": inputs, "attention_mask": (inputs != PAD).long()}
        if not self.examples.targets:
            masking = DataCollatorForLanguageModeling(self._tokenizer)
            masking.generator = torch.Generator().manual_seed(step_seed(self._seed, step, 1))
            batch["input_ids"], batch["labels"] = masking.torch_mask_tokens(inputs.clone(), inputs <= MASK)
            return batch
        # The flag takes the place of the start token, so only the decoder learns of the language.
        targets = [[flag, *self.examples.targets[flag][line][1:]] for line, flag in zip(lines, flags, strict=True)]
        batch["decoder_input_ids"] = padded([target[:-1] for target in targets])
        return batch | {"labels": padded([target[1:] for target in targets], IGNORED)}


def padded(sentences: Sequence[Sequence[int]], value: int = PAD) -> torch.Tensor:
    return pad_sequence([torch.tensor(ids) for ids in sentences], batch_first=True, padding_value=value)


def step_seed(seed: int, step: int, purpose: int) -> int:
    return int(np.random.SeedSequence([seed, step, purpose]).generate_state(1)[0])
