"""The study that a run makes of the user's functions. Nothing tells what one reads, so no result is cached."""

import random
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from claimbench.core.claim import Measurement
from claimbench.core.functions.decorator import ClaimFunction
from claimbench.core.registry import Catalog
from claimbench.core.spec import Spec
from claimbench.core.study import Study, Work
from claimbench.errors import InputError, NotApplicable, Unavailable, is_skip, without_quotes
from claimbench.measures import Key
from claimbench.models.arguments import Pooling
from claimbench.models.loading import last_used
from claimbench.models.model import Model
from claimbench.models.on_disk import OnDisk
from claimbench.results.run import OWN_STUDY
from claimbench.schema import Typed

DATASET = "own-items"


class _Protocol(Typed):
    pooling: Pooling


def with_functions(catalog: Catalog, functions: Sequence[ClaimFunction]) -> Catalog:
    """Add the study of these functions to the catalog."""
    if not functions:
        return catalog
    by_id: dict[str, ClaimFunction] = {}
    for each in functions:
        if each.claim.id in catalog.claims or by_id.setdefault(each.claim.id, each) is not each:
            raise InputError(f"there is another claim called {each.claim.id}: rename the function {each.name}")
    if OWN_STUDY in catalog.studies:
        raise InputError(f"an installed study is called {OWN_STUDY}, which is the name for your functions")
    spec = Spec(
        OWN_STUDY,
        title="Your claims",
        paper="",
        code=f"{__name__}:Functions",
        language="",
        datasets=[DATASET],
        claims={id_: each.claim for id_, each in by_id.items()},
        protocol={"pooling": "mean"},
        profiles={
            "smoke": {"models": ["distilbert/distilgpt2"], "layers": ["all"]},
            "standard": {"models": ["google-bert/bert-base-uncased"], "layers": ["all"]},
        },
        functions=by_id,
    )
    return replace(catalog, studies={OWN_STUDY: spec, **catalog.studies})


class Functions(Study):
    protocol_type = _Protocol
    protocol: _Protocol

    def cells(self, claim: str) -> Iterator[Key]:
        for model in self.models:
            layers: Sequence[int | None] = self.layers(model) if self.spec.functions[claim].by_layer else []
            yield from (Key(claim, model, DATASET, layer=layer) for layer in layers or [None])

    def layers(self, model: str) -> list[int]:
        return super().layers(model) if any(each.by_layer for each in self.spec.functions.values()) else []

    def datasets_of(self, cell: Key) -> list[str]:
        return []  # only the call tells a function's items

    def group(self, cell: Key) -> tuple[int, str]:
        return 1, cell.claim

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        return Work()

    def measure(self, cell: Key) -> Measurement:
        from claimbench.core.functions.returned import measure

        self.require(cell)
        claim: ClaimFunction = self.spec.functions[cell.claim]
        with _for_one_case(self.models[cell.model], self.protocol.pooling) as model:
            _seed(self.seed)
            try:
                returned = claim(model, **{"layer": cell.layer} if claim.by_layer else {})
                returned = list(returned) if isinstance(returned, Iterator) else returned
            except (Exception, SystemExit) as error:
                if isinstance(error, NotApplicable | Unavailable) or is_skip(error):
                    raise
                raise InputError(_what_went_wrong(claim, error)) from error
        return measure(claim, returned)


@contextmanager
def _for_one_case(model: Model, pooling: str) -> Iterator[Model]:
    """Give the model to a function of the user's. What that changes must reach no other case, nor the cache."""
    from claimbench.models.in_memory import InMemory

    origin = model.origin
    borrowed = InMemory(model.name, origin.network, origin.tokenizer, model.source)
    try:
        with origin.running() if model.in_place else nullcontext():
            lent = Model(borrowed, **model.settings)
            lent.pooling = pooling
            yield lent
    finally:
        borrowed.network.cache_clear()
        if isinstance(origin, OnDisk) and "network" in borrowed.exposed:
            last_used.unload()
        if isinstance(origin, OnDisk) and "tokenizer" in borrowed.exposed:
            origin.tokenizer.cache_clear()


def _seed(seed: int) -> None:
    """Give each call the same random numbers, whichever worker makes it."""
    import numpy as np
    import torch

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def _what_went_wrong(claim: ClaimFunction, error: BaseException) -> str:
    """Name the function and its line. A quoted sentence is left out, since the record holds none."""
    code: Any = getattr(claim.function, "__code__", None)
    frames = [each for each in traceback.extract_tb(error.__traceback__) if code and each.filename == code.co_filename]
    place = f" in line {frames[-1].lineno} of {Path(frames[-1].filename).name}" if frames else ""
    said = without_quotes(str(error))
    return f"{claim.name} raised {type(error).__name__}{place}{f': {said}' * bool(said)}"
