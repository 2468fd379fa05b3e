"""A study that is a module of functions with `@claimbench.claim`, and a TOML file (docs/studies.md)."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from claimbench.core.claim import Facts, Measurement
from claimbench.core.dataset import Dataset
from claimbench.core.scores import of_returned
from claimbench.core.study import TOKEN_CHARACTERS, Study, Work
from claimbench.errors import InputError
from claimbench.measures import Key
from claimbench.models.model import Model
from claimbench.results.main_cases import main_datasets


class Paper(Study):
    """Gives each function the arguments that it names, and caches what it returns."""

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
