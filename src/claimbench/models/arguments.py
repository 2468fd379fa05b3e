"""Checks of the arguments that `Model`, `embed` and the fixture `word_vectors` share."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Literal, get_args

from claimbench.corpora.languages import checked_code
from claimbench.corpora.spans import Span
from claimbench.errors import InputError, one_of
from claimbench.models.devices import AUTO, DTYPES, Runtime, devices
from claimbench.models.finding.source import describe
from claimbench.models.on_disk import OnDisk
from claimbench.models.text.tokens import Gap, Text
from claimbench.support.cache import MemoryCache

Pooling = Literal["mean", "first", "last"]
POOLINGS = get_args(Pooling)
_notes: list[set[str]] = []


@contextmanager
def noting_texts() -> Iterator[set[str]]:
    """Give a set that gets every text and gap that any `Model` is given inside the block."""
    _notes.append(set())
    try:
        yield _notes[-1]
    finally:
        _notes.pop()


def check_count(name: str, given: Any) -> int | None:
    if given is not None and not (isinstance(given, Integral) and int(given) > 0):
        raise InputError(f"{name} must be a positive whole number, not {given!r}")
    return None if given is None else int(given)


def is_name(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def names(model: Any, tokenizer: Any) -> tuple[str, str | None]:
    """Give a model's name or folder as text, and its tokenizer's."""
    if tokenizer is not None and not is_name(tokenizer):
        raise InputError("with a model that is given by name, give the tokenizer by name too, or leave it out")
    return os.fspath(model), os.fspath(tokenizer) if tokenizer else None


def on_disk(model: Any, tokenizer: Any, device: object, dtype: object, trust_remote_code: bool) -> OnDisk:
    """Find a model that is given by name, outside a run."""
    name, tokenizer = names(model, tokenizer)
    runtime = Runtime(MemoryCache(), devices(str(device))[0], check_dtype(dtype), trust_remote_code)
    files = OnDisk(describe(name, tokenizer=tokenizer, for_run=False), runtime)
    if files.source.commit is None:  # note a folder's files as they are now, in case they change before they are read
        files.checkpoint()
    return files


def check_dtype(dtype: object) -> str:
    """Give the name of a precision for a model that is given by name."""
    return one_of((AUTO, *DTYPES), "dtype", str(dtype or AUTO).removeprefix("torch."))


def check_language(language: str | None) -> str | None:
    try:
        return language and checked_code(language)
    except ValueError as error:
        raise InputError(f"language must be a code such as en, de or fr, not {language!r}") from error


def check_texts(texts: Sequence[Text], spans: Sequence[Span] | None) -> tuple[list[Text], list[Span] | None]:
    """Give both as plain lists, or raise InputError unless each span lies within its text."""
    import numpy as np

    is_one, texts = isinstance(texts, str | bytes), list(texts)
    if is_one or any(isinstance(text, Mapping) for text in texts):
        raise InputError("texts must be a list of texts: for one string or one chat, write [text]")
    contents = [_content(index, text) for index, text in enumerate(texts)]
    for noted in _notes:
        noted.update(map(str, texts))
    if spans is None:
        return texts, None
    if len(texts) != len(spans := list(spans)):
        raise InputError("texts and spans must be two lists of the same length")
    for index, (text, span) in enumerate(zip(contents, spans, strict=True)):
        is_pair = np.shape(span) == (2,) and all(isinstance(end, Integral) for end in span)
        if not (is_pair and 0 <= span[0] < span[1] <= len(text)):
            raise InputError(f"span {span} is not a (start, end) within text {index}, {text!r}")
    return texts, [(int(start), int(end)) for start, end in spans]


def _content(index: int, text: Any) -> str:
    if isinstance(text, str):
        return text
    is_chat = isinstance(text, list | tuple) and all(isinstance(each, Mapping) and "role" in each for each in text)
    if not (is_chat and text and isinstance(text[-1].get("content"), str)):
        raise InputError(f"text {index} is a {type(text).__name__}, and not a str or a list of chat messages")
    return text[-1]["content"]


def check_gaps(gaps: Sequence[Gap]) -> list[Gap]:
    for index, gap in enumerate(gaps := list(gaps)):
        if isinstance(gap, str) or len(gap) != 2 or not all(isinstance(side, str) for side in gap):
            raise InputError(f"gap {index} is not a pair of strings: the text before the word, and the text after it")
    for noted in _notes:
        noted.update(map(str, gaps))
    return gaps
