"""`claimbench.embed`: words' vectors from any model, in memory."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from pathlib import Path

import numpy as np

from claimbench.corpora.spans import Span
from claimbench.encoders import readings
from claimbench.encoders.checkpoint import Checkpoint, stamp
from claimbench.encoders.devices import DTYPES, devices
from claimbench.encoders.forward import target_vectors
from claimbench.encoders.model import POOLINGS
from claimbench.encoders.resident import resident
from claimbench.encoders.source import Source, describe
from claimbench.errors import InputError


@lru_cache(maxsize=1)
def _locate(model: str, tokenizer: str | None, _local_files: tuple[str, ...]) -> tuple[Source, Checkpoint]:
    source = describe(model, tokenizer=tokenizer, for_run=False)
    return source, source.checkpoint()


def embed(
    model: str | os.PathLike[str],
    texts: Sequence[str],
    spans: Sequence[Span],
    *,
    device: str = "auto",
    pooling: str = "mean",
    dtype: str = "float32",
    trust_remote_code: bool = False,
    tokenizer: str | os.PathLike[str] | None = None,
    start_token: bool = False,
    echo: bool = False,
) -> np.ndarray:
    """A float32 array (len(texts), layers + 1, width): the word at (start, end) characters in each text.

    `model` and `tokenizer` are NAME[@REVISION] or a folder. A target that the model cannot represent raises InputError.
    `start_token` opens a causal model's texts with one. `echo` feeds each text twice, and reads the second copy.
    """
    if isinstance(texts, str) or len(texts) != len(spans):
        raise InputError("texts and spans must be two lists of the same length")
    if pooling not in POOLINGS or dtype not in DTYPES:
        raise InputError(f"pooling must be one of {POOLINGS} and dtype one of {DTYPES}, not {pooling!r}, {dtype!r}")
    for index, (text, span) in enumerate(zip(texts, spans, strict=True)):
        is_pair = np.shape(span) == (2,) and all(isinstance(end, Integral) for end in span)
        if not (isinstance(text, str) and is_pair and 0 <= span[0] < span[1] <= len(text)):
            raise InputError(f"span {span} is not a (start, end) within text {index}, {text!r}")
    texts, spans = list(texts), list(spans)

    names = os.fspath(model), os.fspath(tokenizer) if tokenizer else None
    folders = [Path(name).expanduser().resolve() for name in names if name]
    source, checkpoint = _locate(*names, tuple(stamp(folder) for folder in folders if folder.is_dir()))
    loaded = resident(source.name, checkpoint, checkpoint.stamp(), devices(device)[0], dtype, trust_remote_code, None)
    layers = range(source.layers + 1)
    vectors = np.empty((len(texts), len(layers), loaded.behaviour.width), np.float32)
    if not texts:
        return vectors
    reading = readings.echoed if echo else readings.plain
    aligned = reading(loaded, texts, spans, "", start_token and source.objective == "causal")
    if aligned.problems:
        reasons = "; ".join(f"{reason} ({count})" for reason, count in Counter(aligned.problems.values()).items())
        first = min(aligned.problems)
        raise InputError(
            f"{source.name} cannot represent {len(aligned.problems)} of {len(texts)} targets: {reasons}. "
            f"The first is {texts[first][slice(*spans[first])]!r} in text {first}"
        )
    for indexes, batch in target_vectors(loaded, aligned, layers, pooling):
        vectors[indexes] = batch
    return vectors
