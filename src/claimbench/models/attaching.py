"""`Eraser.attached`: edit one layer at the words alone, in any pass: padded on either side, or one token at a time."""

import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import torch
import transformers
from torch import Tensor

from claimbench.models.finding.architecture import text_stack
from claimbench.models.in_memory import InMemory, take
from claimbench.models.inference.hooks import Edit
from claimbench.models.model import Model
from claimbench.models.quiet import quietly
from claimbench.models.site import Site
from claimbench.models.text.special_tokens import framing_tokens

_CACHES = ("cache", "past_key_values", "cache_params", "state")


def attached(
    model: Any, layer: int, edit: Edit, tokenizer: Any, framing: Sequence[int] | None
) -> AbstractContextManager[None]:
    """Give the context. `framing` has the ids that stand for no word, for want of a tokenizer to tell them."""
    model = model if isinstance(model, Model) else Model(InMemory.of(take(model, None)))
    with model.origin.running() as network:
        network.layers.hook(Site(layer), to_edit=True)
        module, is_causal, tokenizer = network.module, network.is_causal, tokenizer or network.tokenizer
    spared = framing_tokens(tokenizer) if tokenizer else _own_framing(module) if framing is None else framing

    @contextmanager
    def editing() -> Iterator[None]:
        with _at_words(module, edit, spared, is_causal) as sparing, model.patch(layer, sparing):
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


@contextmanager
def _at_words(network: Any, edit: Edit, framing: Collection[int], is_causal: bool) -> Iterator[Edit]:
    """Give an edit that spares the `framing` tokens, padding, and a causal model's first position."""
    stack, call = text_stack(network), dict[str, Any]()
    table = stack.get_input_embeddings()
    framing_on = cache(lambda device: torch.tensor(sorted(framing), dtype=torch.long, device=device))

    def note_call(module: torch.nn.Module, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        given = dict(zip(inspect.signature(module.forward).parameters, args, strict=False)) | options
        ids = call.pop("ids", None)  # a multimodal model looks them up before it calls its language model
        call.update(given={name: given.get(name) for name in ("attention_mask", "position_ids")}, past=_past(given))
        call["ids"] = ids if given.get("input_ids") is None else given["input_ids"]

    def note_ids(_module: torch.nn.Module, args: tuple[Any, ...]) -> None:
        call["ids"] = args[0] if args else None

    def sparing(state: Tensor) -> Tensor:
        is_word = _is_word(state, call.get("given", {}), call.get("past", 0), is_causal)
        if (ids := call.get("ids")) is not None and ids.shape == state.shape[:2]:
            is_word &= ~torch.isin(ids, framing_on(ids.device)).to(state.device)
        return torch.where(is_word[..., None], edit(state), state)

    with ExitStack() as hooks:
        for module in stack.modules():  # not every decoder calls its base model
            if isinstance(module, transformers.PreTrainedModel):
                hooks.enter_context(module.register_forward_pre_hook(note_call, with_kwargs=True))
        hooks.enter_context(table.register_forward_pre_hook(note_ids))
        yield sparing


def _past(given: Mapping[str, Any]) -> int:
    """Count the tokens that earlier passes have read. A recurrent model tells only whether there are any."""
    earlier: Any = next((given[name] for name in _CACHES if given.get(name) is not None), None)
    with suppress(AttributeError, ValueError):
        return int(earlier.get_seq_length())
    tokens = next((given[name] for name in ("input_ids", "inputs_embeds") if given.get(name) is not None), None)
    return int(earlier is not None and tokens is not None and tokens.shape[1] == 1)


def _is_word(state: Tensor, given: Mapping[str, Any], past: int, is_causal: bool) -> Tensor:
    rows, length = state.shape[:2]
    mask, positions = given.get("attention_mask"), given.get("position_ids")
    if isinstance(mask, Tensor) and mask.ndim == 2 and len(mask) == rows and mask.shape[1] >= max(length, past + 1):
        is_real = mask.to(state.device) != 0
        is_real, is_first = is_real[:, -length:], (is_real.cumsum(1) == 1)[:, -length:]
    else:
        is_real = torch.ones(rows, length, dtype=torch.bool, device=state.device)
        if not (isinstance(positions, Tensor) and positions.ndim == 2 and positions.shape[1] == length):
            positions = torch.arange(past, past + length, device=state.device)
        is_first = positions.to(state.device) == 0
    return is_real & ~is_first if is_causal else is_real
