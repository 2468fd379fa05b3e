"""Studies of functions with `@claimbench.claim`: a paper's (docs/studies.md), and the user's (docs/own-claims.md)."""

import importlib
import inspect
import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from claimbench.core.claim import Claim, Facts, Measurement
from claimbench.core.dataset import Dataset
from claimbench.core.decorator import Function
from claimbench.core.registry import Spec
from claimbench.core.scores import of_returned
from claimbench.core.study import TOKEN_CHARACTERS, Study, Work
from claimbench.errors import InputError
from claimbench.files import digest
from claimbench.measures import HEADS, READ_DIGEST, Key
from claimbench.models import on_disk
from claimbench.models.arguments import Pooling, noting_texts
from claimbench.models.finding.task_head import noting_heads
from claimbench.models.model import Model
from claimbench.models.on_disk import OnDisk
from claimbench.results.main_cases import main_datasets
from claimbench.results.run import OWN_STUDY
from claimbench.schema import Typed
from claimbench.support.layers import layer_numbers


class Paper(Study):
    """A module of functions with a TOML file. Each gets the arguments that it names, and what it returns is cached."""

    @property
    def code_module(self) -> str:
        return self.spec.code

    @property
    def _module(self) -> ModuleType:
        return import_module(self.spec.code)

    def _takes(self, claim: str) -> list[str]:
        return list(inspect.signature(self.spec.functions[claim]).parameters)

    def _is_by_layer(self, claim: str) -> bool:
        return "layer" in self._takes(claim)

    def variants(self, claim: str, dataset: str) -> list[str | None]:
        """Give a function only the data sets that its answer rests on, and variants if it takes them."""
        main = [name for names in main_datasets(self.spec.claims[claim].about()).values() for name in names]
        if main and dataset not in (*main, *self.context.own_data):
            return []
        listed = getattr(self._module, "VARIANTS", {}) if "variant" in self._takes(claim) else {}
        return [None, *listed.get(dataset, ())]

    def _files(self, dataset: str) -> list[Any]:
        return list(getattr(self._module, "FILES", {}).get(dataset, ()))

    def load(self, name: str) -> Dataset:
        if not hasattr(self._module, "load"):
            return super().load(name)
        return self._module.load(name, *(self.public_files(name, files) if (files := self._files(name)) else ()))

    def download(self, dataset: str) -> str | None:
        files = self._files(dataset)
        return None if self.has_public_files(dataset, files) else f"{dataset} ({len(files)} files)"

    def facts(self, cell: Key) -> Facts:
        return {**self.settings.plain_protocol, **super().facts(cell)}

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        def tokens(dataset: str) -> int:
            is_own = dataset in self.context.own_data
            return sum(map(len, self.texts(dataset).values())) // TOKEN_CHARACTERS if is_own else self.spec.tokens

        return super().work(model, cells)._replace(read=sum(map(tokens, {cell.dataset for cell in cells})))

    def measure(self, cell: Key) -> Measurement:
        return self.cached(cell, lambda: self._call(cell))

    def _call(self, cell: Key) -> Measurement:
        function = self.spec.functions[cell.claim]
        offered = {
            **self.settings.plain_protocol,
            "model": self.models[cell.model],
            "data": self.data(cell.dataset),
            "layer": cell.layer,
            "layers": self.layers(cell.model),
            "variant": cell.variant,
            "seed": self.seed,
            "shared": partial(self.shared, cell),
        }
        if unknown := [name for name in self._takes(cell.claim) if name not in offered]:
            raise InputError(
                f"{function.__name__} takes {unknown[0]}, and a study's function can take {', '.join(offered)}"
            )
        found = of_returned(function, function(**{name: offered[name] for name in self._takes(cell.claim)}))
        if found.items and self.texts(cell.dataset).keys() >= set(found.items.ids):  # they need not be in the cache
            return replace(found, items=replace(found.items, texts={}))
        return found


class _Protocol(Typed):
    pooling: Pooling


def spec() -> Spec:
    """Give the study that the user's claims join as they are collected."""
    models = {"smoke": "distilbert/distilgpt2", "standard": "google-bert/bert-base-uncased"}
    profiles = {name: {"models": [model], "layers": ["all"]} for name, model in models.items()}
    return Spec(OWN_STUDY, "Your claims", "", f"{__name__}:Functions", "", [], {}, {"pooling": "mean"}, profiles)


class Functions(Study):
    """The cases of the user's functions. Nothing tells what one reads, so no result is cached."""

    protocol_type = _Protocol
    protocol: _Protocol

    @cached_property
    def cases(self) -> defaultdict[str, list[Key]]:
        return defaultdict(list)

    def cells(self, claim: str) -> list[Key]:
        return self.cases[claim]

    def layers(self, model: str) -> list[int]:
        is_by_layer = any(cell.model == model and cell.layer is not None for own in self.cases.values() for cell in own)
        return super().layers(model) if is_by_layer else []

    def layers_to_run(self, claim: Claim, model: str) -> list[int]:
        """List the run's layers, and those that the claim's answer is stated to rest on."""
        source, is_stated = self.models[model].source, claim.at_any_layer or claim.main.layer != "all"
        main = self.main_layers(claim, model) if is_stated else []
        if is_stated and not (main or source.unavailable):
            raise InputError(
                f"the claim {claim.id} rests on no layer of {model}, which has layers 0 to {source.layers}"
            )
        return sorted({*super().layers(model), *main}) or [0]

    def main_layers(self, claim: Claim, model: str) -> list[int]:
        depth, stated = self.models[model].source.layers, claim.main.layer
        return [at for at in layer_numbers(stated if isinstance(stated, list) else ["all"], depth) if 0 <= at <= depth]

    def datasets_of(self, cell: Key) -> list[str]:
        return []  # only the call tells a function's items

    def group(self, cell: Key) -> tuple[int, str]:
        return 1, cell.claim

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        return Work()

    @contextmanager
    def model_for(self, cell: Key) -> Iterator[Model]:
        """Give the model for one case. What the user changes in it must reach no other case, nor the cache."""
        from claimbench.models.in_memory import InMemory

        model = self.models[cell.model]
        origin = model.origin
        borrowed = InMemory(model.name, origin.network, origin.tokenizer, model.source)
        try:
            with origin.running() if model.in_place else nullcontext():
                settings: dict[str, Any] = model.settings | {"pooling": self.protocol.pooling}
                yield Model(borrowed, **settings)
        finally:
            borrowed.network.cache_clear()
            if isinstance(origin, OnDisk) and "network" in borrowed.exposed:
                on_disk.unload()
            if isinstance(origin, OnDisk) and "tokenizer" in borrowed.exposed:
                origin.tokenizer.cache_clear()

    def call(self, cell: Key, function: Function, arguments: Mapping[str, Any]) -> Measurement:
        """Give the mean of the function's scores. Each call gets the same random numbers, whichever worker makes it."""
        self.require(cell)
        if self.models[cell.model].source.location:  # it would come too late for the seed, and for noting heads
            importlib.import_module("transformers.modeling_utils")
        random.seed(self.seed)
        np.random.seed(self.seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(self.seed)
        with noting_texts() as read, noting_heads() as heads:
            returned = function(**arguments)
            returned = list(returned) if isinstance(returned, Iterator) else returned
        found = of_returned(function, returned)
        # Scores without texts are of other items if the model was given other sentences.
        read_digest = digest(sorted(read))[:12] if read and not (found.items and found.items.texts) else None
        return found.with_details(**{READ_DIGEST: read_digest, HEADS: heads})
