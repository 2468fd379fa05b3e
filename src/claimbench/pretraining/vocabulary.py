"""Byte-pair tokenizers, and a file's tokens. The source is split in the same way, whichever targets a model has."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from claimbench.pretraining.aligned_text import AlignedText, TextFile
from claimbench.pretraining.job import MAX_TOKENS, flag
from claimbench.support.progress import progress_bar

SPECIAL = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "mask_token": "<mask>"}
PAD, START, END, MASK = range(len(SPECIAL))
_MOST_SENTENCES = 400_000  # of a file, to learn merges from
_AT_ONCE = 2_000  # sentences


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


@dataclass(frozen=True)
class TokenFile:
    tokens: np.ndarray
    starts: np.ndarray  # of each line, and then the end of the last

    @classmethod
    def write(cls, text: TextFile, count: int, tokenizer: Tokenizer, folder: Path) -> "TokenFile":
        """Tokenize the first `count` lines into a file without a name, which goes when the process does."""
        sentences, starts, done = text.sentences(count), np.zeros(count + 1, np.int64), 1
        with (
            tempfile.TemporaryFile(dir=folder) as file,
            progress_bar(f"tokenizing {text.path.name}", count, "sentences") as progress,
        ):
            while batch := list(islice(sentences, _AT_ONCE)):
                ids = [each.ids for each in tokenizer.encode_batch_fast(batch)]
                file.write(np.fromiter(chain(*ids), np.uint16).tobytes())
                starts[done : (done := done + len(ids))] = list(map(len, ids))
                progress.update(len(ids))
            file.flush()
            return cls(np.memmap(file, np.uint16, "r"), starts.cumsum())

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts).astype(np.int32)

    @property
    def usable(self) -> np.ndarray:
        """A mask of the lines that fit the model, and have more than a start and an end."""
        lengths = self.lengths
        return (lengths > 2) & (lengths <= MAX_TOKENS)

    def __getitem__(self, line: int) -> list[int]:
        return list(self.tokens[self.starts[line] : self.starts[line + 1]].tolist())
