"""How a sentence is put to a model: once, or twice in a row (the echo reading of Springer et al., 2024)."""

from collections.abc import Callable, Sequence

from claimbench.corpora.spans import Span
from claimbench.encoders.alignment import TOO_LONG, Aligned

TOO_LONG_TWICE = "sentence is past the model's length limit when it is fed twice"

Aligner = Callable[[Sequence[str], Sequence[Span]], Aligned]


def echoed(align: Aligner, texts: Sequence[str], spans: Sequence[Span]) -> Aligned:
    """Align the targets in the second copy of each text."""
    moved = [(start + len(text) + 1, end + len(text) + 1) for text, (start, end) in zip(texts, spans, strict=True)]
    aligned = align([f"{text} {text}" for text in texts], moved)
    aligned.problems.update({index: TOO_LONG_TWICE for index, why in aligned.problems.items() if why == TOO_LONG})
    return aligned


def plain_and_echoed(align: Aligner, texts: Sequence[str], spans: Sequence[Span], looks_ahead: bool) -> Aligned:
    """Align the targets in both formats, with the echoed ones numbered after the plain ones.

    A sentence gets no pass of its own if the first copy is sure to give the same vectors.
    """
    once, twice, count = align(texts, spans), echoed(align, texts, spans), len(texts)
    both = Aligned(
        twice.sentences,
        [[(count + index, own) for index, own in targets] for targets in twice.targets],
        once.problems | {count + index: reason for index, reason in twice.problems.items()},
    )
    rows = {texts[targets[0][0]]: row for row, targets in enumerate(twice.targets)}
    for ids, targets in zip(once.sentences, once.targets, strict=True):
        row, read = rows.get(texts[targets[0][0]]), max(own[-1] for _, own in targets) + 1
        if row is not None and not looks_ahead and both.sentences[row][:read] == ids[:read]:
            both.targets[row] += targets
        else:
            both.sentences.append(ids)
            both.targets.append(targets)
    return both
