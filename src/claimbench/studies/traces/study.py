"""A measurement for each claim."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial, wraps
from typing import TYPE_CHECKING, Any

from claimbench.core.causal import UNTRAINED_SEED
from claimbench.core.claim import Facts, Measurement
from claimbench.core.spec import Spec
from claimbench.core.study import measured
from claimbench.corpora.languages import UNKNOWN
from claimbench.encoders.store import VectorStore
from claimbench.errors import NotApplicable
from claimbench.measures import Case, Key, Value
from claimbench.studies.traces import between_models, exceptions, exporting, in_map
from claimbench.studies.traces.cells import TEMPLATES, TracesCells, family, is_between_datasets
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.data.pairs import PairSet
from claimbench.studies.traces.pair_vectors import PairVectors, Site, first_pairs, require_cue, targets_of
from claimbench.studies.traces.screening import Screened, screen, token_digests, unscreened

if TYPE_CHECKING:
    from claimbench.analysis.erasure import Erasure
    from claimbench.studies.traces.probing import Probing


def _measured(method: Callable[["Traces", Key], Measurement]) -> Callable[["Traces", Key], Measurement]:
    """Measure as `measured` does, and name the rows that were left out. The file's order is no part of a cache key."""
    cached = measured(method)

    @wraps(method)
    def naming_rows(study: "Traces", cell: Key) -> Measurement:
        found, rows = cached(study, cell), study._rows_left_out(cell)
        return replace(found, details=found.details | {"left_out": rows}) if rows else found

    return naming_rows


class Traces(TracesCells):
    def _store(self, cell: Key | Site, also: Sequence[int] = (), untrained_seed: int | None = None) -> VectorStore:
        model = self.models[cell.model]
        layers = [layer for layer in self.layers(cell.model) if 0 <= layer <= model.source.layers]
        return self.protocol.store(model, [*layers, *also], untrained_seed, self.language_of(cell.dataset) or UNKNOWN)

    @lru_cache  # noqa: B019 - a study lives as long as its process
    def _screened(self, site: Site) -> Screened:
        data, role = self.data(site.dataset), str(site.role)
        if site.dataset in builtin.NAMES:
            return unscreened(data, role)
        reads_ahead = site.is_echo or self.models[site.model].source.objective != "causal"
        return screen(data, role, token_digests(self.models[site.model], targets_of(data)), reads_ahead)

    def _usable(self, cell: Key | Site, role: str | None = None) -> Screened:
        return self._screened(Site(cell.model, cell.dataset, role or cell.role, None, cell.is_echo))

    def _rows_left_out(self, cell: Key) -> dict[str, list[int | str]]:
        """Name the rows of the user's file that are not usable, by reason."""
        data, rows = self.data(cell.dataset), defaultdict(list)
        for index, reason in self._usable(cell).left_out.items():
            rows[reason].append(data.lines.get(data.items[index]) or data.items[index].lemma)
        return {reason: sorted(own) for reason, own in sorted(rows.items())}

    def texts(self, dataset: str) -> dict[str, str]:
        return self.data(dataset).texts

    def lines(self, dataset: str) -> dict[str, int]:
        data = self.data(dataset)
        return {id_: data.lines[pair] for id_, pair in zip(data.ids, data.items, strict=True) if data.lines}

    def _kin(self, name: str) -> list[str]:
        """The other data sets of this run that share sentences with this one."""
        return [other for other in self.settings.datasets if other != name and family(other) == family(name)]

    def _require_cue(self, cell: Key | Site) -> None:
        if self.protocol.needs_echo(self.models[cell.model], cell.is_echo):
            require_cue(self.data(cell.dataset), str(cell.role))

    def _vectors(self, cell: Key | Site, count: int | None = None) -> PairVectors:
        """Read the cell's vectors, or those of its first `count` pairs."""
        self._require_cue(cell)
        kin, usable = [self.data(name) for name in self._kin(cell.dataset)], self._usable(cell)
        usable = replace(usable, groups=dict(list(usable.groups.items())[:count]))
        return PairVectors.read(self._store(cell), self.data(cell.dataset), cell, kin, usable)

    def _probing(self, vectors: PairVectors, cell: Key | Site, **options: Any) -> "Probing":
        from claimbench.studies.traces.probing import Probing

        model = self.models[cell.model]
        options |= {"standardize": self.protocol.standardizes(model), "groups": vectors.groups, "ids": vectors.ids}
        return Probing(vectors.array, vectors.words, self.protocol, self.seed, model.runtime.probe_device, **options)

    @lru_cache(maxsize=4)  # noqa: B019 - a study lives as long as its process
    def _shared(self, site: Site) -> tuple["Probing", dict[str, Any]]:
        vectors = self._vectors(site).require_contrast()
        key = [site.role, site.layer, site.is_echo, self.inputs([site.model], [site.dataset])]
        keep = partial(self.models[site.model].cache.arrays, "fits", key)
        return self._probing(vectors, site, keep=keep), vectors.details(
            self.protocol.standardizes(self.models[site.model])
        )

    def _at(self, cell: Key) -> "Probing":
        return self._shared(Site.of(cell))[0]

    @_measured
    def separable(self, cell: Key) -> Measurement:
        probing, details = self._shared(Site.of(cell))
        return replace(probing.separable(), details=details)

    @_measured
    def erased(self, cell: Key) -> Measurement:
        depth = self.models[cell.model].source.layers
        in_figures = cell.dataset in TEMPLATES.values() or cell.dataset not in builtin.NAMES
        return self._at(cell).erased(with_map=in_figures and cell.layer in (1, depth // 2, depth))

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
            exporting.export(folder, cell, self._at(cell), about, model.in_place)

    @_measured
    def closer(self, cell: Key) -> Measurement:
        return self._noted(cell, self._at(cell).closer())

    @_measured
    def preserved(self, cell: Key) -> Measurement:
        return self._noted(cell, self._at(cell).preserved())

    def _noted(self, cell: Key, found: Measurement) -> Measurement:
        note = self._shared(Site.of(cell))[1].get("note")
        return replace(found, details=found.details | {"note": note}) if note else found

    def _from_elsewhere(self, cell: Key) -> "Erasure":
        other, here = str(cell.plain.variant), self._at(cell)
        elsewhere = cell._replace(dataset=other) if is_between_datasets(cell) else cell._replace(role=other)
        try:
            return self._at(elsewhere).erasure_for(here)
        except NotApplicable as reason:
            raise NotApplicable(f"in the source, {other}, {reason}") from reason

    @_measured
    def transfer(self, cell: Key) -> Measurement:
        return self._at(cell).transfer(self._from_elsewhere(cell))

    @_measured
    def beyond_ceiling(self, cell: Key) -> Measurement:
        return self._at(cell).beyond_ceiling(self._from_elsewhere(cell))

    def _removed(self, transfer: Key) -> Value | None:
        try:
            found = self.transfer(transfer)
        except NotApplicable:
            return None
        return self.spec.claims[transfer.claim].judge(transfer, self.facts(transfer), found).values.get("removed")

    def transfer_difference(self, cell: Key) -> Measurement:
        return between_models.difference(cell.claim, self._pairings[cell.claim][cell], self._removed)

    def transfer_exception(self, cell: Key) -> Measurement:
        self.require(cell)
        return exceptions.lead(exceptions.compared(cell, self.models[cell.model].source.layers), self._removed)

    @_measured
    def apart_in_map(self, cell: Key) -> Measurement:
        return in_map.apart(self._at(cell))

    def nouns_blur(self, cell: Key) -> Measurement:
        nouns = cell._replace(claim=in_map.APART)
        return in_map.less_apart(self.apart_in_map(nouns), self.apart_in_map(nouns._replace(role="verb")))

    @_measured
    def erased_fresh(self, cell: Key) -> Measurement:
        return self._at(cell).erased_fresh()

    @_measured
    def erased_nonlinear(self, cell: Key) -> Measurement:
        return self._at(cell).erased_nonlinear()

    @_measured
    def closer_than_random(self, cell: Key) -> Measurement:
        return self._at(cell).closer_than_random()

    @_measured
    def no_leak(self, cell: Key) -> Measurement:
        return self._at(cell).no_leak()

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

    @_measured
    def beyond_position(self, cell: Key) -> Measurement:
        here, below = self._matched_vectors(cell).require_contrast(), self._matched_vectors(cell._replace(layer=0))
        return self._probing(here, cell).beyond_position(self._probing(below, cell))

    @_measured
    def beyond_untrained(self, cell: Key) -> Measurement:
        if self._is_matched(cell):
            trained = self._matched_vectors(cell).require_contrast()
            untrained, note = self._matched_vectors(cell, UNTRAINED_SEED), "On the matched templates."
        else:
            trained = self._vectors(cell, self.protocol.control_pairs).require_contrast()
            untrained, note = self._untrained_vectors(cell), "This data is not matched, so position helps both models."
        found = self._probing(trained, cell).beyond_untrained(self._probing(untrained, cell))
        return replace(found, details=found.details | {"note": note})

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
