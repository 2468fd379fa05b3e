"""Targets' vectors on disk, one file a layer, so that memory never holds more than the layer in use."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from claimbench.checksums import is_sound, seal
from claimbench.corpora.spans import Span
from claimbench.encoders.model import Model
from claimbench.files import digest, replacing, write_text


@dataclass(frozen=True)
class Targets:
    texts: Sequence[str]
    spans: Sequence[Span]

    @cached_property
    def digest(self) -> str:
        return digest([self.texts, self.spans])


@dataclass(frozen=True)
class VectorStore:
    model: Model
    layers: Sequence[int]  # all that the run wants, for one pass to serve them
    pooling: str = "mean"
    untrained_seed: int | None = None
    start_token: bool = False  # before a causal model's sentences: its first position gets a huge vector
    echo: bool = False  # feed each sentence twice, so that a causal model has seen all of it

    @property
    def _starts(self) -> bool:
        return self.start_token and self.model.source.objective == "causal"

    def _entry(self, targets: Targets) -> Path:
        key = [self.model.identity, self.pooling, self.untrained_seed, self._starts, self.echo, targets.digest]
        return self.model.runtime.cache.entry("vectors", key)

    def read(
        self,
        targets: Targets,
        layer: int,
        rows: Sequence[int],
        companions: Sequence[Targets] = (),
        *,
        echoed: bool = False,
    ) -> tuple[np.ndarray, dict[int, str]]:
        """The rows' vectors, and the reason for each target that has none.

        `companions` are wanted later and may share sentences with these targets, so they join the same pass.
        `echoed` reads the words in the sentences' second copy.
        """
        if echoed and not self.echo:
            raise ValueError("only a store with echo=True has the echoed reading")
        count = len(targets.texts)
        first = count if echoed else 0  # a file holds the plain rows, then the echoed ones
        entry = self._entry(targets)
        together = {self._entry(each): each for each in (targets, *companions)}
        with self.model.runtime.cache.holding(*together):
            if not _is_whole(entry, [layer]):
                layers = sorted({layer, *self.layers})
                self._write({path: each for path, each in together.items() if not _is_whole(path, layers)}, layers)
            problems = json.loads((entry / "problems.json").read_bytes())
            vectors = np.load(entry / f"{layer}.npy", mmap_mode="r")[first : first + count][list(rows)]
        own = {int(row) - first: reason for row, reason in problems.items() if 0 <= int(row) - first < count}
        return np.asarray(vectors), own

    def _write(self, entries: dict[Path, Targets], layers: Sequence[int]) -> None:
        from claimbench.encoders.forward import target_vectors
        from claimbench.encoders.readings import echoed_too, plain

        loaded = self.model.encoder(self.untrained_seed)
        width, readings = loaded.behaviour.width, 2 if self.echo else 1
        texts = [text for targets in entries.values() for text in targets.texts]
        spans = [span for targets in entries.values() for span in targets.spans]
        counts = {entry: len(targets.texts) for entry, targets in entries.items()}
        places = [
            (entry, reading * count + row)
            for reading in range(readings)
            for entry, count in counts.items()
            for row in range(count)
        ]
        aligned = (echoed_too if self.echo else plain)(loaded, texts, spans, self.model.source.prefix, self._starts)
        with ExitStack() as stack:
            files = {
                entry: [_new_array(stack, entry / f"{layer}.npy", (readings * count, width)) for layer in layers]
                for entry, count in counts.items()
            }
            for indexes, batch in target_vectors(loaded, aligned, layers, self.pooling):
                for index, vectors in zip(indexes, batch, strict=True):
                    entry, row = places[index]
                    for (file, start), vector in zip(files[entry], vectors, strict=True):
                        file.seek(start + row * vector.nbytes)
                        file.write(vector.tobytes())
        for entry in entries:
            problems = {places[index][1]: why for index, why in aligned.problems.items() if places[index][0] == entry}
            write_text(entry / "problems.json", json.dumps(problems))
            for name in ("problems.json", *(f"{layer}.npy" for layer in layers)):
                seal(entry / name)


def _new_array(stack: ExitStack, path: Path, shape: tuple[int, int]) -> tuple[BinaryIO, int]:
    """Plain writes, not a memory map: on a full disk a map kills the process, where a write raises."""
    file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    start = file.tell()
    file.truncate(start + 4 * shape[0] * shape[1])
    return file, start


def _is_whole(entry: Path, layers: Sequence[int]) -> bool:
    return all(is_sound(entry / name) for name in ("problems.json", *(f"{layer}.npy" for layer in layers)))
