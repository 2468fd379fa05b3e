"""Score any number of texts in bounded memory, after refusing those that cannot be scored."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from claimbench.corpora.spans import Span
from claimbench.encoders.alignment import TOO_LONG
from claimbench.errors import InputError, NoHead, NotApplicable, NotApplicableHere
from claimbench.models.finding.architecture import is_masked
from claimbench.models.inference.heads import predictor, require_head
from claimbench.models.inference.likelihood import batching, causal, masked
from claimbench.models.inference.likelihood.tokens import TextTokens, tokenize
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.prediction import Gap
from claimbench.support.progress import progress_bar

_TEXTS, _CHARACTERS = 4096, 2**19  # at most, that are tokenized at once


class Scorer:
    """Scores texts with one network, or raises NoHead. It leaves the network's mode to its caller."""

    def __init__(self, loaded: LoadedModel, prefix: str = "") -> None:
        try:
            require_head(loaded)
        except NotApplicableHere as reason:
            raise InputError(str(reason)) from None
        except NotApplicable as reason:
            raise NoHead(str(reason)) from None
        self._loaded, self._prefix, self._is_masked = loaded, prefix, is_masked(loaded.network.config)
        self._framing = sum(map(len, loaded.frame)) if self._is_masked else len(loaded.start_ids)
        if not (self._is_masked or self._framing):
            raise NoHead(f"{loaded.name} has neither a start nor an end token, so a text's first token has no score")

    def tokens(self, texts: Sequence[str], spans: Sequence[Span] | None) -> list[TextTokens]:
        return tokenize(self._loaded, texts, spans, self._framing, self._prefix) if texts else []

    def _parts(self, texts: Sequence[str], spans: Sequence[Span] | None) -> Iterator[dict[int, TextTokens]]:
        """Tokenize part by part. In alphabetical order, texts that start alike are in one part."""
        order, start = sorted(range(len(texts)), key=texts.__getitem__), 0
        while part := order[start : start + _TEXTS]:
            part = part[: 1 + int(np.searchsorted(np.cumsum([len(texts[index]) for index in part]), _CHARACTERS))]
            found = self.tokens([texts[index] for index in part], spans and [spans[index] for index in part])
            yield dict(zip(part, found, strict=True))
            start += len(part)

    @torch.no_grad()
    def loglikelihood(self, texts: Sequence[str], spans: Sequence[Span] | None) -> np.ndarray:
        loaded, totals = self._loaded, np.empty(len(texts))
        parts = self._parts(texts, spans)
        self._refuse({index: own.problem for part in parts for index, own in part.items() if own.problem}, len(texts))
        with (
            progress_bar(f"scoring with {loaded.name}", len(texts), "texts") as progress,
            torch.autocast(loaded.device.type, enabled=False),
        ):
            done = 0.0

            def advance(count: float) -> None:
                nonlocal done
                done += count
                progress.update(round(done) - progress.n)

            for part in self._parts(texts, spans):
                distinct = list(dict.fromkeys(part.values()))  # so that texts with the same tokens tie exactly
                found = (masked if self._is_masked else causal).score(loaded, distinct, advance)
                if np.isnan(found).any():
                    raise self._not_numbers()
                by_tokens = dict(zip(distinct, found, strict=True))
                totals[list(part)] = [by_tokens[own] for own in part.values()]
                advance(len(part) - len(distinct))
        return totals

    @torch.no_grad()
    def likeliest(self, gaps: Sequence[Gap], count: int) -> list[list[str]]:
        loaded, found = self._loaded, dict[int, list[int]]()
        asked, sizes = predictor(loaded), (batching.tokens_a_pass(loaded), batching.positions_a_head(loaded))
        prompts = asked.prompts([(self._prefix + before, after) for before, after in gaps])
        for batch in batching.of_one_length(range(len(prompts)), lambda at: len(prompts[at].ids), *sizes):
            # Any word will do: the first token's scores do not depend on it.
            scores = asked.log_probabilities([prompts[at] for at in batch], [(prompts[0].ids[-1],)]).first_token
            if scores.isnan().any():
                raise self._not_numbers()
            found |= zip(batch, scores.topk(count).indices.tolist(), strict=True)
        return [[loaded.tokenizer.decode([token]).strip() for token in found[at]] for at in range(len(prompts))]

    def _not_numbers(self) -> InputError:
        return InputError(f"the predictions of {self._loaded.name} are not numbers: check its weights")

    def _refuse(self, problems: dict[int, str], count: int) -> None:
        if problems:
            limit = {TOO_LONG: f", which is {self._loaded.limit:,} tokens"}
            reasons = (f"{why}{limit.get(why, '')} ({n})" for why, n in Counter(problems.values()).most_common())
            raise InputError(
                f"{self._loaded.name} cannot score {len(problems)} of {count} texts: {'; '.join(reasons)}. "
                f"The first is text {min(problems)}, counting from 0"
            )
