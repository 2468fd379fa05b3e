"""What a masked language model puts in a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from claimbench.encoders.forward import padded
from claimbench.encoders.loading import Loaded
from claimbench.errors import InputError

Gap = tuple[str, str]  # the text before and after the masked word


@dataclass(frozen=True)
class Masked:
    ids: list[int]
    position: int


def mask(loaded: Loaded, gaps: Sequence[Gap]) -> list[Masked]:
    tokenizer = loaded.tokenizer
    encoded = tokenizer([before + tokenizer.mask_token + after for before, after in gaps], verbose=False)["input_ids"]
    limit = loaded.limit
    if too_long := [
        len(before + after) for (before, after), ids in zip(gaps, encoded, strict=True) if len(ids) > limit
    ]:
        # By length and not by a quote: the message goes into the record, which holds no sentence.
        raise InputError(
            f"{loaded.name} takes {limit} pieces: shorten or remove the {len(too_long)} sentences "
            f"that are longer. The shortest of them has about {min(too_long):,} characters"
        )
    # The last one, in case the sentence itself spells out the mask token.
    return [Masked(ids, len(ids) - 1 - ids[::-1].index(tokenizer.mask_token_id)) for ids in encoded]


def logits(loaded: Loaded, batch: Sequence[Masked]) -> torch.Tensor:
    """(sentences, vocabulary). The head runs at the masked position only: it is a fifth of BERT's work."""
    inputs = padded(loaded, [item.ids for item in batch])
    rows, positions = list(range(len(batch))), [item.position for item in batch]

    def keep_masked(_module: Any, _inputs: Any, output: Any) -> Any:
        output.last_hidden_state = output.last_hidden_state[rows, positions][:, None]
        return output

    with loaded.network.base_model.register_forward_hook(keep_masked):
        return loaded.network(**inputs).logits.squeeze(1)
