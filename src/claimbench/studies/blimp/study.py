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
_AUTHORS = "Each sentence is scored as the authors did: after a space, and with the end token."
_OURS = "Each sentence is scored as it is written. The published figures have a space before it, and the end token."


class BlimpProtocol(Typed):
    causal_pairs: Annotated[int, Field(ge=2, le=data.PAIRS)]
    masked_pairs: Annotated[int, Field(ge=2, le=data.PAIRS)]
    authors_scoring: bool


class Blimp(Study):
    protocol_type = BlimpProtocol
    has_layers = reads_options_and_layers = False

    def load(self, name: str) -> Dataset:
        return data.read(
            self.public_files(name, [data.FILE])[0], max(self.protocol.causal_pairs, self.protocol.masked_pairs)
        )

    def download(self, dataset: str) -> str | None:
        return None if self.has_public_files(dataset, [data.FILE]) else "BLiMP (2 MB)"

    def variants(self, claim: str, dataset: str) -> list[str | None]:
        return [None, *data.phenomena()] if claim == "grammatical" else [*data.CONTRASTS]

    def _count(self, model: Model) -> int:
        return self.protocol.causal_pairs if model.source.objective == "causal" else self.protocol.masked_pairs

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        return Work(len(data.paradigms()) * self._count(model) * (18 if model.source.objective == "causal" else 300))

    def _scored(self, cell: Key, phenomenon: str) -> dict[str, tuple[Preferences, list[str]]]:
        """Give its paradigms' scores and ids. They are scored together, since one's sample may not fill a batch."""
        model, count = self.models[cell.model], self._count(self.models[cell.model])
        names, every = (
            [each.name for each in data.paradigms() if each.phenomenon == phenomenon],
            self.data(cell.dataset),
        )
        pairs = [pair for name in names for pair in [each for each in every.items if each.paradigm == name][:count]]
        lead = " " if (is_authors := self._is_authors(model)) else ""
        sides = [lead + pair.good for pair in pairs], [lead + pair.bad for pair in pairs]
        found = Preferences(**self.shared(cell, phenomenon, lambda: vars(Preferences.of(model, *sides, is_authors))))
        own = {name: [at for at, pair in enumerate(pairs) if pair.paradigm == name] for name in names}
        return {name: (found.pick(rows), [pairs[at].id for at in rows]) for name, rows in own.items()}

    def _is_authors(self, model: Model) -> bool:
        return self.protocol.authors_scoring and model.source.objective == "causal"

    def _accuracy(self, cell: Key, paradigms: Sequence[data.Paradigm]) -> Measurement:
        found: dict[str, tuple[Preferences, list[str]]] = {}
        phenomena = dict.fromkeys(each.phenomenon for each in paradigms)
        with progress_over_parts(f"BLiMP with {cell.model}", len(phenomena), "phenomena") as progress:
            for phenomenon in phenomena:
                found |= self._scored(cell, phenomenon)
                progress.update()
        scored, ids = zip(*(found[each.name] for each in paradigms), strict=True)
        count = self._count(self.models[cell.model])
        details: dict[str, Any] = {
            IS_SAMPLE: count < data.PAIRS,
            "human": round(fmean(each.human for each in paradigms), 3),
        }
        note = _AUTHORS if self._is_authors(self.models[cell.model]) else _OURS
        if count < data.PAIRS:
            note = f"A sample of {count} of each paradigm's {data.PAIRS:,} pairs, which the interval allows for. {note}"
        rows = [
            [each.name, len(own.usable), round(own.scores[own.usable].mean(), 4), each.human, each.gpt2_large]
            for each, own in zip(paradigms, scored, strict=True)
        ]
        tables = [{"title": "paradigms", "columns": _COLUMNS, "rows": rows}] if cell.variant else []
        details |= {"tables": tables, "note": note}
        groups = [each.name for each, own in zip(paradigms, ids, strict=True) for _ in own]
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
