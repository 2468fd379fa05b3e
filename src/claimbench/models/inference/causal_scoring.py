"""How a causal language model continues the text before a gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from claimbench.errors import NotApplicable
from claimbench.models.inference.float32_head import head_in_float32
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.prediction import Gap, Prompt, Scores, TokenIds, anchor, check_lengths, encode_text


@lru_cache(maxsize=1)
def _extends_a_word(tokenizer: Any, rows: int) -> torch.Tensor:
    """Tell for each of the head's rows whether its token starts with a letter or a digit, with no space before it."""
    before = anchor(tokenizer)
    joined = [[*before, token] for token in range(min(rows, len(tokenizer)))]
    stem, *texts = tokenizer.batch_decode([before, *joined], clean_up_tokenization_spaces=False)
    with torch.inference_mode(False):  # training may use it later
        return torch.tensor([text[len(stem) :][:1].isalnum() for text in texts] + [False] * (rows - len(texts)))


@dataclass(frozen=True)
class CausalPredictor:
    """Scores a word as the continuation of the text before the gap. What follows is never seen, not even a mark.

    The tokens of "car" also start "cargo", so the word must end too: the last factor is the probability that the next
    token is anything but more letters or digits. Which mark or word comes is left open, in training as well. An added
    token is a whole word, and needs no such factor.

    Padding is on the right, where no real token can see it and no position shifts.
    """

    loaded: LoadedModel

    def prompts(self, gaps: Sequence[Gap], longest: int = 1) -> list[Prompt]:
        if not gaps:
            return []
        tokenizer = self.loaded.tokenizer
        # The first position is an attention sink, and an empty text needs something to continue.
        if not (start := self.loaded.start_ids):
            raise NotApplicable(f"{self.loaded.name} has neither a BOS nor an EOS token to start a text with")
        texts = [before.rstrip(" ") for before, _ in gaps]  # the space belongs to the word
        encoded = [[*start, *ids] for ids in encode_text(tokenizer, texts)]
        check_lengths(self.loaded, texts, [len(ids) + longest for ids in encoded])
        return [Prompt(ids, len(ids) - 1) for ids in encoded]

    def log_probabilities(self, prompts: Sequence[Prompt], words: Sequence[TokenIds]) -> Scores:
        added, columns, first_token = self._added(), {}, None
        # An added token is read off the first position of another word's pass.
        for word in [word for word in words if word not in added] or words[:1]:
            columns[word], first_token = self._score(prompts, [word] * len(prompts))
        assert first_token is not None, "there is at least one word"
        return Scores(torch.stack([columns.get(word, first_token[:, word[0]]) for word in words], dim=1), first_token)

    def loss(self, prompts: Sequence[Prompt], words: Sequence[TokenIds]) -> torch.Tensor:
        return -self._score(prompts, words)[0].mean()

    def _added(self) -> set[TokenIds]:
        return {(token,) for token in self.loaded.tokenizer.get_added_vocab().values()}

    def _score(self, prompts: Sequence[Prompt], words: Sequence[TokenIds]) -> tuple[torch.Tensor, torch.Tensor]:
        """Give, from one pass, the log-probability of each prompt's own word, and those of every first token."""
        added = self._added()
        fed = [() if word in added else word for word in words]
        steps = self._logits(prompts, fed).log_softmax(1)
        extends = _extends_a_word(self.loaded.tokenizer, steps.shape[1]).to(steps.device)
        totals, first_tokens = [], []
        for word, tokens, own in zip(words, fed, steps.split([len(tokens) + 1 for tokens in fed]), strict=True):
            ending = own[-1].masked_fill(extends, -torch.inf).logsumexp(0) if tokens else 0.0
            totals.append(own[list(range(len(word))), list(word)].sum() + ending)
            first_tokens.append(own[0])
        return torch.stack(totals), torch.stack(first_tokens)

    def _logits(self, prompts: Sequence[Prompt], fed: Sequence[TokenIds]) -> torch.Tensor:
        """Give (steps, vocabulary), after each prompt and each token fed to it. The head runs nowhere else."""
        network = self.loaded.network
        inputs = self.loaded.padded([[*prompt.ids, *tokens] for prompt, tokens in zip(prompts, fed, strict=True)])
        rows = [row for row, tokens in enumerate(fed) for _ in range(len(tokens) + 1)]
        positions = [prompts[row].position + at for row, tokens in enumerate(fed) for at in range(len(tokens) + 1)]
        # On the head's input, since not every decoder calls its base model, and some rescale the head's output.
        head = network.get_output_embeddings()
        with (
            self.loaded.fast_products(inputs["attention_mask"]),
            head.register_forward_pre_hook(lambda _, given: given[0][None, rows, positions]),
            head_in_float32(self.loaded),
        ):
            found = network(**inputs, use_cache=False).logits
        # A network that multiplies by the head's weights itself has passed the hook by.
        return (found[0] if found.shape[:2] == (1, len(rows)) else found[rows, positions]).float()
