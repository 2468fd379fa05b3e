"""`claimbench.embed`: words' vectors from any model, in one call."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from claimbench.corpora.spans import Span
from claimbench.models.arguments import check_dtype, check_texts, is_name, names, on_disk
from claimbench.models.devices import AUTO, devices
from claimbench.models.finding.checkpoint import stamp
from claimbench.models.model import Model
from claimbench.models.text.tokens import Text


def embed(
    model: Any,
    texts: Sequence[Text],
    spans: Sequence[Span] | None = None,
    tokenizer: Any = None,
    *,
    device: Any = AUTO,
    dtype: Any = None,
    trust_remote_code: bool = False,
    **settings: Any,
) -> np.ndarray:
    """Give one span's vector from each text at every layer, as a float32 array (texts, depth + 1, width).

    The arguments are those of `Model`, and the `settings` those of its `hidden_states`. `model` may also be a `Model`.
    One that is given by name stays loaded until another is asked for, or its files change.
    """
    texts, spans = check_texts(texts, spans)  # before any download
    if is_name(model):
        given = names(model, tokenizer)
        folders = [Path(name).expanduser().resolve() for name in given if name]
        stamps = tuple(stamp(folder) for folder in folders if folder.is_dir())
        found: Model = _named(*given, stamps, devices(str(device))[0], check_dtype(dtype), trust_remote_code)
    else:
        found = Model(model, tokenizer, device=device, dtype=dtype)
    return found.hidden_states(texts, spans, **settings)


@lru_cache(maxsize=1)
def _named(name: str, tokenizer: str | None, _stamps: object, device: str, dtype: str, trust: bool) -> Model:
    (files := on_disk(name, tokenizer, device, dtype, trust)).checkpoint()  # so that a failed download is not kept
    return Model(files)
