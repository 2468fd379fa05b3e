"""Word vectors, computed once for all layers and kept on disk, so that memory holds only the layer in use."""

import json
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from claimbench.corpora.languages import UNKNOWN
from claimbench.corpora.spans import Span
from claimbench.files import digest, replacing, write_text
from claimbench.models.model import Model
from claimbench.models.site import Site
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


@dataclass(frozen=True)
class Targets:
    """Words in sentences: for each of the `texts`, one of the `spans`.

    A span is a (start, end) in characters, or None for the whole text.
    """

    texts: Sequence[str]
    spans: Sequence[Span | None]

    @cached_property
    def digest(self) -> str:
        return digest([self.texts, self.spans])


@dataclass(frozen=True)
class VectorStore:
    """Gives a model's word vectors through its cache. A setting that is None is the model's own.

    Args:
        model: The `Model`.
        layers: All that will be wanted, so that one pass serves them.
        pooling: As in `Model`.
        start_token: As in `Model`.
        echo: Whether the store has the echo reading beside the plain one.
        language: Of the sentences, for a model whose tokenizer flags it.
    """

    model: Model
    layers: Sequence[int]
    pooling: str | None = None
    _: KW_ONLY
    start_token: bool | None = None
    echo: bool | None = None
    language: str | None = None

    def read(
        self,
        targets: Targets,
        layer: int,
        rows: Sequence[int],
        companions: Sequence[Targets] = (),
        *,
        echoed: bool | None = None,
    ) -> tuple[np.ndarray, dict[int, str]]:
        """Give the vectors at `layer` of the `targets` in `rows`, (rows, width), and by row why any has none.

        `companions` are wanted later and may share sentences with these targets, so they join the same pass.
        `echoed` reads the words in the sentences' second copy, which by default a model with `echo` does.
        """
        if echoed and not self._settings["echo"]:
            raise ValueError("only a store with echo=True has the echoed reading")
        echoed = self.model.echo and self._settings["echo"] if echoed is None else echoed
        count, cache = len(targets.texts), self.model.cache
        files = CachedVectors(cache) if isinstance(cache, Cache) else cache.kept("vectors", None, TemporaryVectors)
        key, together = self._key(targets), {self._key(each): each for each in (targets, *companions)}
        with files.holding(list(together)):
            if not files.has(key, [layer]):
                layers = sorted({layer, *self.layers})
                missing = {name: each for name, each in together.items() if not files.has(name, layers)}
                self._write(missing, layers, files)
            array, problems = files.read(key, layer)
            first = count if echoed else 0  # an array holds the plain rows, then the echoed ones
            vectors = np.asarray(array[first : first + count][list(rows)])
        return vectors, {row - first: reason for row, reason in problems.items() if 0 <= row - first < count}

    @property
    def _settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("pooling", "start_token", "echo", "language")}
        if self.language == UNKNOWN and (self.model.language or self.model.source.only_language):
            own["language"] = None
        return {name: getattr(self.model, name) if value is None else value for name, value in own.items()}

    def _key(self, targets: Targets) -> str:
        return digest([self.model.identity, self._settings, self.model.source.only_language, targets.digest])

    def _write(self, sets: dict[str, Targets], layers: Sequence[int], files: CachedVectors | TemporaryVectors) -> None:
        from claimbench.models.inference.vectors import rows_of, span_vectors

        texts = [text for targets in sets.values() for text in targets.texts]
        spans = [span for targets in sets.values() for span in targets.spans]
        settings, counts = self._settings, {key: len(targets.texts) for key, targets in sets.items()}
        pooling, readings = settings.pop("pooling"), [False, True] if settings.pop("echo") else [False]
        places = [(key, echo * size + row) for echo in readings for key, size in counts.items() for row in range(size)]
        with self.model.reading(**settings) as (network, reader), ExitStack() as stack:
            by_reading, regions = [reader.texts(texts, spans, echo) for echo in readings], {}
            for key, count in counts.items():
                tokens = zip(places, chain(*by_reading), strict=True)
                problems = {row: each.problem for (of, row), each in tokens if of == key and each.problem}
                shape = len(readings) * count, network.layers.width
                regions[key] = stack.enter_context(files.writing(key, layers, shape, problems))
            rows, sites = rows_of(network, *by_reading), list(map(Site, layers))
            for indexes, batch in span_vectors(network, rows, sites, pooling):
                for index, vectors in zip(indexes, batch, strict=True):
                    key, row = places[index]
                    for (file, start), vector in zip(regions[key], vectors, strict=True):
                        file.seek(start + row * vector.nbytes)
                        file.write(vector.tobytes())
