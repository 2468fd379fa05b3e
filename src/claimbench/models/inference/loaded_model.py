"""A network in memory with its tokenizer, and the pass that gives its word vectors."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from claimbench.corpora.spans import Span
from claimbench.encoders.alignment import Aligned, align
from claimbench.encoders.pooling import pool
from claimbench.errors import InputError, NotApplicable
from claimbench.models.devices import is_out_of_memory
from claimbench.models.finding.architecture import text_config, text_stack
from claimbench.models.inference import language_flags, linear_layers
from claimbench.models.inference.behaviour import Behaviour, examine, input_device
from claimbench.models.inference.layer_hooks import LayerHook, find_hooks
from claimbench.support.progress import progress_bar

CPU_TOKENS, GPU_TOKENS = 1024, 32768  # in one batch
_MOST_STATE = 2**30  # numbers
_POSITION_KEYS = ("max_position_embeddings", "max_encoder_position_embeddings", "max_seq_len")


@dataclass(eq=False)
class LoadedModel:
    """What `Model` runs. It leaves the network's mode to its caller, and keeps what its trial passes found."""

    name: str
    tokenizer: Any
    network: Any  # a transformers model
    no_head: NotApplicable | None = None  # why it cannot predict words
    is_from_files: bool = False  # claimbench made the network; one of the caller's computes exactly as it is
    tree_is_exact: bool | None = field(default=None, init=False)  # what a trial of shared prefixes found

    @cached_property
    def stack(self) -> Any:
        """The module that reads the sentence."""
        return text_stack(self.network)

    @property
    def device(self) -> torch.device:
        return input_device(self.stack)

    @property
    def limit(self) -> int:
        """The most tokens that a sentence may have."""
        stated = (getattr(text_config(self.stack.config), key, None) or 0 for key in _POSITION_KEYS)
        positions = next((count for count in stated if count > 0), sys.maxsize)  # XLNet says -1 for no limit
        embeddings = getattr(self.stack, "embeddings", None)
        # RoBERTa and its kin count positions from just past the padding index.
        skipped = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        return int(min(self.tokenizer.model_max_length, positions - (0 if skipped is None else skipped + 1)))

    @property
    def vocabulary_size(self) -> int:
        """How many tokens have an embedding. Those that were added to the tokenizer alone lie past them."""
        config = text_config(self.stack.config)
        return int(getattr(config, "src_vocab_size", None) or config.vocab_size)

    @property
    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that the tokenizer puts before every text, and those after it."""
        whole, plain = (self.tokenizer("a", add_special_tokens=framed)["input_ids"] for framed in (True, False))
        start = next(at for at in range(len(whole) + 1) if whole[at : at + len(plain)] == plain)
        return whole[:start], whole[start + len(plain) :]

    @property
    def start_ids(self) -> list[int]:
        """What opens a causal model's text: what its tokenizer adds, else its special start or end token, if any.

        A config's ids are often left over from another vocabulary, and may be an ordinary word in this one.
        """
        tokenizer, config = self.tokenizer, text_config(self.stack.config)
        special = {id_ for id_, token in tokenizer.added_tokens_decoder.items() if token.special}
        special.update(tokenizer.all_special_ids)
        named = (getattr(owner, f"{role}_token_id", None) for owner in (tokenizer, config) for role in ("bos", "eos"))
        ids = (id_ for each in named if each is not None for id_ in (each if isinstance(each, list) else [each]))
        return self.frame[0] or [id_ for id_ in ids if id_ in special and id_ < self.vocabulary_size][:1]

    @cached_property
    def behaviour(self) -> Behaviour:
        return examine(self.name, self.network, min(self.vocabulary_size, len(self.tokenizer)))

    @cached_property
    def layer_hooks(self) -> list[LayerHook | None]:
        return find_hooks(self.behaviour.states)

    def fast_products(self, mask: torch.Tensor | None = None) -> AbstractContextManager[object]:
        """Give the context for a forward pass. With its attention `mask`, the states of padding are not computed."""
        if not self.is_from_files or self.device.type != "cpu":
            return nullcontext()
        return linear_layers.redirected(self.behaviour.width, mask if self.behaviour.ignores_padding else None)

    def align(
        self,
        texts: Sequence[str],
        spans: Sequence[Span],
        prefix: str = "",
        start_token: bool = False,
        language: str | None = None,
    ) -> Aligned:
        """Tokenize the texts, and find each span's tokens. `language` is theirs, for a model that must be told."""
        start_ids = self.start_ids if start_token and not self.frame[0] else []
        aligned = align(self.tokenizer, texts, spans, self.limit, prefix, start_ids, self.vocabulary_size)
        if flags := language_flags.swap_for(self.name, self.tokenizer, language):
            aligned.sentences[:] = [[flags.get(id_, id_) for id_ in ids] for ids in aligned.sentences]
        return aligned

    def padded(self, sentences: Sequence[list[int]]) -> dict[str, torch.Tensor]:
        """Pad on the right, whatever the tokenizer was saved with: left padding would shift GPT-2's positions."""
        width, pad = max(map(len, sentences)), self.tokenizer.pad_token_id or 0
        pad = pad if pad < self.vocabulary_size else 0  # it is masked, so any token with an embedding will do
        ids = [own + [pad] * (width - len(own)) for own in sentences]
        mask = [[1] * len(own) + [0] * (width - len(own)) for own in sentences]
        device = self.device
        return {"input_ids": torch.tensor(ids, device=device), "attention_mask": torch.tensor(mask, device=device)}

    def word_vectors(
        self, aligned: Aligned, layers: Sequence[int], pooling: str
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Run each sentence once. Give batches of the targets' indexes with their vectors, (targets, layers, width)."""
        waiting = sorted(range(len(aligned.sentences)), key=lambda row: -len(aligned.sentences[row]))
        lengths, behaviour, start = [len(aligned.sentences[row]) for row in waiting], self.behaviour, 0
        tokens = CPU_TOKENS if self.device.type == "cpu" else GPU_TOKENS
        tokens = min(tokens, _MOST_STATE // (behaviour.width * (behaviour.depth + 1)))  # a pass keeps every layer
        with progress_bar(f"embedding with {self.name}", len(waiting), "sentences") as progress:
            while start < len(waiting):
                size = _batch_size(lengths[start : start + tokens], tokens, behaviour.ignores_padding)
                rows = waiting[start : start + size]
                try:
                    vectors = self._pooled(aligned, rows, layers, pooling)
                except RuntimeError as error:
                    if size == 1 or not is_out_of_memory(error):
                        raise
                    tokens = max(1, size * lengths[start] // 2)
                    continue
                yield [index for row in rows for index, _ in aligned.targets[row]], vectors
                progress.update(size)
                start += size

    @torch.no_grad()
    def _pooled(self, aligned: Aligned, rows: list[int], layers: Sequence[int], pooling: str) -> np.ndarray:
        inputs = self.padded([aligned.sentences[row] for row in rows])
        with self.fast_products():
            states = self.behaviour.states(inputs, max(layers))
        if any(state.shape[:2] != inputs["input_ids"].shape for state in states):
            raise InputError(f"model {self.name} does not keep one vector for each token in every layer")
        words = [(line, own) for line, row in enumerate(rows) for _, own in aligned.targets[row]]
        vectors, precision = pool([states[layer] for layer in layers], words, pooling), self.stack.dtype
        # T5 clamps what overflows to just under the largest float16, which is as wrong as infinity.
        ceiling = min(torch.finfo(precision).max, torch.finfo(torch.float32).max) * 0.98
        if not vectors.abs().max() < ceiling or (
            precision == torch.float16 and not all(state.abs().max() < ceiling for state in states)
        ):
            name = str(precision).removeprefix("torch.")
            advice = "check its weights" if name == "float32" else "use --dtype=float32"
            raise InputError(f"the activations of {self.name} overflow or are not numbers in {name}: {advice}")
        return vectors.numpy()


def _batch_size(lengths: Sequence[int], tokens: int, may_pad: bool) -> int:
    """Count the sentences to take, longest first. Lengths mix only to fill a batch that would be too small."""
    size = 1
    while size < len(lengths) and (size + 1) * lengths[0] <= tokens:
        if lengths[size] != lengths[size - 1] and (not may_pad or size * lengths[0] >= tokens // 4):
            break
        size += 1
    return size
