"""Which of two texts a model finds the more probable."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from claimbench.analysis.scores import Groups, Scores
from claimbench.core.claim import Measurement
from claimbench.core.scores import items_of, measurement
from claimbench.corpora.spans import Span
from claimbench.errors import InputError, NotApplicable
from claimbench.models.model import Model
from claimbench.models.text.tokens import Tokens

Marked = str | tuple[str, Span]  # a text, or a text of which only a span is scored


def _is_start(one: Tokens, other: Tokens) -> bool:
    """Whether one text is the start of the other, or what is scored of it is that in tokens."""
    short, long = sorted((each.ids[: each.scored.stop] for each in (one, other)), key=len)
    start, whole = sorted((one.text, other.text), key=len)
    return (short != long and long[: len(short)] == short) or (start != whole and whole.startswith(start))


@dataclass(frozen=True)
class Preferences:
    """One model's scores for pairs of a good and a bad text. Each field has an entry for each pair."""

    loglikelihoods: list[list[float]]  # in nats, of the good and the bad text; zeros for a pair with a problem
    lengths: list[list[int]]  # in tokens
    problems: list[str | None]  # why it cannot be scored
    have_same_tokens: list[bool]
    have_unknown_token: list[bool]

    @classmethod
    def of(cls, model: Model, good: Sequence[Marked], bad: Sequence[Marked], end_token: bool = False) -> "Preferences":
        """Score the pairs, and with `end_token` their ends. Raises NotApplicable for a model without a head.

        `good` and `bad` have a text for each pair, or a text and the span of it that is scored. Scores are in nats.
        """
        marked = [each for pair in zip(good, bad, strict=True) for each in pair]
        texts = [each if isinstance(each, str) else each[0] for each in marked]
        spans = [each[1] for each in marked if not isinstance(each, str)] or None
        tokens = model.tokenize(texts, spans)
        # Without its end, the shorter of two texts that start alike would win with every causal model.
        is_causal = model.source.objective == "causal"
        ended = [
            is_causal and (end_token or _is_start(*tokens[at - at % 2 : at - at % 2 + 2])) for at in range(len(texts))
        ]
        if spans and any(ended):
            spans = [
                (start, len(text) if ends else end)
                for (start, end), text, ends in zip(spans, texts, ended, strict=True)
            ]
            tokens = model.tokenize(texts, spans)
        pairs = list(zip(tokens[::2], tokens[1::2], strict=True))
        problems, found = [a.problem or b.problem for a, b in pairs], np.zeros(len(texts))
        for has_end in {False, *ended}:
            kept = [at for at in range(len(texts)) if not problems[at // 2] and ended[at] == has_end]
            own_spans = spans and [spans[at] for at in kept]
            found[kept] = model.loglikelihood([texts[at] for at in kept], own_spans, end_token=has_end)
        return cls(
            found.reshape(-1, 2).tolist(),
            [[len(a.ids), len(b.ids)] for a, b in pairs],
            problems,
            [(a.ids, a.scored) == (b.ids, b.scored) for a, b in pairs],
            [a.unknown in (*a.ids, *b.ids) for a, b in pairs],
        )

    def __add__(self, other: "Preferences") -> "Preferences":
        return Preferences(**{name: own + getattr(other, name) for name, own in vars(self).items()})

    def pick(self, indexes: Sequence[int]) -> "Preferences":
        return Preferences(**{name: [own[at] for at in indexes] for name, own in vars(self).items()})

    @property
    def margins(self) -> np.ndarray:
        """How much more probable each good text is, in nats."""
        return np.where(self.have_same_tokens, 0.0, np.subtract(*np.array(self.loglikelihoods).T))

    @property
    def scores(self) -> np.ndarray:
        """1 where the good text is the more probable, 0 where the bad one is, and 0.5 for a tie."""
        return (np.sign(self.margins) + 1) / 2

    @property
    def usable(self) -> list[int]:
        """The pairs that were scored. Raises NotApplicable if there is none."""
        if all(self.problems):
            raise NotApplicable(f"no pair can be scored: {Counter(self.problems).most_common(1)[0][0]}")
        return [at for at, problem in enumerate(self.problems) if not problem]

    def accuracy(
        self, ids: Sequence[str], groups: Sequence[str] = (), units: Sequence[str] = (), **details: Any
    ) -> Measurement:
        """Measure the share of pairs that are right. The interval counts the `units`, by default the pairs."""
        kept = self.usable
        found = measurement("accuracy", self.scores[kept], [(units or ids)[at] for at in kept], is_share=True)
        scores = np.where([*map(bool, self.problems)], np.nan, self.scores)
        items = items_of("accuracy", scores, ids, groups, units=units or ids)
        margins = np.minimum(self.margins[kept], 0).round(2) + 0.0  # only the wrong pairs are ever ranked
        dropped = dict(Counter(filter(None, self.problems)))
        details |= {"dropped": dropped} if dropped else {}
        return replace(
            found, details=details, items=replace(items, margins=tuple(margins.tolist()), is_preference=True)
        )


def prefers(model: Model, good: Sequence[str], bad: Sequence[str], groups: Groups | None = None) -> Scores:
    """Score each pair 1 if the model finds its good sentence the more probable, 0 if the bad one, and 0.5 for a tie.

    If one sentence is the start of the other, both are scored with their end. A pair that the model cannot read raises
    InputError. `groups` is as in `Scores`, where an item is the tuple (good, bad). Pairs that share their good
    sentence are one group.
    """
    if isinstance(good, str) or isinstance(bad, str) or len(good := list(good)) != len(bad := list(bad)) or not good:
        raise InputError("good and bad must be two lists of sentences, of the same length")
    found = Preferences.of(model, good, bad)
    if refused := [at for at, problem in enumerate(found.problems) if problem]:
        first = f"The first is pair {refused[0]}, counting from 0: {found.problems[refused[0]]}"
        raise InputError(f"{model.name} cannot score {len(refused)} of {len(good)} pairs. {first}")
    scores = Scores(found.scores, list(zip(good, bad, strict=True)), groups, is_share=True)
    scores.margins, scores.sentences = found.margins.round(2).tolist(), good
    return scores
