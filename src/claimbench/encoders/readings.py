"""How a sentence is put to a model: once, or twice in a row (the echo reading of Springer et al., 2024)."""

from collections.abc import Sequence

from claimbench.corpora.spans import Span
from claimbench.encoders.alignment import TOO_LONG, Aligned, align
from claimbench.encoders.loading import Loaded

TOO_LONG_TWICE = "sentence is past the model's length limit when it is fed twice"


def plain(loaded: Loaded, texts: Sequence[str], spans: Sequence[Span], prefix: str, start_token: bool) -> Aligned:
    start_ids = loaded.start_ids if start_token else []
    return align(loaded.tokenizer, texts, spans, loaded.limit, prefix, start_ids, loaded.pieces)


def echoed(loaded: Loaded, texts: Sequence[str], spans: Sequence[Span], prefix: str, start_token: bool) -> Aligned:
    """The targets in the second copy."""
    moved = [(start + len(text) + 1, end + len(text) + 1) for text, (start, end) in zip(texts, spans, strict=True)]
    aligned = plain(loaded, [f"{text} {text}" for text in texts], moved, prefix, start_token)
    aligned.problems.update({index: TOO_LONG_TWICE for index, why in aligned.problems.items() if why == TOO_LONG})
    return aligned


def echoed_too(loaded: Loaded, texts: Sequence[str], spans: Sequence[Span], prefix: str, start_token: bool) -> Aligned:
    """Both readings, with the echoed targets numbered after the plain ones.

    A sentence gets no pass of its own if the first copy is sure to give the same vectors.
    """
    once, twice = (reading(loaded, texts, spans, prefix, start_token) for reading in (plain, echoed))
    count = len(texts)
    both = Aligned(
        twice.sentences,
        [[(count + index, own) for index, own in targets] for targets in twice.targets],
        once.problems | {count + index: reason for index, reason in twice.problems.items()},
    )
    rows = {texts[targets[0][0]]: row for row, targets in enumerate(twice.targets)}
    for ids, targets in zip(once.sentences, once.targets, strict=True):
        row, read = rows.get(texts[targets[0][0]]), max(own[-1] for _, own in targets) + 1
        if row is not None and not loaded.behaviour.looks_ahead and both.sentences[row][:read] == ids[:read]:
            both.targets[row] += targets
        else:
            both.sentences.append(ids)
            both.targets.append(targets)
    return both
