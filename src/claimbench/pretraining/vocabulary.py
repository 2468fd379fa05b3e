"""Byte-pair tokenizers. The source is split in the same way, whichever targets a model has."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from claimbench.pretraining.aligned_text import AlignedText, TextFile
from claimbench.pretraining.job import MAX_TOKENS, flag

SPECIAL = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "mask_token": "<mask>"}
PAD, START, END, MASK = range(len(SPECIAL))
_MOST_SENTENCES = 400_000  # of a file, to learn merges from


@dataclass(frozen=True)
class Vocabulary:
    """One list of tokens with two sets of merges. So the source's tokenizer can also decode a translation."""

    source: Tokenizer
    target: Tokenizer
    flags: dict[str, int]  # by language
    target_size: int  # the targets' tokens come first, and the decoder has only those

    @classmethod
    def learn(cls, text: AlignedText, size: int) -> "Vocabulary":
        def sample(file: TextFile) -> Iterator[str]:
            stride = -(-text.length // _MOST_SENTENCES)
            return file.at(text.training & (np.arange(text.length) % stride == 0))

        source = _byte_pairs(sample(text.source), size)
        target = _byte_pairs(chain(*map(sample, text.targets.values())), size)
        written = [*SPECIAL.values(), *map(flag, text.targets), *target["vocab"]]
        ids = {token: number for number, token in enumerate(dict.fromkeys([*written, *source["vocab"]]))}
        both = (_tokenizer(models.BPE(ids, list(map(tuple, each["merges"])))) for each in (source, target))
        return cls(next(both), next(both), {language: ids[flag(language)] for language in text.targets}, len(written))

    def for_transformers(self) -> Any:
        return transformers.PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer.from_str(self.source.to_str()),
            extra_special_tokens=list(map(flag, self.flags)),
            model_max_length=MAX_TOKENS,
            model_input_names=["input_ids", "attention_mask"],
            clean_up_tokenization_spaces=False,
            **SPECIAL,
        )


def _tokenizer(model: models.Model) -> Tokenizer:
    """Build a tokenizer that knows no special token, so that a sentence which quotes one stays text."""
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", left=1)])
    start, end = SPECIAL["bos_token"], SPECIAL["eos_token"]
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{start} $A {end}", special_tokens=[(start, START), (end, END)]
    )
    return tokenizer


def _byte_pairs(sentences: Iterable[str], size: int) -> dict[str, Any]:
    """Learn merges, and give them with the `vocab` in the order of its ids."""
    tokenizer, alphabet = _tokenizer(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=2, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(sentences, trainer)
    return dict(json.loads(tokenizer.to_str())["model"])
