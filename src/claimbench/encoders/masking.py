"""What a masked language model puts in a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from claimbench.encoders.forward import padded
from claimbench.encoders.loading import Loaded
from claimbench.encoders.prediction import Gap, Pieces, Prompt, Scores, check_lengths
from claimbench.errors import NotApplicable


def mask(loaded: Loaded, gaps: Sequence[Gap], longest: int = 1) -> list[Prompt]:
    if not gaps:
        return []
    tokenizer = loaded.tokenizer
    # The space belongs to the word. Not every mask token swallows it, and it would stay as a piece of its own.
    texts = [before.rstrip(" ") + tokenizer.mask_token + after for before, after in gaps]
    encoded = tokenizer(texts, verbose=False)["input_ids"]
    check_lengths(loaded, list(map("".join, gaps)), [len(ids) + longest - 1 for ids in encoded])
    # The last one, in case the sentence itself spells out the mask token.
    return [Prompt(ids, len(ids) - 1 - ids[::-1].index(tokenizer.mask_token_id)) for ids in encoded]


def logits(loaded: Loaded, batch: Sequence[Prompt]) -> torch.Tensor:
    """(sentences, vocabulary). The head runs at the masked position only: it is a fifth of BERT's work."""
    inputs = padded(loaded, [item.ids for item in batch])
    rows, positions = list(range(len(batch))), [item.position for item in batch]

    def keep_masked(_module: Any, _inputs: Any, output: Any) -> Any:
        output.last_hidden_state = output.last_hidden_state[rows, positions][:, None]
        return output

    mask = inputs["attention_mask"]
    wanted = [row * mask.shape[1] + position for row, position in enumerate(positions)]
    with loaded.network.base_model.register_forward_hook(keep_masked), loaded.sparing.reading(mask, wanted):
        return loaded.network(**inputs).logits.squeeze(1).float()


def _begun(prompt: Prompt, pieces: Pieces) -> Prompt:
    """With the word's first pieces written before the mask."""
    at = prompt.position
    return Prompt([*prompt.ids[:at], *pieces, *prompt.ids[at:]], at + len(pieces))


@dataclass(frozen=True)
class MaskedPredictor:
    """Each piece gets a mask in turn, after the pieces before it; the text on both sides is seen.

    All of a word's masks at once would give its length away: trained like that, a model learns that two masks mean the
    one word of two pieces, and is then sure of that word in every sentence. The price is that a pretrained model
    underrates a word of several pieces, since it expects one mask to hold a whole word.
    """

    loaded: Loaded

    def prompts(self, gaps: Sequence[Gap], longest: int = 1) -> list[Prompt]:
        return mask(self.loaded, gaps, longest)

    def log_probabilities(self, prompts: Sequence[Prompt], words: Sequence[Pieces]) -> Scores:
        # The text after the gap ends a word. Only a longer candidate would be counted into a shorter one.
        if starts := [word[:end] for word in words for end in range(1, len(word)) if word[:end] in words]:
            word = self.loaded.tokenizer.decode(starts[0]).strip()
            raise NotApplicable(f"at a mask, {self.loaded.name} cannot tell '{word}' from a word that starts with it")

        @cache
        def after(pieces: Pieces) -> torch.Tensor:
            return logits(self.loaded, [_begun(prompt, pieces) for prompt in prompts]).log_softmax(1)

        steps = ([after(word[:at])[:, piece] for at, piece in enumerate(word)] for word in words)
        return Scores(torch.stack([torch.stack(own).sum(0) for own in steps], dim=1), after(()))

    def loss(self, prompts: Sequence[Prompt], words: Sequence[Pieces]) -> torch.Tensor:
        pairs = zip(prompts, words, strict=True)
        scores = logits(self.loaded, [_begun(prompt, word[:at]) for prompt, word in pairs for at in range(len(word))])
        labels = torch.tensor([piece for word in words for piece in word], device=scores.device)
        return torch.nn.functional.cross_entropy(scores, labels) * (len(labels) / len(words))
