"""Where the store's arrays lie: in the disk cache, or in a file without a name for a model that bypasses it."""

import json
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO

import numpy as np

from claimbench.files import replacing, write_text
from claimbench.support.cache import Cache, is_sound, seal

Shape = tuple[int, int]  # rows and width
Region = tuple[IO[bytes], int]  # a file, and the offset of a float32 array's first row in it
Problems = Mapping[int, str]  # a row -> why it has no vector


def _reserve(file: IO[bytes], start: int, shape: Shape) -> Region:
    """Make room for plain writes. With a memory map, a full disk would kill the process and not raise."""
    file.truncate(start + 4 * shape[0] * shape[1])
    return file, start


class CachedVectors:
    """Keeps each set of targets as an entry of the disk cache, with one file for each layer."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def _entry(self, key: str) -> Path:
        return self._cache.entry("vectors", key)

    def holding(self, keys: Sequence[str]) -> AbstractContextManager[None]:
        return self._cache.holding(*map(self._entry, keys))

    def has(self, key: str, layers: Sequence[int]) -> bool:
        return is_sound(self._entry(key), *self._names(layers))

    def read(self, key: str, layer: int) -> tuple[np.ndarray, Problems]:
        problems = json.loads((self._entry(key) / "problems.json").read_bytes())
        return np.load(self._entry(key) / f"{layer}.npy", mmap_mode="r"), {int(row): problems[row] for row in problems}

    @contextmanager
    def writing(self, key: str, layers: Sequence[int], shape: Shape, problems: Problems) -> Iterator[list[Region]]:
        """Give a region for each layer. They count only if the block succeeds."""
        entry, regions = self._entry(key), []
        with ExitStack() as stack:
            for layer in layers:
                file = stack.enter_context(stack.enter_context(replacing(entry / f"{layer}.npy")).open("wb"))
                np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
                regions.append(_reserve(file, file.tell(), shape))
            yield regions
        write_text(entry / "problems.json", json.dumps(problems))
        seal(entry, *self._names(layers))

    @staticmethod
    def _names(layers: Sequence[int]) -> list[str]:
        return ["problems.json", *(f"{layer}.npy" for layer in layers)]


class TemporaryVectors:
    """Keeps all arrays in one temporary file, which the system frees however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as this object
        weakref.finalize(self, self._file.close)
        self._arrays: dict[tuple[str, int], tuple[int, Shape, Problems]] = {}

    def holding(self, keys: Sequence[str]) -> AbstractContextManager[None]:
        return nullcontext()

    def has(self, key: str, layers: Sequence[int]) -> bool:
        return all((key, layer) in self._arrays for layer in layers)

    def read(self, key: str, layer: int) -> tuple[np.ndarray, Problems]:
        start, shape, problems = self._arrays[key, layer]
        self._file.seek(start)
        return np.frombuffer(self._file.read(4 * shape[0] * shape[1]), "<f4").reshape(shape), problems

    @contextmanager
    def writing(self, key: str, layers: Sequence[int], shape: Shape, problems: Problems) -> Iterator[list[Region]]:
        regions = [_reserve(self._file, self._file.seek(0, 2), shape) for _ in layers]
        yield regions
        self._arrays |= {(key, layer): (at, shape, problems) for layer, (_, at) in zip(layers, regions, strict=True)}
