"""Calls into transformers that print nothing, and fail with one message."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import transformers

from claimbench.credentials import masked
from claimbench.errors import InputError, NotApplicable
from claimbench.models.devices import is_out_of_memory


@contextmanager
def quietly() -> Iterator[None]:
    """Silence transformers' bars and its reports of unused heads. We check for missing weights ourselves."""
    log = transformers.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")  # unused when encoding
            yield
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


@contextmanager
def explained(name: str, failure: str = "cannot be loaded", device: str | None = None) -> Iterator[None]:
    """Turn any error inside the block into an InputError that says "model NAME FAILURE: cause"."""
    try:
        with quietly():
            yield
    except (InputError, NotApplicable, MemoryError):
        raise
    except Exception as error:  # transformers reports a bad checkpoint with any type of error
        if device and is_out_of_memory(error):
            remedy = "stop what else uses it, or pass --dtype=bfloat16 or --model-arg=device_map=auto"
            raise InputError(f"model {name} does not fit in the free memory of {device}: {remedy}") from error
        if "trust_remote_code" in str(error):
            raise InputError(f"model {name} runs its own code: read it, then pass --trust-remote-code") from error
        raise InputError(f"model {name} {failure}: {' '.join(masked(str(error)).split())[:300]}") from error
