"""Checks of the arguments that `Model`, `embed` and the fixture `word_vectors` share."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from claimbench.corpora.languages import checked_code
from claimbench.corpora.spans import Span
from claimbench.encoders.pooling import POOLINGS
from claimbench.errors import InputError
from claimbench.models.devices import AUTO, DTYPES


def is_name(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def names(model: Any, tokenizer: Any) -> tuple[str, str | None]:
    """Give a model's name or folder as text, and its tokenizer's."""
    if tokenizer is not None and not is_name(tokenizer):
        raise InputError("with a model that is given by name, give the tokenizer by name too, or leave it out")
    return os.fspath(model), os.fspath(tokenizer) if tokenizer else None


def check_dtype(dtype: object) -> str:
    """Give the name of a precision for a model that is given by name."""
    if (name := str(dtype or AUTO).removeprefix("torch.")) not in (AUTO, *DTYPES):
        raise InputError(f"dtype must be one of {(AUTO, *DTYPES)}, not {dtype!r}")
    return name


def check_language(language: str | None) -> str | None:
    try:
        return language and checked_code(language)
    except ValueError as error:
        raise InputError(f"language must be a code such as en, de or fr, not {language!r}") from error


def check_pooling(pooling: str) -> str:
    if pooling not in POOLINGS:
        raise InputError(f"pooling must be one of {POOLINGS}, not {pooling!r}")
    return pooling


def check_targets(texts: Sequence[str], spans: Sequence[Span]) -> tuple[list[str], list[Span]]:
    """Give both as plain lists, or raise InputError unless each span lies within its text."""
    import numpy as np

    if isinstance(texts, str) or len(texts) != len(spans):
        raise InputError("texts and spans must be two lists of the same length")
    for index, (text, span) in enumerate(zip(texts, spans, strict=True)):
        is_pair = np.shape(span) == (2,) and all(isinstance(end, Integral) for end in span)
        if not (isinstance(text, str) and is_pair and 0 <= span[0] < span[1] <= len(text)):
            raise InputError(f"span {span} is not a (start, end) within text {index}, {text!r}")
    return list(texts), [(int(start), int(end)) for start, end in spans]


def check_texts(texts: Sequence[str], spans: Sequence[Span] | None) -> tuple[list[str], list[Span] | None]:
    """Give the texts as a plain list, and the spans too if there are any."""
    if isinstance(texts, str | bytes):
        raise InputError("texts must be a list of texts: for one, write [text]")
    texts = list(texts)
    if wrong := [(index, type(text).__name__) for index, text in enumerate(texts) if not isinstance(text, str)]:
        raise InputError("text {} is a {}, and not a str".format(*wrong[0]))
    return (texts, None) if spans is None else check_targets(texts, list(spans))


def refuse_problems(name: str, problems: Mapping[int, str], texts: Sequence[str], spans: Sequence[Span]) -> None:
    if problems:
        reasons = "; ".join(f"{reason} ({count})" for reason, count in Counter(problems.values()).items())
        first = min(problems)
        raise InputError(
            f"{name} cannot represent {len(problems)} of {len(texts)} targets: {reasons}. "
            f"The first is {texts[first][slice(*spans[first])]!r} in text {first}"
        )
