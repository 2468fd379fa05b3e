"""The rows that time a function, on a model that is already loaded."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import transformers
from threadpoolctl import threadpool_limits

import claimbench
from claimbench.corpora.spans import Span
from claimbench.models.devices import computes_bfloat16
from claimbench.models.finding.source import describe
from claimbench.models.training import loop, trainable
from claimbench.studies.tags.data import tags_file
from claimbench.studies.tags.tuning import ANSWERS, answer, gap
from claimbench.studies.traces.data import builtin
from perf import baselines
from perf.timing import best_matrix_rate, in_turns, linear_operations, seconds

BERT, GERMAN = "google-bert/bert-base-uncased", "google-bert/bert-base-german-cased"
SAMPLE = 100  # sentences on which one-at-a-time embedding is timed
RIVAL_PAIRS = 128  # that minicons is timed on, with three roles each
PLAIN_SPLITS = 4  # of 20, on which the plain INLP is timed


def precisions() -> list[str]:
    return ["float32", "bfloat16"] if computes_bfloat16("cpu") else ["float32"]


@functools.cache
def verbs() -> tuple[list[str], list[Span], list[str]]:
    pairs = [pair for pair in builtin.load("templ-pas").items if pair.role == "verb"]
    texts = [text for pair in pairs for text in (pair.a, pair.b)]
    return texts, [span for pair in pairs for span in (pair.span_a, pair.span_b)], [pair.lemma for pair in pairs]


@functools.cache
def every_layer() -> np.ndarray:
    return claimbench.embed(BERT, *verbs()[:2], device="cpu")


@functools.cache
def cell() -> np.ndarray:
    return every_layer()[:, 6].reshape(1000, 2, -1).copy()


@functools.cache
def plain_inlp_seconds() -> float:
    trains = claimbench.erase(cell(), verbs()[2], splits=PLAIN_SPLITS).train
    return seconds(lambda: baselines.inlp_loop(cell(), trains, rebuild_projector=True), 2) * 20 / PLAIN_SPLITS


@functools.cache
def plain_model() -> claimbench.Model:
    return claimbench.Model(
        transformers.AutoModel.from_pretrained(BERT), transformers.AutoTokenizer.from_pretrained(BERT)
    )


@functools.cache
def plain_sentence_seconds() -> float:
    texts, spans, _ = verbs()
    loaded = plain_model()
    return seconds(lambda: baselines.one_at_a_time(loaded, texts[:SAMPLE], spans[:SAMPLE]), 2) / SAMPLE


def inlp(_: Path) -> Iterator[str]:
    erase = functools.partial(claimbench.erase, cell(), verbs()[2], scale=None)
    found, ours = erase(), seconds(erase, 10)
    loop = functools.partial(baselines.inlp_loop, cell(), found.train, rebuild_projector=False)
    # In float32 or at its default tolerance, scikit-learn stops short by enough to move an accuracy near chance.
    exact = baselines.inlp_loop(cell().astype(np.float64), found.train, rebuild_projector=False, tolerance=1e-8)
    apart, lean = np.abs(exact - found.accuracy), seconds(loop, 2)
    yield f"{ours:.3f} s; lean loop {lean:.2f} s ({lean / ours:.0f} times)"
    with threadpool_limits(1):  # on products this small, scikit-learn's threads cost more than they give
        alone = seconds(loop, 2)
    yield f"lean loop on one thread {alone:.2f} s ({alone / ours:.0f} times)"
    yield f"plain {plain_inlp_seconds():.1f} s ({plain_inlp_seconds() / ours:.0f} times)"
    yield f"accuracies differ from its converged ones by {apart.mean():.4f} on average and {apart.max():.4f} at most"


def embedding(_: Path) -> Iterator[str]:
    texts, spans, _words = verbs()
    embed = functools.partial(claimbench.embed, BERT, texts, spans, device="cpu")
    operations, found, ours = linear_operations(embed), every_layer(), seconds(embed, 2)
    rate = operations / ours
    peak = best_matrix_rate()
    apart = np.abs(baselines.one_at_a_time(plain_model(), texts[:SAMPLE], spans[:SAMPLE]) - found[:SAMPLE]).max()
    plain = plain_sentence_seconds() * len(texts)
    yield f"{ours:.1f} s for {len(texts)} sentences; one at a time {plain:.0f} s ({plain / ours:.1f} times)"
    yield f"{rate / 1e9:.0f} GFLOP/s is {rate / peak:.0%} of the {peak / 1e9:.0f} of the fastest matrix product"
    yield f"values differ by at most {apart:.1e}"


def leace(_: Path) -> Iterator[str]:
    """BERT's vectors from six layers, side by side and cut to the width of a 7B model."""
    wide = every_layer()[:, 7:].reshape(1000, 2, -1)[:, :, :4096].copy()
    erase = functools.partial(claimbench.erase, wide, verbs()[2])
    inlp, ours = (seconds(functools.partial(erase, method=method), 3) for method in ("inlp", "leace"))
    yield f"{ours:.2f} s; INLP {inlp:.2f} s ({ours / inlp:.1f} times as long)"


def probe(_: Path) -> Iterator[str]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows, groups = cell().reshape(2000, -1), np.repeat(verbs()[2], 2).tolist()
    for count in (200, 2000):
        given = rows[:count], [at % 2 for at in range(count)]
        pipeline, folds = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)), GroupKFold(5)
        plain = functools.partial(cross_val_predict, pipeline, *given, groups=groups[:count], cv=folds)
        ours = functools.partial(claimbench.probe, *given, groups[:count])
        own, theirs = in_turns({"ours": ours, "plain": plain})[1].values()
        yield f"{count} vectors: {own:.2f} s; scikit-learn {theirs:.2f} s ({theirs / own:.1f} times)"


def vectors(_: Path) -> Iterator[str]:
    from minicons.cwe import CWE

    pairs = builtin.load("templ-pas").items[: 3 * RIVAL_PAIRS]
    texts = [text for pair in pairs for text in (pair.a, pair.b)]
    spans = [span for pair in pairs for span in (pair.span_a, pair.span_b)]
    rival, targets = CWE(str(describe(BERT).checkpoint().base)), list(zip(texts, spans, strict=True))
    theirs: list[np.ndarray] = []

    def extract() -> None:
        batches = (rival.extract_representation(targets[at : at + 64], "all") for at in range(0, len(targets), 64))
        theirs[:] = [torch.stack(layers, dim=1).numpy() for layers in batches]

    plain = seconds(extract, 2)
    for dtype in precisions():
        embed = functools.partial(claimbench.embed, BERT, texts, spans, device="cpu", dtype=dtype)
        apart, ours = np.abs(embed() - np.concatenate(theirs)).max(), seconds(embed, 2)
        yield f"{dtype}: {ours:.1f} s; minicons {plain:.1f} s ({plain / ours:.1f} times); {apart:.0e} apart at most"


def tuning(_: Path) -> Iterator[str]:
    items = tags_file.standin().items[::4][:384]

    def rate(how: str) -> float:
        loaded = (model := claimbench.Model(GERMAN, device="cpu")).origin.network()
        trainable.add_tokens(loaded, ANSWERS[4:7])
        prompts, words = model.tokenize_gaps(list(map(gap, items))), model.word_ids([ANSWERS[answer(i)] for i in items])
        examples = [(prompt, word) for prompt, word in zip(prompts, words, strict=True) if word]
        schedule = loop.Schedule(1, 16, 5e-5, 0, how == "bfloat16")
        if how == "stock":
            return len(items) / seconds(baselines.stock_trainer(loaded, examples, schedule).train)
        return len(items) / seconds(lambda: loop.train(loaded, examples, [], schedule, None))

    for run in range(3):
        stock = rate("stock")
        for dtype in precisions()[: 1 if run else None]:
            ours = rate(dtype)
            yield f"{dtype}: {ours:.1f} sentences a second; stock {stock:.1f} ({ours / stock:.2f} times)"
