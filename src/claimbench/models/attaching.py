"""`Eraser.attached`: edit the words' vectors at one layer of a `Model`, or of a loaded transformers model."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import transformers

from claimbench.models.inference.layer_hooks import Edit, hook_in
from claimbench.models.inference.preserving import uncompiled
from claimbench.models.inference.word_positions import at_words, framing_tokens
from claimbench.models.loading.from_object import name_of, objective_of, unwrapped
from claimbench.models.model import Model
from claimbench.models.quiet import quietly


def attached(
    model: Any, layer: int, edit: Edit, tokenizer: Any, framing: Sequence[int] | None
) -> AbstractContextManager[None]:
    """Give the context. `framing` has the ids that stand for no word, for want of a tokenizer to tell them."""
    network = model.network if isinstance(model, Model) else unwrapped(model)
    tokenizer = tokenizer or (model.tokenizer if isinstance(model, Model) else None)
    spared = framing_tokens(tokenizer) if tokenizer else _own_framing(network) if framing is None else framing
    hook = None if isinstance(model, Model) else hook_in(name_of(network), network, layer)

    @contextmanager
    def editing() -> Iterator[None]:
        with ExitStack() as stack:
            sparing = stack.enter_context(at_words(network, edit, spared, objective_of(network) == "causal"))
            stack.enter_context(uncompiled())
            stack.enter_context(hook.editing(sparing) if hook else model.patch(layer, sparing))
            yield

    return editing()


def _own_framing(network: Any) -> set[int]:
    """Ask the tokenizer that lies with the model. Its config is no guide: its ids are often another model's."""
    with suppress(Exception), quietly():  # a model that was built from a config has none
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            network.name_or_path, local_files_only=True, trust_remote_code=False
        )
        if len(tokenizer) > len(tokenizer.added_tokens_decoder) + 1:
            return framing_tokens(tokenizer)
    return set()
