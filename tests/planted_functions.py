"""Models whose answers are known, for the studies that are written as functions."""

import inspect
import re
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np

from claimbench.core import registry
from claimbench.core.dataset import Dataset
from claimbench.core.scores import of_returned
from claimbench.studies.circuits import data as prompts
from claimbench.studies.labelled.data import Labelled
from claimbench.studies.syntaxgym.data import Item

FUNCTIONS = {claim: each for spec in registry.load().studies.values() for claim, each in spec.functions.items()}
HEADS = np.arange(40).reshape(4, 10)
FEW, ALL = np.isin(HEADS, [3, 17, 25]) / 3, np.full(HEADS.shape, 1 / HEADS.size)


def called(claim, model, data):
    offered = {"model": model, "data": data, "variant": None, "layer": 1, "layers": [1], "seed": 0, "heads": 10}
    offered |= {"authors_scoring": False, "untrained_models": 1, "shared": lambda name, compute: compute()}
    function = FUNCTIONS[claim]
    return of_returned(function, function(**{name: offered[name] for name in inspect.signature(function).parameters}))


class Surprised:
    """Takes each word for a token, and finds one word less probable than the others."""

    def __init__(self, word):
        self._word = word

    def tokenize(self, texts):
        return [SimpleNamespace(problem=None)] * len(texts)

    def token_logprobs(self, texts, start_token=None):
        by_text = (list(re.finditer(r"\S+", text)) for text in texts)
        return [
            SimpleNamespace(
                spans=[word.span() for word in words],
                logprobs=np.array([-1.0 - (word[0] == self._word) for word in words]),
            )
            for words in by_text
        ]


def on_a_suite(word):
    conditions = {name: {1: "it is", 2: name, 3: "bad"} for name in ("good", "bad")}
    items = [Item("suite", number, "(2;%good%) < (2;%bad%)", conditions) for number in range(30)]
    return called("generalizes", Surprised(word), Dataset("d", items, ""))


class Circuit:
    """Its heads, (layers, heads), `carry` the behaviours in these shares, and `attend` so much to the next word."""

    depth, heads = HEADS.shape

    def __init__(self, carry=FEW, attend=2.7 * FEW, sign=1):
        self._carry, self._attend, self._sign, self._removed = carry, attend, sign, []

    def word_ids(self, words):
        return [(1,)] * len(words)

    def loglikelihood(self, texts):
        return np.array([-self._sign * 3.0 * re.findall(r"\w+", text).count(text.split()[-1]) for text in texts])

    def _share(self, sites):
        return sum(self._carry[site.layer - 1, site.head] for site in sites)

    def patching(self, texts, counterfactuals, answers, sites):
        shares = [self._share(each if isinstance(each, list) else [each]) for each in sites]
        return -6 * (shares + np.random.default_rng(0).normal(0, 0.01, (len(texts), len(sites))))

    def attention(self, texts, layer):
        return [self._attend[layer - 1, :, None, None] * np.eye(34, k=-15)] * len(texts)

    @contextmanager
    def patch(self, site, edit):
        self._removed.append(site)
        yield
        self._removed.pop()

    def token_logprobs(self, texts):
        return [SimpleNamespace(logprobs=np.repeat([-9, -1 - 8 * self._share(self._removed)], [18, 16]))] * len(texts)


def in_a_circuit(claim, **wiring):
    data = prompts.load("indirect-objects" if claim.startswith(("indirect", "few")) else "repeated-words")
    with mock.patch("claimbench.activation_patching", Circuit.patching):
        return called(claim, Circuit(**wiring), data)


LABELS = np.arange(900) % 3


def coded(strength, seed=0):
    """Vectors in which each class has its own dimension, and the others are noise."""
    return np.random.default_rng(seed).normal(size=(len(LABELS), 12)) + strength * np.eye(12)[LABELS]


def in_many_dimensions():
    """Each class has a mean of its own, which few rows cannot estimate among so many dimensions."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(len(LABELS), 1500)) + 0.12 * rng.normal(size=(3, 1500))[LABELS]


def on_labels(claim, vectors, untrained=None):
    def store(model, layers):
        return SimpleNamespace(read=lambda *_: (model.vectors, {}))

    model = SimpleNamespace(vectors=vectors(), untrained=lambda seed: SimpleNamespace(vectors=untrained()))
    items = [Labelled(f"text {at}", (), str(at % 3), str(at % 100)) for at in range(len(model.vectors))]
    with mock.patch("claimbench.studies.labelled.claims.VectorStore", store):
        return called(claim, model, Dataset("d", items, ""))


def redundant():
    """With many rows, each step of INLP finds a direction that is far from the difference of the means."""
    rng, spreads = np.random.default_rng(0), np.geomspace(0.01, 10, 12)
    vectors = spreads * (rng.normal(size=(15000, 12)) + 2 * rng.normal(size=(3, 12))[np.arange(15000) % 3])
    return vectors @ np.linalg.qr(rng.normal(size=(12, 12)))[0]


CLEAR, NOISE = partial(coded, 4), partial(coded, 0)
_EVERY_HEAD_ATTENDS, _OTHERS_COPY = (
    {"attend": np.full(HEADS.shape, 0.9)},
    {"attend": 2.7 * FEW, "carry": FEW[::-1, ::-1]},
)
INPUTS = {
    "generalizes": [[partial(on_a_suite, "bad")], [partial(on_a_suite, "good"), partial(on_a_suite, None)]],
    **{
        claim: [[partial(in_a_circuit, claim)], [partial(in_a_circuit, claim, **wiring) for wiring in nulls]]
        for claim, nulls in {
            "indirect-object": [{"sign": -1}, {"sign": 0}],
            "few-heads": [{"carry": ALL}],
            "few-beyond-random": [{"carry": ALL}],
            "induction-head": [{"attend": ALL}],
            "head-beyond-random": [{"attend": ALL}, _EVERY_HEAD_ATTENDS],
            "induction-copies": [_OTHERS_COPY],
            "copies-beyond-random": [{"carry": ALL}, _OTHERS_COPY],
        }.items()
    },
    "encoded": [[partial(on_labels, "encoded", CLEAR)], [partial(on_labels, "encoded", NOISE)]],
    "label-learnt": [
        [partial(on_labels, "label-learnt", CLEAR, NOISE)],
        [partial(on_labels, "label-learnt", *both) for both in ((NOISE, CLEAR), (CLEAR, CLEAR), (NOISE, NOISE))],
    ],
    "label-erased": [[partial(on_labels, "label-erased", CLEAR)], [partial(on_labels, "label-erased", redundant)]],
    "label-erased-fresh": [
        [partial(on_labels, "label-erased-fresh", CLEAR)],
        [partial(on_labels, "label-erased-fresh", in_many_dimensions)],
    ],
}
