"""A text file's tokens in a memory-mapped file."""

import tempfile
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from claimbench.pretraining.aligned_text import TextFile
from claimbench.pretraining.job import MAX_TOKENS
from claimbench.support.progress import progress_bar

_AT_ONCE = 2_000  # sentences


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
