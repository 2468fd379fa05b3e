"""Word vectors, computed once for all layers and kept on disk, so that memory holds only the layer in use."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from claimbench.corpora.languages import UNKNOWN
from claimbench.corpora.spans import Span
from claimbench.encoders.input_format import Aligner, plain_and_echoed
from claimbench.encoders.vector_files import CachedVectors, TemporaryVectors
from claimbench.files import digest
from claimbench.support.cache import Cache

if TYPE_CHECKING:
    from claimbench.models.model import Model


@dataclass(frozen=True)
class Targets:
    """Words in sentences: for each text, the (start, end) of one word in characters."""

    texts: Sequence[str]
    spans: Sequence[Span]

    @cached_property
    def digest(self) -> str:
        return digest([self.texts, self.spans])


class Tokens(NamedTuple):
    """Digests of the ids that a model gets for a target."""

    sentence: str
    through_word: str  # up to and with the target's own


@dataclass(frozen=True)
class VectorStore:
    """Gives a model's word vectors through its cache."""

    model: "Model"
    layers: Sequence[int]  # all that the run wants, for one pass to serve them
    pooling: str = "mean"
    untrained_seed: int | None = None  # with a seed, the vectors are those of an untrained model of the same shape
    start_token: bool = True  # before a causal model's sentences: its first position gets a huge vector
    echo: bool = False  # feed each sentence twice, so that a causal model has seen all of it
    language: str | None = None  # of the sentences, for a model whose tokenizer flags it

    def read(
        self,
        targets: Targets,
        layer: int,
        rows: Sequence[int],
        companions: Sequence[Targets] = (),
        *,
        echoed: bool = False,
    ) -> tuple[np.ndarray, dict[int, str]]:
        """Give the vectors of the targets in `rows`, (rows, width), and the reason for each target that has none.

        `companions` are wanted later and may share sentences with these targets, so they join the same pass.
        `echoed` reads the words in the sentences' second copy.
        """
        if echoed and not self.echo:
            raise ValueError("only a store with echo=True has the echoed reading")
        count, files = len(targets.texts), self._files()
        first = count if echoed else 0  # an array holds the plain rows, then the echoed ones
        key, together = self._key(targets), {self._key(each): each for each in (targets, *companions)}
        with files.holding(list(together)):
            if not files.has(key, [layer]):
                layers = sorted({layer, *self.layers})
                self._write({name: each for name, each in together.items() if not files.has(name, layers)}, layers)
            array, problems = files.read(key, layer)
            vectors = np.asarray(array[first : first + count][list(rows)])
        return vectors, {row - first: reason for row, reason in problems.items() if 0 <= row - first < count}

    def tokens(self, targets: Targets) -> list[Tokens | None]:
        """Tell which targets read alike to the model. One that has no vector gives None."""

        def compute() -> list[Tokens | None]:
            found: list[Tokens | None] = [None] * len(targets.texts)
            with self.model.running() as loaded:
                aligned = self._aligner(loaded)(targets.texts, targets.spans)
            for ids, own in zip(aligned.sentences, aligned.targets, strict=True):
                for index, positions in own:
                    found[index] = Tokens(digest(ids)[:16], digest([ids[: positions[-1] + 1], positions])[:16])
            return found

        stored = self.model.cache.json("fits", ["tokens", self._key(targets)], compute)
        return [each and Tokens(*each) for each in stored]

    def _aligner(self, loaded: Any) -> Aligner:
        return partial(loaded.align, prefix=self.model.source.prefix, start_token=self._starts, language=self._language)

    @property
    def _language(self) -> str | None:
        is_stated = self.language not in (None, UNKNOWN)
        return self.language if is_stated else self.model.source.only_language or self.language

    @property
    def _starts(self) -> bool:
        return self.start_token and self.model.source.objective == "causal"

    def _files(self) -> CachedVectors | TemporaryVectors:
        cache = self.model.cache
        return CachedVectors(cache) if isinstance(cache, Cache) else cache.kept("vectors", None, TemporaryVectors)

    def _key(self, targets: Targets) -> str:
        input_format = [self._starts, self.echo, self._language]
        return digest([self.model.identity, self.pooling, self.untrained_seed, input_format, targets.digest])

    def _write(self, sets: dict[str, Targets], layers: Sequence[int]) -> None:
        texts = [text for targets in sets.values() for text in targets.texts]
        spans = [span for targets in sets.values() for span in targets.spans]
        copies, counts = 2 if self.echo else 1, {key: len(targets.texts) for key, targets in sets.items()}
        rows = [
            (key, at * count + row) for at in range(copies) for key, count in counts.items() for row in range(count)
        ]
        with self.model.running(self.untrained_seed) as loaded, ExitStack() as stack:
            align, regions = self._aligner(loaded), {}
            looks_ahead, width = loaded.behaviour.looks_ahead, loaded.behaviour.width
            aligned = plain_and_echoed(align, texts, spans, looks_ahead) if self.echo else align(texts, spans)
            for key, count in counts.items():
                problems = {rows[index][1]: why for index, why in aligned.problems.items() if rows[index][0] == key}
                writing = self._files().writing(key, layers, (copies * count, width), problems)
                regions[key] = stack.enter_context(writing)
            for indexes, batch in loaded.word_vectors(aligned, layers, self.pooling):
                for index, vectors in zip(indexes, batch, strict=True):
                    key, row = rows[index]
                    for (file, start), vector in zip(regions[key], vectors, strict=True):
                        file.seek(start + row * vector.nbytes)
                        file.write(vector.tobytes())
