"""Edit a layer at the words alone, in any pass of the user's: padded on either side, or one token at a time."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
import transformers
from torch import Tensor

from claimbench.models.finding.architecture import text_stack
from claimbench.models.inference.layer_hooks import Edit

_CACHES = ("cache", "past_key_values", "cache_params", "state")


def framing_tokens(tokenizer: Any) -> set[int]:
    """Give the ids that stand around a text, and for no word in it as the mask and the unknown token do."""
    found = set(tokenizer.all_special_ids) - {tokenizer.mask_token_id, tokenizer.unk_token_id}
    return (found | {tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id}) - {None}


@contextmanager
def at_words(network: Any, edit: Edit, framing: Collection[int], is_causal: bool) -> Iterator[Edit]:
    """Give an edit that spares the `framing` tokens, padding, and a causal model's first position."""
    stack, call = text_stack(network), dict[str, Any]()
    table = stack.get_input_embeddings()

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
            is_word &= ~torch.isin(ids, ids.new_tensor(sorted(framing))).to(state.device)
        return torch.where(is_word[..., None], edit(state), state)

    with ExitStack() as hooks:
        for module in stack.modules():  # not every decoder calls its base model
            if isinstance(module, transformers.PreTrainedModel):
                hooks.enter_context(module.register_forward_pre_hook(note_call, with_kwargs=True))
        hooks.enter_context(table.register_forward_pre_hook(note_ids))
        yield sparing


def _past(given: Mapping[str, Any]) -> int:
    """Count the tokens that earlier passes have read. A recurrent model tells only whether there are any."""
    cache: Any = next((given[name] for name in _CACHES if given.get(name) is not None), None)
    with suppress(AttributeError, ValueError):
        return int(cache.get_seq_length())
    tokens = next((given[name] for name in ("input_ids", "inputs_embeds") if given.get(name) is not None), None)
    return int(cache is not None and tokens is not None and tokens.shape[1] == 1)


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
