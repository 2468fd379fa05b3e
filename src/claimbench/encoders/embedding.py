"""`claimbench.embed`: words' vectors from any model, in memory."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from claimbench.corpora.spans import Span
from claimbench.encoders import readings
from claimbench.encoders.architecture import depth
from claimbench.encoders.checkpoint import Checkpoint, stamp
from claimbench.encoders.devices import AUTO, DTYPES, devices, precision
from claimbench.encoders.forward import target_vectors
from claimbench.encoders.in_memory import borrowed, is_name
from claimbench.encoders.loading import Loaded
from claimbench.encoders.model import POOLINGS
from claimbench.encoders.resident import resident
from claimbench.encoders.source import Source, describe
from claimbench.errors import InputError


@lru_cache(maxsize=1)
def _locate(model: str, tokenizer: str | None, _local_files: tuple[str, ...]) -> tuple[Source, Checkpoint]:
    source = describe(model, tokenizer=tokenizer, for_run=False)
    return source, source.checkpoint()


def embed(
    model: Any,
    texts: Sequence[str],
    spans: Sequence[Span],
    tokenizer: Any = None,
    *,
    device: str = "auto",
    pooling: str = "mean",
    dtype: str = "float32",
    trust_remote_code: bool = False,
    start_token: bool = False,
    echo: bool = False,
) -> np.ndarray:
    """A float32 array (len(texts), layers + 1, width): the word at (start, end) characters in each text.

    `model` and `tokenizer` are each NAME[@REVISION] or a folder, or both are loaded. A loaded model runs on its own
    device and in its own precision. A target that the model cannot represent raises InputError.
    `start_token` opens a causal model's texts with one. `echo` feeds each text twice, and reads the second copy.
    """
    check_targets(texts, spans, pooling)
    if dtype not in (AUTO, *DTYPES):
        raise InputError(f"dtype must be one of {(AUTO, *DTYPES)}, not {dtype!r}")
    if not is_name(model):
        with borrowed(model, tokenizer) as loaded:
            starts = start_token and not loaded.behaviour.looks_ahead
            return _read(loaded, list(texts), list(spans), pooling, starts, echo)
    if tokenizer is not None and not is_name(tokenizer):
        raise InputError("with a model that is given by name, give the tokenizer by name too, or leave it out")
    names = os.fspath(model), os.fspath(tokenizer) if tokenizer else None
    folders = [Path(name).expanduser().resolve() for name in names if name]
    source, checkpoint = _locate(*names, tuple(stamp(folder) for folder in folders if folder.is_dir()))
    device = devices(device)[0]
    dtype = precision(dtype, source.stored, device)
    loaded = resident(source.name, checkpoint, checkpoint.stamp(), device, dtype, trust_remote_code, None)
    return _read(loaded, list(texts), list(spans), pooling, start_token and source.objective == "causal", echo)


def _read(loaded: Loaded, texts: list[str], spans: list[Span], pooling: str, starts: bool, echo: bool) -> np.ndarray:
    layers = range(depth(loaded.network.config.get_text_config()) + 1)
    vectors = np.empty((len(texts), len(layers), loaded.behaviour.width), np.float32)
    if texts:
        aligned = (readings.echoed if echo else readings.plain)(loaded, texts, spans, "", starts)
        refuse_problems(loaded.name, aligned.problems, texts, spans)
        for indexes, batch in target_vectors(loaded, aligned, layers, pooling):
            vectors[indexes] = batch
    return vectors


def check_targets(texts: Sequence[str], spans: Sequence[Span], pooling: str) -> None:
    if isinstance(texts, str) or len(texts) != len(spans):
        raise InputError("texts and spans must be two lists of the same length")
    if pooling not in POOLINGS:
        raise InputError(f"pooling must be one of {POOLINGS}, not {pooling!r}")
    for index, (text, span) in enumerate(zip(texts, spans, strict=True)):
        is_pair = np.shape(span) == (2,) and all(isinstance(end, Integral) for end in span)
        if not (isinstance(text, str) and is_pair and 0 <= span[0] < span[1] <= len(text)):
            raise InputError(f"span {span} is not a (start, end) within text {index}, {text!r}")


def refuse_problems(name: str, problems: Mapping[int, str], texts: Sequence[str], spans: Sequence[Span]) -> None:
    if problems:
        reasons = "; ".join(f"{reason} ({count})" for reason, count in Counter(problems.values()).items())
        first = min(problems)
        raise InputError(
            f"{name} cannot represent {len(problems)} of {len(texts)} targets: {reasons}. "
            f"The first is {texts[first][slice(*spans[first])]!r} in text {first}"
        )
