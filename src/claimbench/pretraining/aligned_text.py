"""Text files with one sentence in each line, in which equal lines are translations of each other."""

import hashlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from claimbench.corpora.text_files import stream_lines, tidy
from claimbench.errors import InputError
from claimbench.pretraining.job import Job

FEWEST_SENTENCES, MOST_HELD_OUT = 20, 500


@dataclass(frozen=True)
class TextFile:
    """A file that has been read through once. It holds a number for each line, and no text."""

    path: Path
    encoding: str
    hashes: np.ndarray  # of each line, and 0 for an empty one
    stray_return: int | None  # the first line with a carriage return inside it

    @classmethod
    def scan(cls, path: Path, encoding: str) -> "TextFile":
        hashes, stray_return = array("Q"), None
        for line in stream_lines(path, encoding):
            text = tidy(line).encode()
            hashes.append(int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) if text else 0)
            if not stray_return and "\r" in line.strip():
                stray_return = len(hashes)
        if not any(hashes):
            raise InputError(f"{path} is empty")
        return cls(path, encoding, np.frombuffer(hashes, np.uint64), stray_return)

    @property
    def filled_length(self) -> int:
        """The number of lines, without empty ones at the end."""
        return len(np.trim_zeros(self.hashes, "b"))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.hashes[: self.filled_length].astype("<u8").tobytes()).hexdigest()

    def sentences(self, count: int) -> Iterator[str]:
        return map(tidy, islice(stream_lines(self.path, self.encoding), count))

    def at(self, chosen: np.ndarray) -> Iterator[str]:
        """Give the sentences for which the mask is true."""
        return (text for text, wanted in zip(self.sentences(len(chosen)), chosen, strict=True) if wanted)

    @property
    def hint(self) -> str:
        where = f"line {self.stray_return:,} of {self.path}" if self.stray_return else None
        return f". In {where}, a carriage return stands without a line feed, and ends no line" if where else ""


@dataclass(frozen=True)
class AlignedText:
    source: TextFile
    targets: dict[str, TextFile]
    training: np.ndarray  # a mask over the lines
    held_out: np.ndarray  # the same

    @classmethod
    def read(cls, job: Job) -> "AlignedText":
        """Check the files, and hold sentences out. The source alone decides which, so models can be compared."""
        source = TextFile.scan(job.source, job.encoding)
        targets = {language: TextFile.scan(path, job.encoding) for language, path in job.targets.items()}
        for target in targets.values():
            _check_lengths(source, target)
        hashes = source.hashes[: source.filled_length]
        distinct, first = (part[int(not hashes.all()) :] for part in np.unique(hashes, return_index=True))
        if len(distinct) < FEWEST_SENTENCES:
            raise InputError(
                f"{source.path} has {len(distinct)} different sentences; {FEWEST_SENTENCES} are needed{source.hint}"
            )
        # A sentence that is held out is kept from training wherever it recurs.
        count, held_out = min(MOST_HELD_OUT, len(distinct) // 10), np.zeros(len(hashes), bool)
        held_out[first[:count]] = True
        return cls(source, targets, hashes > distinct[count - 1], held_out)

    @property
    def length(self) -> int:
        return len(self.training)


def _check_lengths(source: TextFile, target: TextFile) -> None:
    if len(source.hashes) != len(target.hashes) and source.filled_length != target.filled_length:
        raise InputError(
            f"{source.path} has {source.filled_length:,} lines and {target.path} has {target.filled_length:,}, "
            f"so they are not aligned{source.hint or target.hint}"
        )
