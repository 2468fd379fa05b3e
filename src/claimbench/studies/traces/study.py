"""The study's cells, and a measurement for each claim."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial, wraps
from itertools import product
from typing import TYPE_CHECKING, Any

from claimbench.core.claim import Facts, Measurement
from claimbench.core.spec import Spec
from claimbench.core.study import Study, Work, measured
from claimbench.corpora.languages import UNKNOWN
from claimbench.encoders.store import VectorStore
from claimbench.errors import NotApplicable
from claimbench.measures import Case, Dependencies, Key, Value
from claimbench.models.model import Model
from claimbench.models.model_args import without_placement
from claimbench.studies.traces import between_models, exporting, rivals
from claimbench.studies.traces.data import builtin, sick_file
from claimbench.studies.traces.data.pairs import ROLES, PairSet
from claimbench.studies.traces.pair_vectors import PairVectors, Site, first_pairs, require_cue, targets_of
from claimbench.studies.traces.protocol import TracesProtocol
from claimbench.studies.traces.screening import Screened, screen, unscreened

if TYPE_CHECKING:
    from claimbench.analysis.erasure import Erasure
    from claimbench.studies.traces.probing import Probing

TEMPLATES = {"passive": "templ-pas", "negation": "templ-neg"}
_ROLE_TRANSFER, _ROLE_SOURCE = ("templ-neg", "subject"), "verb"  # the one that the paper shows
# For the forecast: pairs in a set, tokens in a sentence, and a case of 1,000 pairs on a model of BERT-base's size.
_BUILT_IN_PAIRS, _TOKENS, _CASE_SECONDS, _BASE_SIZE = {"templ": 1000, "captions": 300, "sick": 300}, 12, 0.9, 1e8
_UNTRAINED_SEED = 0  # the untrained model is part of the benchmark, like the data: --seed does not change it


def _measured(method: Callable[["Traces", Key], Measurement]) -> Callable[["Traces", Key], Measurement]:
    """Measure as `measured` does, and name the rows that were left out. The file's order is no part of a cache key."""
    cached = measured(method)

    @wraps(method)
    def naming_rows(study: "Traces", cell: Key) -> Measurement:
        found, rows = cached(study, cell), study._rows_left_out(cell)
        return replace(found, details=found.details | {"left_out": rows}) if rows else found

    return naming_rows


class Traces(Study):
    data_type = PairSet
    protocol_type = TracesProtocol
    protocol: TracesProtocol
    reads_options_and_layers = False

    def load(self, name: str) -> PairSet:
        return builtin.load(name, size=self.protocol.pairs, data_dir=self.context.data_dir)

    def _alternation(self, name: str) -> str | None:
        return builtin.alternation(name) if name in builtin.NAMES else self.data(name).alternation

    def _roles(self, name: str) -> Sequence[str]:
        return ROLES if name in builtin.NAMES else self.data(name).roles

    def _sources(self, target: str, role: str) -> list[str]:
        """Data sets whose eraser is tried on this one: the templates, or the user's others of its alternation."""
        alternation = self._alternation(target)
        if alternation not in TEMPLATES or target in TEMPLATES.values():
            return []
        if target in builtin.NAMES:
            return [TEMPLATES[alternation]]
        others = (name for name in self.settings.datasets if name != target and self._alternation(name) == alternation)
        return [name for name in others if role in self._roles(name)]

    def _variants(self, claim: str, dataset: str, role: str) -> Sequence[str | None]:
        if claim == "transfer-role":
            return [other for other in self._roles(dataset) if other != role]
        if claim == "beyond-ceiling" and (dataset, role) == _ROLE_TRANSFER:
            return [_ROLE_SOURCE]
        return self._sources(dataset, role) if claim in ("transfer-dataset", "beyond-ceiling") else [None]

    def cells(self, claim: str) -> Iterator[Key]:
        if claim in rivals.NEEDS:
            yield from self._pairings[claim]
            return
        for model in self.models:
            for dataset in self.settings.datasets:
                if claim == "beyond-position" and dataset not in TEMPLATES.values():
                    continue
                for role in self._roles(dataset):
                    variants = self._variants(claim, dataset, role)
                    layers: Sequence[int | None] = self.layers(model) or [None]
                    for layer, variant in product(layers, variants):
                        cell = Key(claim, model, dataset, role, layer, variant)
                        yield from self.protocol.input_formats(self.models[model], cell)

    @cached_property
    def _pairings(self) -> dict[str, dict[Key, tuple[Key, ...]]]:
        models = {name: vars(model.source) for name, model in self.models.items()}
        transfers = list(self.cells("transfer-dataset"))
        return {claim: rivals.pairings(claim, models, transfers) for claim in rivals.NEEDS}

    def datasets_of(self, cell: Key) -> list[str]:
        if cell.claim in rivals.NEEDS:
            return [name for transfer in self._pairings[cell.claim][cell] for name in self.datasets_of(transfer)]
        return [cell.dataset, str(cell.plain.variant)] if _is_between_datasets(cell) else [cell.dataset]

    def rests_on(self, cell: Key) -> Dependencies:
        if cell.claim in rivals.NEEDS:
            return rivals.dependencies(cell, self._pairings[cell.claim][cell])
        read = [cell, cell._replace(layer=0)] if cell.claim == "beyond-position" else [cell]
        return Dependencies.of(read, self.datasets_of(cell))

    def facts(self, cell: Key) -> Facts:
        return {**super().facts(cell), "alternation": self._alternation(cell.dataset), "eraser": self.protocol.eraser}

    def group(self, cell: Key) -> tuple[int, str]:
        if cell.claim in rivals.NEEDS:
            return 4, "between models"
        if cell.claim in ("beyond-position", "beyond-untrained"):
            return 3, cell.claim
        return 1 if cell.dataset in TEMPLATES.values() else 2, _family(cell.dataset)

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        def pairs(name: str) -> int:
            if name in builtin.NAMES:
                return min(self.protocol.pairs, _BUILT_IN_PAIRS.get(_family(name), self.protocol.pairs))
            return len({(pair.a, pair.b) for pair in self.data(name).items})

        read = {(cell.dataset, cell.claim if self.group(cell)[0] == 3 else "") for cell in cells}
        sentences = sum(
            2 * pairs(name) if not again else 3 * min(pairs(name), self.protocol.control_pairs) for name, again in read
        )
        width = min(1.0, model.source.size / _BASE_SIZE) ** 0.5
        seconds = sum(_CASE_SECONDS * width * pairs(cell.dataset) / 1000 for cell in cells)
        return Work(sentences * _TOKENS * (1 + self.protocol.echoes(model)), seconds=seconds)

    def download(self, dataset: str) -> str | None:
        if dataset in builtin.NAMES and _family(dataset) == "sick" and not sick_file.present(self.context.data_dir):
            return "SICK (2 MB unpacked)"
        return None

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
        return screen(data, role, self._store(site).tokens(targets_of(data)), reads_ahead)

    def _usable(self, cell: Key | Site, role: str | None = None) -> Screened:
        return self._screened(Site(cell.model, cell.dataset, role or cell.role, None, cell.is_echo))

    def _rows_left_out(self, cell: Key) -> dict[str, list[int | str]]:
        """Name the rows of the user's file that are not usable, by reason."""
        data, rows = self.data(cell.dataset), defaultdict(list)
        for index, reason in self._usable(cell).left_out.items():
            rows[reason].append(data.lines.get(data.items[index]) or data.items[index].lemma)
        return {reason: sorted(own) for reason, own in sorted(rows.items())}

    def _kin(self, name: str) -> list[str]:
        """The other data sets of this run that share sentences with this one."""
        return [other for other in self.settings.datasets if other != name and _family(other) == _family(name)]

    def _require_cue(self, cell: Key | Site) -> None:
        if self.protocol.echoes(self.models[cell.model]) and not cell.is_echo:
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
        options |= {"standardize": self.protocol.standardizes(model), "groups": vectors.groups}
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
            about |= {"dtype": model.dtype, "arguments": without_placement(model.runtime.arguments)}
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
        elsewhere = cell._replace(dataset=other) if _is_between_datasets(cell) else cell._replace(role=other)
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

    def transfer_difference(self, cell: Key) -> Measurement:
        def removed(transfer: Key) -> Value | None:
            try:
                found = self.transfer(transfer)
            except NotApplicable:
                return None
            return self.spec.claims[transfer.claim].judge(transfer, self.facts(transfer), found).values.get("removed")

        return between_models.difference(cell.claim, self._pairings[cell.claim][cell], removed)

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

    def content(self, cell: Key) -> list[Any]:
        matched = [self._matched(cell.dataset).digest] if cell.claim == "beyond-position" else []
        return [*super().content(cell), *matched]

    @_measured
    def beyond_position(self, cell: Key) -> Measurement:
        self._require_cue(cell)
        store, data = self._store(cell, also=[0]), self._matched(cell.dataset)
        kin = [self._matched(name) for name in self._kin(cell.dataset)]
        here, below = (PairVectors.read(store, data, at, kin) for at in (cell, cell._replace(layer=0)))
        return self._probing(here.require_contrast(), cell).beyond_position(self._probing(below, cell))

    @_measured
    def beyond_untrained(self, cell: Key) -> Measurement:
        count = self.protocol.control_pairs
        trained = self._vectors(cell, count).require_contrast()
        names = cell.dataset, *self._kin(cell.dataset)
        (data, moved), *kin = (self._first_pairs(cell._replace(dataset=name)) for name in names)
        usable = Screened({moved[at]: group for at, group in self._usable(cell).groups.items() if at in moved}, {})
        store = self._store(cell, untrained_seed=_UNTRAINED_SEED)
        untrained = PairVectors.read(store, data, cell, [each for each, _ in kin], usable)
        return self._probing(trained, cell).beyond_untrained(self._probing(untrained, cell))

    def _first_pairs(self, cell: Key) -> tuple[PairSet, dict[int, int]]:
        data = self.data(cell.dataset)
        return first_pairs(data, [self._usable(cell, role) for role in data.roles], self.protocol.control_pairs)

    @classmethod
    def across_models(cls, spec: Spec, models: Mapping[str, Facts], cases: Sequence[Case]) -> Sequence[Case]:
        return between_models.rejudge(spec, models, cases)


def _is_between_datasets(cell: Key) -> bool:
    if cell.claim == "beyond-ceiling":
        return (cell.dataset, cell.role) != _ROLE_TRANSFER
    return cell.claim == "transfer-dataset"


def _family(name: str) -> str:
    return name.partition("-")[0] if name in builtin.NAMES else f"own {name}"
