"""The cases of the user's functions. Nothing tells what one reads, so no result is cached."""

import importlib
import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from claimbench.core.claim import Claim, Measurement
from claimbench.core.functions.decorator import Function
from claimbench.core.scores import of_returned
from claimbench.core.spec import Spec
from claimbench.core.study import Study, Work
from claimbench.errors import InputError
from claimbench.files import digest
from claimbench.measures import HEADS, READ_DIGEST, Key
from claimbench.models.arguments import Pooling, noting_texts
from claimbench.models.finding.task_head import noting_heads
from claimbench.models.loading import last_used
from claimbench.models.model import Model
from claimbench.models.on_disk import OnDisk
from claimbench.results.run import OWN_STUDY
from claimbench.schema import Typed
from claimbench.support.layers import layer_numbers


class _Protocol(Typed):
    pooling: Pooling


def spec() -> Spec:
    """Give the study that the user's claims join as they are collected."""
    models = {"smoke": "distilbert/distilgpt2", "standard": "google-bert/bert-base-uncased"}
    profiles = {name: {"models": [model], "layers": ["all"]} for name, model in models.items()}
    return Spec(OWN_STUDY, "Your claims", "", f"{__name__}:Functions", "", [], {}, {"pooling": "mean"}, profiles)


class Functions(Study):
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
                last_used.unload()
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
