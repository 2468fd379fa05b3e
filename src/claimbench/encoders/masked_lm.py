"""Predict a sentence's masked final word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from claimbench.corpora.tags import WORDS
from claimbench.encoders.forward import padded
from claimbench.encoders.loading import Loaded, quietly
from claimbench.errors import InputError, NotApplicable

NO_TAGS = tuple(f"[nt{word}]" for word in WORDS)
Gap = tuple[str, str]  # the text before and after the masked word


@dataclass(frozen=True)
class Masked:
    ids: list[int]
    position: int


def mask(loaded: Loaded, gaps: Sequence[Gap]) -> list[Masked]:
    tokenizer = loaded.tokenizer
    encoded = tokenizer([before + tokenizer.mask_token + after for before, after in gaps], verbose=False)["input_ids"]
    limit = loaded.limit
    if too_long := [before for (before, _), ids in zip(gaps, encoded, strict=True) if len(ids) > limit]:
        raise InputError(
            f"{loaded.name} takes {limit} pieces: shorten or remove the {len(too_long)} sentences "
            f"that are longer, such as the one that starts with {too_long[0][:40]!r}"
        )
    # The last one, in case the sentence itself spells out the mask token.
    return [Masked(ids, len(ids) - 1 - ids[::-1].index(tokenizer.mask_token_id)) for ids in encoded]


def answer_ids(loaded: Loaded) -> list[int]:
    """The token of each word as a tag, then as a no-tag; -1 for a no-tag token that the model lacks."""
    tokenizer, ids = loaded.tokenizer, []
    for word in WORDS:
        pieces = tokenizer(f" {word}", add_special_tokens=False)["input_ids"]
        if len(pieces) != 1 or pieces[0] == tokenizer.unk_token_id:
            spelled = " + ".join(tokenizer.convert_ids_to_tokens(pieces))
            raise NotApplicable(f"{loaded.name} has no single token for the tag word '{word}' (it has {spelled})")
        ids += pieces
    added = tokenizer.get_added_vocab()
    return ids + [added.get(token, -1) for token in NO_TAGS]


def add_no_tags(loaded: Loaded, words: Sequence[str], seed: int = 0) -> None:
    """Add [ntja] and its kin, with the random start that the model gives any new token."""
    loaded.tokenizer.add_tokens([NO_TAGS[WORDS.index(word)] for word in words], special_tokens=True)
    # Many matrices are padded past the vocabulary; resizing to the tokenizer would shrink those.
    if len(loaded.tokenizer) > loaded.network.get_input_embeddings().num_embeddings:
        torch.manual_seed(seed)
        with quietly():
            loaded.network.resize_token_embeddings(len(loaded.tokenizer), mean_resizing=False)


def logits(loaded: Loaded, batch: Sequence[Masked]) -> torch.Tensor:
    """(sentences, vocabulary). The head runs at the masked position only: it is a fifth of BERT's work."""
    inputs = padded(loaded, [item.ids for item in batch])
    rows, positions = list(range(len(batch))), [item.position for item in batch]

    def keep_masked(_module: Any, _inputs: Any, output: Any) -> Any:
        output.last_hidden_state = output.last_hidden_state[rows, positions][:, None]
        return output

    with loaded.network.base_model.register_forward_hook(keep_masked):
        return loaded.network(**inputs).logits.squeeze(1)


@torch.inference_mode()
def predict(loaded: Loaded, gaps: Sequence[Gap], batch_size: int = 32) -> dict[str, np.ndarray]:
    """`top`: the three best tokens as answers (-1 for any other token), their `probability`, and `words`: the
    probabilities renormalized over the four words."""
    loaded.network.eval()
    items, answers = mask(loaded, gaps), answer_ids(loaded)
    order = np.argsort([len(item.ids) for item in items], kind="stable")
    top, probability, words = np.empty((len(items), 3), np.int64), np.empty((len(items), 3)), np.empty((len(items), 4))
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        scores = logits(loaded, [items[row] for row in rows]).float().cpu()
        if not scores.isfinite().all():
            raise InputError(f"the predictions of {loaded.name} are not numbers: check its weights")
        best = scores.softmax(1).topk(3)
        top[rows] = [[answers.index(id_) if id_ in answers else -1 for id_ in ids] for ids in best.indices.tolist()]
        probability[rows], words[rows] = best.values.numpy(), scores[:, answers[: len(WORDS)]].softmax(1).numpy()
    return {"top": top, "probability": probability, "words": words}
