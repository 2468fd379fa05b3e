"""A measurement for each claim."""

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from claimbench.core.causal import UNTRAINED_SEED
from claimbench.core.claim import Facts, Measurement
from claimbench.core.registry import Spec
from claimbench.corpora.languages import UNKNOWN
from claimbench.encoders.store import VectorStore
from claimbench.errors import NotApplicable
from claimbench.measures import Case, Key, Value
from claimbench.studies.traces import between_models, exporting, transfers
from claimbench.studies.traces.cells import TEMPLATES, TracesCells, family, is_between_datasets
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.data.pairs import PairSet
from claimbench.studies.traces.pair_vectors import (
    PairVectors,
    Place,
    Screened,
    first_pairs,
    require_cue,
    screen,
    targets_of,
    token_digests,
    unscreened,
)

if TYPE_CHECKING:
    from claimbench.analysis.erasure import Erasure
    from claimbench.studies.traces.probing import Probing


class Traces(TracesCells):
    fixtures = ("pair_vectors",)

    def cached(self, cell: Key, measure: Callable[[], Measurement]) -> Measurement:
        """Also name the rows that were left out. The file's order is no part of a cache key."""
        return super().cached(cell, measure).with_details(left_out=self._rows_left_out(cell))

    def _store(self, cell: Key | Place, also: Sequence[int] = (), untrained_seed: int | None = None) -> VectorStore:
        model = self.models[cell.model]
        layers = [layer for layer in self.layers(cell.model) if 0 <= layer <= model.source.layers]
        return self.protocol.store(model, [*layers, *also], untrained_seed, self.language_of(cell.dataset) or UNKNOWN)

    @lru_cache  # noqa: B019 - a study lives as long as its process
    def _screened(self, place: Place) -> Screened:
        data, role = self.data(place.dataset), str(place.role)
        if place.dataset in builtin.NAMES:
            return unscreened(data, role)
        reads_ahead = place.is_echo or self.models[place.model].source.objective != "causal"
        return screen(data, role, token_digests(self.models[place.model], targets_of(data)), reads_ahead)

    def _usable(self, cell: Key | Place, role: str | None = None) -> Screened:
        return self._screened(Place(cell.model, cell.dataset, role or cell.role, None, cell.is_echo))

    def _rows_left_out(self, cell: Key) -> dict[str, list[int | str]]:
        """Name the rows of the user's file that are not usable, by reason."""
        data, rows = self.data(cell.dataset), defaultdict(list)
        for index, reason in self._usable(cell).left_out.items():
            rows[reason].append(data.lines.get(data.ids[index]) or data.items[index].lemma)
        return {reason: sorted(own) for reason, own in sorted(rows.items())}

    def _kin(self, name: str) -> list[str]:
        """The other data sets of this run that share sentences with this one."""
        return [other for other in self.settings.datasets if other != name and family(other) == family(name)]

    def _require_cue(self, cell: Key | Place) -> None:
        if self.protocol.needs_echo(self.models[cell.model], cell.is_echo):
            require_cue(self.data(cell.dataset), str(cell.role))

    def _vectors(self, cell: Key | Place, count: int | None = None) -> PairVectors:
        """Read the cell's vectors, or those of its first `count` pairs."""
        self._require_cue(cell)
        kin, usable = [self.data(name) for name in self._kin(cell.dataset)], self._usable(cell)
        usable = replace(usable, groups=dict(list(usable.groups.items())[:count]))
        return PairVectors.read(self._store(cell), self.data(cell.dataset), cell, kin, usable)

    def _probing(self, vectors: PairVectors, cell: Key | Place, **options: Any) -> "Probing":
        from claimbench.studies.traces.probing import Probing

        model = self.models[cell.model]
        options |= {"standardize": self.protocol.standardizes(model), "groups": vectors.groups, "ids": vectors.ids}
        return Probing(vectors.array, vectors.words, self.protocol, self.seed, model.runtime.probe_device, **options)

    @lru_cache(maxsize=8)  # noqa: B019 - a study lives as long as its process
    def _shared(self, place: Place) -> "Probing":
        vectors, model = self._vectors(place).require_contrast(), self.models[place.model]
        key = [place.role, place.layer, place.is_echo, self.inputs([place.model], [place.dataset])]
        keep, details = partial(model.cache.arrays, "fits", key), vectors.details(self.protocol.standardizes(model))
        return self._probing(vectors, place, keep=keep, details=details)

    def pair_vectors(self, cell: Key) -> "Probing":
        """Give the model's vectors of the cell's word, at its layer, in both sentences of each pair."""
        return self._shared(Place.of(cell))

    @lru_cache  # noqa: B019
    def untrained(self, *names: str) -> "Traces":
        """Give this study with untrained models in the place of these."""
        twin = copy.copy(self)
        twin.models = {**self.models, **{name: self.models[name].untrained(UNTRAINED_SEED) for name in names}}
        return twin

    def is_mapped(self, cell: Key) -> bool:
        """Whether the report draws a map of the cell's vectors."""
        depth, in_figures = self.models[cell.model].source.layers, cell.dataset in TEMPLATES.values()
        return (in_figures or cell.dataset not in builtin.NAMES) and cell.layer in (1, depth // 2, depth)

    def check_options(self) -> None:
        if folder := self.context.options.get("save_erasers"):
            exporting.check_free(folder, list(self.cells("erased")))

    def save_eraser(self, cell: Key) -> None:
        """Export the cell's eraser, if the user asked for that."""
        if folder := self.context.options.get("save_erasers"):
            model = self.models[cell.model]
            about: dict[str, Any] = {"weights": model.weights, "commit": model.source.commit, "seed": self.seed}
            about |= {"data": self.data(cell.dataset).digest, "protocol": self.protocol.plain()}
            about |= {"dtype": model.dtype, "arguments": model.runtime.output_arguments}
            about["framing_tokens"] = model.framing_tokens
            exporting.export(folder, cell, self.pair_vectors(cell), about, model.in_place)

    def erasure_from_elsewhere(self, cell: Key) -> "Erasure":
        other, here = str(cell.plain.variant), self.pair_vectors(cell)
        elsewhere = cell._replace(dataset=other) if is_between_datasets(cell) else cell._replace(role=other)
        try:
            return self.pair_vectors(elsewhere).erasure_for(here)
        except NotApplicable as reason:
            raise NotApplicable(f"in the source, {other}, {reason}") from reason

    def _removed(self, transfer: Callable[[Key], Measurement], cell: Key) -> Value | None:
        try:
            found = transfer(cell)
        except NotApplicable:
            return None
        return self.spec.claims[cell.claim].judge(cell, self.facts(cell), found).values.get("removed")

    def transfer_difference(self, cell: Key, transfer: Callable[[Key], Measurement]) -> Measurement:
        """Set what the eraser removes in one model against what it does in another."""
        return between_models.difference(cell.claim, self._pairings[cell.claim][cell], partial(self._removed, transfer))

    def transfer_exception(self, cell: Key, transfer: Callable[[Key], Measurement]) -> Measurement:
        """Set what it removes at the cell's layer and role against what it does at others."""
        self.require(cell)
        compared = transfers.compared(cell, self.models[cell.model].source.layers)
        return transfers.lead(compared, partial(self._removed, transfer))

    @lru_cache  # noqa: B019
    def _matched(self, name: str) -> PairSet:
        return builtin.fully_matched(name, size=self.protocol.control_pairs)

    def _is_matched(self, cell: Key) -> bool:
        return cell.claim in ("beyond-position", "beyond-untrained") and cell.dataset in TEMPLATES.values()

    def content(self, cell: Key) -> list[Any]:
        return [*super().content(cell), *([self._matched(cell.dataset).digest] if self._is_matched(cell) else [])]

    def _matched_vectors(self, cell: Key, untrained_seed: int | None = None) -> PairVectors:
        self._require_cue(cell)
        kin = [self._matched(name) for name in self._kin(cell.dataset)]
        return PairVectors.read(self._store(cell, [0], untrained_seed), self._matched(cell.dataset), cell, kin)

    def matched_with_layer_0(self, cell: Key) -> tuple["Probing", "Probing"]:
        here, below = self._matched_vectors(cell).require_contrast(), self._matched_vectors(cell._replace(layer=0))
        return self._probing(here, cell), self._probing(below, cell)

    def trained_and_untrained(self, cell: Key) -> tuple["Probing", "Probing", str]:
        if self._is_matched(cell):
            trained = self._matched_vectors(cell).require_contrast()
            untrained, note = self._matched_vectors(cell, UNTRAINED_SEED), "On the matched templates."
        else:
            trained = self._vectors(cell, self.protocol.control_pairs).require_contrast()
            untrained, note = self._untrained_vectors(cell), "This data is not matched, so position helps both models."
        return self._probing(trained, cell), self._probing(untrained, cell), note

    def _untrained_vectors(self, cell: Key) -> PairVectors:
        names = cell.dataset, *self._kin(cell.dataset)
        (data, moved), *kin = (self._first_pairs(cell._replace(dataset=name)) for name in names)
        usable = Screened({moved[at]: group for at, group in self._usable(cell).groups.items() if at in moved}, {})
        store = self._store(cell, untrained_seed=UNTRAINED_SEED)
        return PairVectors.read(store, data, cell, [each for each, _ in kin], usable)

    def _first_pairs(self, cell: Key) -> tuple[PairSet, dict[int, int]]:
        data = self.data(cell.dataset)
        return first_pairs(data, [self._usable(cell, role) for role in data.roles], self.protocol.control_pairs)

    @classmethod
    def across_models(cls, spec: Spec, models: Mapping[str, Facts], cases: Sequence[Case]) -> Sequence[Case]:
        return between_models.rejudge(spec, models, cases)
