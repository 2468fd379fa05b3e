"""Predict a sentence's masked final word."""

from collections.abc import Sequence

import numpy as np
import torch

from claimbench.encoders.loading import Loaded, quietly
from claimbench.encoders.masking import Gap, logits, mask
from claimbench.errors import InputError, NotApplicable
from claimbench.studies.tags.data.sentences import WORDS

NO_TAGS = tuple(f"[nt{word}]" for word in WORDS)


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


@torch.inference_mode()
def predict(loaded: Loaded, gaps: Sequence[Gap], batch_size: int = 32) -> dict[str, np.ndarray]:
    """`top`: the three best tokens as answers (-1 for any other token), their `probability`, `words`: the
    probabilities renormalized over the four words, and `answers`: those of all eight answers, not renormalized."""
    loaded.network.eval()
    items, answers = mask(loaded, gaps), answer_ids(loaded)
    order = np.argsort([len(item.ids) for item in items], kind="stable")
    top, probability, words = np.empty((len(items), 3), np.int64), np.empty((len(items), 3)), np.empty((len(items), 4))
    of_answers = np.empty((len(items), len(answers)))
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        scores = logits(loaded, [items[row] for row in rows]).float().cpu()
        if not scores.isfinite().all():
            raise InputError(f"the predictions of {loaded.name} are not numbers: check its weights")
        shares = scores.softmax(1)
        best = shares.topk(3)
        of_answers[rows] = shares[:, answers].numpy() * (np.array(answers) >= 0)
        top[rows] = [[answers.index(id_) if id_ in answers else -1 for id_ in ids] for ids in best.indices.tolist()]
        probability[rows], words[rows] = best.values.numpy(), scores[:, answers[: len(WORDS)]].softmax(1).numpy()
    return {"top": top, "probability": probability, "words": words, "answers": of_answers}
