"""Models whose preferences are known, for the claims about behaviour."""

from types import SimpleNamespace

import numpy as np

from claimbench.core import profiles, registry
from claimbench.core.dataset import Dataset
from claimbench.core.grid import Context
from claimbench.measures import Key
from claimbench.models.text.tokens import Tokens
from claimbench.studies.blimp import data as blimp
from claimbench.studies.negation import data as negation
from claimbench.studies.preference.data import MinimalPair, MinimalPairs
from claimbench.support.cache import MemoryCache


class Wired:
    """Scores a text by a function, and takes each word for a token."""

    identity = ()

    def __init__(self, score, first_word="good"):
        self._score, self._first_word, self.cache = score, first_word, MemoryCache()
        facts = {"unavailable": None, "layers": 1, "objective": "causal", "targets": None, "only_language": "en"}
        self.source = SimpleNamespace(**facts, lacks=lambda language: False)

    def tokenize(self, texts, spans=None):
        return [Tokens(text, tuple(text.split()), (), (0, len(text)), range(len(text.split()))) for text in texts]

    def loglikelihood(self, texts, spans=None, end_token=False):
        return np.array([self._score(text) for text in texts], float)

    def likeliest(self, gaps):
        return [[self._first_word, *"wxyz"] for _ in gaps]


def knows(text):
    return -1 - ("bad" in text)


def backwards(text):
    return -knows(text)


def indifferent(text):
    return -1


def by_length(text):
    return -len(text.split())


def misses_the_harder(text):
    name = text.split()[0]
    [paradigm] = (each for each in blimp.paradigms() if each.name == name)
    return backwards(text) if paradigm.fits(blimp.CONTRASTS["attractor"][1]) else knows(text)


def _data(study, dataset, longer):
    if study == "preference":
        pairs = [
            MinimalPair(f"good {at}{' so' * (longer == 'good')}", f"bad {at}{' so' * (longer == 'bad')}", "")
            for at in range(30)
        ]
        return MinimalPairs(dataset, tuple(pairs), "", lines={pair.id: at for at, pair in enumerate(pairs)})
    if study == "blimp":
        names = [(each.name, f"{each.name} {at}") for each in blimp.paradigms() for at in range(16)]
        return Dataset(dataset, [blimp.Pair(name, id_, f"{id_} good", f"{id_} bad") for name, id_ in names], "")
    kind, both = (
        "" if dataset == "role-88" else "simple",
        [negation.Completion("it is", word) for word in ("good", "bad")],
    )
    items = [negation.Item(str(at), kind, at % 2 == 1, *both, (("it is", ["good"]),)) for at in range(40)]
    return Dataset(dataset, items, "")


def measured(claim, method, model, dataset, variant=None, longer=None, profile="standard"):
    catalog = registry.load()
    spec = catalog.studies[catalog.claims[claim].study]
    context = Context(own_data={dataset: _data(spec.name, dataset, longer)})
    study = spec.study(spec, profiles.load(profile, catalog, {}).studies[spec.name], {"m": model}, context)
    return getattr(study, method)(Key(claim, "m", dataset, variant=variant))


def _inputs(claim, method, dataset, variant, planted, *nulls):
    return [
        [lambda each=each: measured(claim, method, each, dataset, variant) for each in own]
        for own in ([planted], nulls)
    ]


_PREFERRING = Wired(knows), Wired(backwards), Wired(indifferent)
_NAMING = Wired(knows), Wired(knows, first_word="other")
INPUTS = {
    "prefers": _inputs("prefers", "prefers", "d", None, *_PREFERRING),
    "beyond-length": [
        [lambda: measured("beyond-length", "beyond_length", Wired(knows), "d", longer="good")],
        [
            lambda: measured("beyond-length", "beyond_length", Wired(by_length), "d", longer="bad"),
            lambda: measured("beyond-length", "beyond_length", Wired(indifferent), "d", longer="bad"),
        ],
    ],
    "true-affirmative": _inputs("true-affirmative", "prefers", "neg-136", "simple", *_PREFERRING),
    "true-negated": _inputs("true-negated", "prefers", "neg-136", "simple", *_PREFERRING),
    "role-order": _inputs("role-order", "prefers", "role-88", None, *_PREFERRING),
    "names-category": _inputs("names-category", "names", "neg-136", "simple", *_NAMING),
    "names-event": _inputs("names-event", "names", "role-88", "whole", *_NAMING),
    "grammatical": _inputs("grammatical", "grammatical", "blimp", None, *_PREFERRING),
    "harder": _inputs(
        "harder",
        "harder",
        "blimp",
        "attractor",
        Wired(misses_the_harder),
        Wired(knows),
        Wired(lambda t: -misses_the_harder(t)),
    ),
}
