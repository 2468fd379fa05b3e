"""How well the model does on held-out text, beside a rival that has learnt nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sacrebleu.metrics import CHRF

from claimbench.pretraining.batches import IGNORED, Batches, Examples, padded
from claimbench.pretraining.job import MASKED, MAX_TOKENS
from claimbench.pretraining.outcome import Score
from claimbench.pretraining.vocabulary import MASK, PAD, Vocabulary

_AT_ONCE = 50  # sentences


def chrf(network: Any, vocabulary: Vocabulary, held_out: Examples) -> dict[str, Score]:
    """Score greedy translations, and the source itself, for each target language."""
    scores, decode = {}, vocabulary.for_transformers().batch_decode
    for language, flag in vocabulary.flags.items():
        lines = sorted(held_out.lines[held_out.flags == flag].tolist(), key=lambda line: len(held_out.source[line]))
        sources = [held_out.source[line] for line in lines]
        references = decode([held_out.targets[flag][line] for line in lines], skip_special_tokens=True)
        ours, copied = (
            CHRF().corpus_score(decode(ids, skip_special_tokens=True), [references]).score
            for ids in (_translated(network, sources, flag), sources)
        )
        scores[language] = Score(value=round(ours, 1), rival=round(copied, 1))
    return scores


def _translated(network: Any, sources: Sequence[list[int]], flag: int) -> list[list[int]]:
    found = []
    for start in range(0, len(sources), _AT_ONCE):
        ids = padded(sources[start : start + _AT_ONCE]).to(network.device)
        longest = min(MAX_TOKENS, 3 * ids.shape[1] + 10)  # a weak model can repeat itself without end
        found += network.generate(
            input_ids=ids, attention_mask=(ids != PAD).long(), decoder_start_token_id=flag, max_length=longest
        ).tolist()
    return found


@torch.no_grad()
def masked_accuracy(network: Any, held_out: Batches) -> dict[str, Score]:
    """Score the predictions at the masks in percent, and always guessing the token that is commonest there."""
    predicted, wanted = [], []
    for step in range(len(held_out)):
        batch = {name: tensor.to(network.device) for name, tensor in held_out[step].items()}
        labels = batch.pop("labels")
        at_mask = (labels != IGNORED) & (batch["input_ids"] == MASK)
        predicted += network(**batch).logits[at_mask].argmax(dim=1).tolist()
        wanted += labels[at_mask].tolist()
    hits = np.equal(predicted, wanted).sum(), np.bincount(wanted, minlength=1).max()
    ours, guessed = (round(100 * int(count) / max(len(wanted), 1), 1) for count in hits)
    return {MASKED: Score(value=ours, rival=guessed)}
