"""A case for all of BLiMP and one for each phenomenon, on a sample of each paradigm's pairs."""

from collections.abc import Sequence
from itertools import chain
from statistics import fmean
from typing import Annotated, Any

from pydantic import Field

from claimbench.core.claim import Measurement
from claimbench.core.dataset import Dataset
from claimbench.core.preferences import Preferences
from claimbench.core.study import Study, Work, measured
from claimbench.measures import IS_SAMPLE, Key
from claimbench.models.model import Model
from claimbench.schema import Typed
from claimbench.studies.blimp import data
from claimbench.support.progress import progress_over_parts

_COLUMNS = ["paradigm", "pairs", "accuracy", "human agreement", "published for gpt2-large"]


class BlimpProtocol(Typed):
    causal_pairs: Annotated[int, Field(ge=2, le=data.PAIRS)]
    masked_pairs: Annotated[int, Field(ge=2, le=data.PAIRS)]


class Blimp(Study):
    protocol_type = BlimpProtocol
    has_layers = reads_options_and_layers = False

    def load(self, name: str) -> Dataset:
        return data.read(self.public_files(name, [data.FILE])[0], max(self.protocol.plain().values()))

    def download(self, dataset: str) -> str | None:
        return None if self.has_public_files(dataset, [data.FILE]) else "BLiMP (2 MB)"

    def variants(self, claim: str, dataset: str) -> list[str | None]:
        return [None, *data.phenomena()] if claim == "grammatical" else [*data.CONTRASTS]

    def _count(self, model: Model) -> int:
        return self.protocol.causal_pairs if model.source.objective == "causal" else self.protocol.masked_pairs

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        return Work(len(data.paradigms()) * self._count(model) * (18 if model.source.objective == "causal" else 300))

    def _scored(self, cell: Key, paradigm: str) -> tuple[Preferences, list[str]]:
        model, every = self.models[cell.model], self.data(cell.dataset).items
        _, ids, good, bad = zip(
            *[pair for pair in every if pair.paradigm == paradigm][: self._count(model)], strict=True
        )
        return Preferences(**self.shared(cell, paradigm, lambda: vars(Preferences.of(model, good, bad)))), list(ids)

    def _accuracy(self, cell: Key, paradigms: Sequence[data.Paradigm]) -> Measurement:
        found = []
        with progress_over_parts(f"BLiMP with {cell.model}", len(paradigms), "paradigms") as progress:
            for each in paradigms:
                found.append(self._scored(cell, each.name))
                progress.update()
        scored, ids = zip(*found, strict=True)
        count = self._count(self.models[cell.model])
        details: dict[str, Any] = {
            IS_SAMPLE: count < data.PAIRS,
            "human": round(fmean(each.human for each in paradigms), 3),
        }
        note = f"A sample of {count} of each paradigm's {data.PAIRS:,} pairs, which the interval allows for."
        rows = [
            [each.name, len(own.usable), round(own.scores[own.usable].mean(), 4), each.human, each.gpt2_large]
            for each, own in zip(paradigms, scored, strict=True)
        ]
        tables = [{"title": "paradigms", "columns": _COLUMNS, "rows": rows}] if cell.variant else []
        details |= {"tables": tables, "note": note if count < data.PAIRS else None}
        groups = [each.name for each in paradigms for _ in range(count)]
        return sum(scored[1:], scored[0]).accuracy([*chain(*ids)], groups, **details)

    @measured
    def grammatical(self, cell: Key) -> Measurement:
        return self._accuracy(cell, [each for each in data.paradigms() if cell.variant in (None, each.phenomenon)])

    @measured
    def harder(self, cell: Key) -> Measurement:
        sides = ([each for each in data.paradigms() if each.fits(side)] for side in data.CONTRASTS[str(cell.variant)])
        easier, harder = (self._accuracy(cell, paradigms) for paradigms in sides)
        values = {"easier": easier.values["accuracy"], "harder": harder.values["accuracy"]}
        details = {name: easier.details[name] for name in (IS_SAMPLE, "note")}
        return Measurement({"drop": values["easier"].minus(values["harder"]), **values}, details)
