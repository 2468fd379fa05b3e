"""What a masked language model puts in a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from claimbench.errors import NotApplicable
from claimbench.models.inference.float32_head import head_in_float32
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.prediction import Gap, Prompt, Scores, TokenIds, check_lengths, encode_text

_STAND_INS = ("a", "the")


def mask(loaded: LoadedModel, gaps: Sequence[Gap], longest: int = 1) -> list[Prompt]:
    if not gaps:
        return []
    tokenizer, (opening, closing) = loaded.tokenizer, loaded.frame
    # The space belongs to the word. Each side is tokenized apart, since a mask in the text changes its neighbours.
    befores = encode_text(tokenizer, [before.rstrip(" ") for before, _ in gaps])
    afters = _after_a_word(tokenizer, [after for _, after in gaps])
    prompts = [
        Prompt([*opening, *before, tokenizer.mask_token_id, *after, *closing], len(opening) + len(before))
        for before, after in zip(befores, afters, strict=True)
    ]
    check_lengths(loaded, list(map("".join, gaps)), [len(prompt.ids) + longest - 1 for prompt in prompts])
    return prompts


def _after_a_word(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Give the ids that each text has when it follows a word. Alone, SentencePiece would open it with a space."""
    found = encode_text(tokenizer, texts)
    for word in _STAND_INS:  # the last one counts that shares no token with the text
        own, *joined = encode_text(tokenizer, [word, *(word + text for text in texts)])
        found = [ids[len(own) :] if ids[: len(own)] == own else other for ids, other in zip(joined, found, strict=True)]
    return found


def logits(loaded: LoadedModel, batch: Sequence[Prompt]) -> torch.Tensor:
    """Give (sentences, vocabulary). The head runs at the masked position only: it is a fifth of BERT's work."""
    inputs = loaded.padded([item.ids for item in batch])
    rows, positions = list(range(len(batch))), [item.position for item in batch]

    def keep_masked(_module: Any, _inputs: Any, output: Any) -> Any:
        output.last_hidden_state = output.last_hidden_state[rows, positions][:, None]
        return output

    with (
        loaded.fast_products(inputs["attention_mask"]),
        loaded.network.base_model.register_forward_hook(keep_masked),
        head_in_float32(loaded),
    ):
        return loaded.network(**inputs).logits.squeeze(1).float()


def _begun(prompt: Prompt, tokens: TokenIds) -> Prompt:
    """Give the prompt with the word's first tokens written before the mask."""
    at = prompt.position
    return Prompt([*prompt.ids[:at], *tokens, *prompt.ids[at:]], at + len(tokens))


@dataclass(frozen=True)
class MaskedPredictor:
    """Scores a word at a mask, one token after the other, with the text on both sides in view.

    All of a word's masks at once would give its length away: trained like that, a model learns that two masks mean the
    one word of two tokens, and is then sure of that word in every sentence. The price is that a pretrained model
    underrates a word of several tokens, since it expects one mask to hold a whole word.
    """

    loaded: LoadedModel

    def prompts(self, gaps: Sequence[Gap], longest: int = 1) -> list[Prompt]:
        return mask(self.loaded, gaps, longest)

    def log_probabilities(self, prompts: Sequence[Prompt], words: Sequence[TokenIds]) -> Scores:
        # The text after the gap ends a word. Only a longer candidate would be counted into a shorter one.
        if starts := [word[:end] for word in words for end in range(1, len(word)) if word[:end] in words]:
            word = self.loaded.tokenizer.decode(starts[0]).strip()
            raise NotApplicable(f"at a mask, {self.loaded.name} cannot tell '{word}' from a word that starts with it")

        @cache
        def after(tokens: TokenIds) -> torch.Tensor:
            return logits(self.loaded, [_begun(prompt, tokens) for prompt in prompts]).log_softmax(1)

        steps = ([after(word[:at])[:, token] for at, token in enumerate(word)] for word in words)
        return Scores(torch.stack([torch.stack(own).sum(0) for own in steps], dim=1), after(()))

    def loss(self, prompts: Sequence[Prompt], words: Sequence[TokenIds]) -> torch.Tensor:
        pairs = zip(prompts, words, strict=True)
        scores = logits(self.loaded, [_begun(prompt, word[:at]) for prompt, word in pairs for at in range(len(word))])
        labels = torch.tensor([token for word in words for token in word], device=scores.device)
        return torch.nn.functional.cross_entropy(scores, labels) * (len(labels) / len(words))
