"""`claimbench.embed`: words' vectors from any model, in one call."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from claimbench.corpora.spans import Span
from claimbench.models.arguments import check_dtype, check_pooling, check_targets, is_name, names
from claimbench.models.checkpoint_model import CheckpointModel
from claimbench.models.devices import AUTO, devices
from claimbench.models.finding.checkpoint import stamp
from claimbench.models.finding.source import describe
from claimbench.models.model import Model
from claimbench.models.runtime import Runtime
from claimbench.support.cache import MemoryCache


def embed(
    model: Any,
    texts: Sequence[str],
    spans: Sequence[Span],
    tokenizer: Any = None,
    *,
    device: Any = AUTO,
    pooling: str = "mean",
    dtype: Any = None,
    trust_remote_code: bool = False,
    start_token: bool = True,
    echo: bool = False,
    prefix: str | None = None,
    language: str | None = None,
) -> np.ndarray:
    """Give one word's vector from each text at every layer, as a float32 array (texts, depth + 1, width).

    `spans` has the word's (start, end) in characters for each text, and the other arguments are those of `Model`.
    A model that is given by name stays loaded until another is asked for, or its files change.
    """
    check_targets(texts, spans), check_pooling(pooling)  # before any download
    if is_name(model):
        given = names(model, tokenizer)
        folders = [Path(name).expanduser().resolve() for name in given if name]
        stamps = tuple(stamp(folder) for folder in folders if folder.is_dir())
        found: Model = _named(*given, stamps, devices(str(device))[0], check_dtype(dtype), trust_remote_code)
    else:
        found = Model(model, tokenizer, device=device, dtype=dtype)
    return found.hidden_states(
        texts, spans, pooling=pooling, start_token=start_token, echo=echo, prefix=prefix, language=language
    )


@lru_cache(maxsize=1)
def _named(name: str, tokenizer: str | None, _stamps: object, device: str, dtype: str, trust: bool) -> Model:
    source = describe(name, tokenizer=tokenizer, for_run=False)
    model = CheckpointModel(source, Runtime(MemoryCache(), device, dtype, trust))
    model.fetch()  # here, so that a failed download is not remembered
    return model
