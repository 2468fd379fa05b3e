"""Which cases the study has, what each rests on, and what they cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

from claimbench.core.claim import Facts
from claimbench.core.study import Study, Work
from claimbench.errors import NotApplicable
from claimbench.measures import Dependencies, Key
from claimbench.models.model import Model
from claimbench.studies.traces import in_map, transfers
from claimbench.studies.traces.data import builtin, sick
from claimbench.studies.traces.data.pairs import ROLES, PairSet
from claimbench.studies.traces.protocol import TracesProtocol

UNTRAINED = "traces-beyond-untrained"  # it has a case for each claim that it qualifies, at each of its sites
TEMPLATES = {"passive": "templ-pas", "negation": "templ-neg"}
_ROLE_TRANSFER, _ROLE_SOURCE = ("templ-neg", "subject"), "verb"  # the one that the paper shows
# For the forecast: pairs in a set, tokens in a sentence, and a case of 1,000 pairs on a model of BERT-base's size.
_BUILT_IN_PAIRS, _TOKENS, _CASE_SECONDS, _BASE_SIZE = {"templ": 1000, "captions": 300, "sick": 300}, 12, 0.9, 1e8


class TracesCells(Study):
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
        whole = transfers.whole_of(claim)
        if whole == "transfer-role":
            return [other for other in self._roles(dataset) if other != role]
        if whole == "beyond-ceiling" and (dataset, role) == _ROLE_TRANSFER:
            return [_ROLE_SOURCE]
        return self._sources(dataset, role) if claim in (*transfers.HALVES, *transfers.EXCEPTIONS) else [None]

    def _is_about(self, cell: Key) -> bool:
        """Tell whether the cell's claim is about its kind of model."""
        kind = self.models[cell.model].source.objective, self._alternation(cell.dataset)
        if cell.claim in transfers.EXCEPTIONS:
            return kind[0] != "translation"
        return cell.claim not in transfers.HALVES or cell.claim == transfers.half_for(cell.claim, *kind)

    def _is_in_scope(self, cell: Key) -> bool:
        """Tell whether the claim is about this data set, role and layer."""
        source, alternation = self.models[cell.model].source, self._alternation(cell.dataset)
        is_last, is_template = cell.layer in (None, source.layers), cell.dataset in TEMPLATES.values()
        if cell.claim in in_map.CLAIMS:
            return is_template and is_last and cell.claim == in_map.claim_for(source.objective, alternation, cell.role)
        if cell.claim == transfers.LAST_LAYER:
            lower = transfers.compared(cell, source.layers)[1].layer
            has_lower = lower is None or (lower != cell.layer and lower in self.layers(cell.model))
            return cell.dataset in builtin.NAMES and is_last and has_lower
        if cell.claim == transfers.NEGATED_SUBJECT:
            return cell.dataset in builtin.NAMES and (alternation, cell.role) == ("negation", "subject")
        return is_template or cell.claim != "beyond-position"

    def _grid(self, claim: str, model: str) -> Iterator[Key]:
        for dataset in self.settings.datasets:
            for role in self._roles(dataset):
                layers: Sequence[int | None] = self.layers(model) or [None]
                for layer, variant in product(layers, self._variants(claim, dataset, role)):
                    if self._is_in_scope(cell := Key(claim, model, dataset, role, layer, variant)):
                        yield from self.protocol.input_formats(self.models[model], cell)

    def cells(self, claim: str) -> Iterator[Key]:
        if claim in (UNTRAINED, *transfers.BETWEEN_MODELS):
            yield from self.qualified_cells if claim == UNTRAINED else self._pairings[claim]
            return
        for model in self.models:
            grid = list(self._grid(claim, model))
            # A model of the other kind gets one case without a role, which says so.
            yield from list(filter(self._is_about, grid)) or [Key(claim, model, cell.dataset) for cell in grid[:1]]

    def require(self, cell: Key) -> None:
        super().require(cell)
        if not self._is_about(cell):
            is_exception = cell.claim in transfers.EXCEPTIONS
            raise NotApplicable("it is about language models" if is_exception else transfers.why_not(cell.claim))

    @cached_property
    def _pairings(self) -> dict[str, dict[Key, tuple[Key, ...]]]:
        models = {name: vars(model.source) for name, model in self.models.items()}
        compared = [cell for claim in transfers.BETWEEN_DATASETS for cell in self.cells(claim)]
        return {claim: transfers.pairings(claim, models, compared) for claim in transfers.BETWEEN_MODELS}

    @cached_property
    def qualified_cells(self) -> dict[Key, list[Key]]:
        """For each cell of the untrained control, those of its claim. A transfer may have several."""
        control, found = self.spec.claims[UNTRAINED], defaultdict(list)
        for claim in (
            each for each in (str(control.qualifies), *control.also_qualifies) if each not in self.settings.skip
        ):
            for cell in (cell for cell in self.cells(claim) if cell.role):
                found[cell._replace(claim=UNTRAINED, variant=claim).read_as(cell.is_echo)].append(cell)
        return dict(found)

    def datasets_of(self, cell: Key) -> list[str]:
        if cell.claim == UNTRAINED:
            return [name for each in self.qualified_cells[cell] for name in self.datasets_of(each)]
        if cell.claim in transfers.BETWEEN_MODELS:
            return [name for transfer in self._pairings[cell.claim][cell] for name in self.datasets_of(transfer)]
        return [cell.dataset, str(cell.plain.variant)] if is_between_datasets(cell) else [cell.dataset]

    def rests_on(self, cell: Key) -> Dependencies:
        if cell.claim == UNTRAINED:
            return Dependencies.joined([self.rests_on(each) for each in self.qualified_cells[cell]])
        if cell.claim in transfers.BETWEEN_MODELS:
            return transfers.dependencies(cell, self._pairings[cell.claim][cell])
        read = [cell, cell._replace(layer=0)] if cell.claim == "beyond-position" else [cell]
        if cell.claim in transfers.EXCEPTIONS:
            read = transfers.compared(cell, self.models[cell.model].source.layers)
        return Dependencies.of(read, self.datasets_of(cell))

    def facts(self, cell: Key) -> Facts:
        stand_in = any(transfers.is_stand_in(vars(self.models[name].source)) for name in self.rests_on(cell).models)
        own = {"alternation": self._alternation(cell.dataset), "eraser": self.protocol.eraser, "stand_in": stand_in}
        return {**super().facts(cell), **own}

    def group(self, cell: Key) -> tuple[int, str]:
        if cell.claim == UNTRAINED:
            # A transfer would wait for the worker that embeds the templates with the untrained model.
            own = self.qualified_cells[cell][0]
            return (4, family(cell.dataset)) if len(set(map(family, self.datasets_of(cell)))) > 1 else self.group(own)
        if cell.claim in transfers.BETWEEN_MODELS:
            return 4, "between models"
        if cell.claim in ("beyond-position", "beyond-untrained"):
            return 3, cell.claim
        return 1 if cell.dataset in TEMPLATES.values() else 2, family(cell.dataset)

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        def pairs(name: str) -> int:
            if name in builtin.NAMES:
                return min(self.protocol.pairs, _BUILT_IN_PAIRS.get(family(name), self.protocol.pairs))
            return len({(pair.a, pair.b) for pair in self.data(name).items})

        read = {(cell.dataset, cell.claim if self.group(cell)[0] == 3 else "") for cell in cells}
        sentences = sum(
            2 * pairs(name) if not again else 3 * min(pairs(name), self.protocol.control_pairs) for name, again in read
        )
        sentences += sum(2 * pairs(name) for name in {cell.dataset for cell in cells if cell.claim == UNTRAINED})
        width = min(1.0, model.source.size / _BASE_SIZE) ** 0.5
        seconds = sum(_CASE_SECONDS * width * pairs(cell.dataset) / 1000 for cell in cells)
        return Work(sentences * _TOKENS * (1 + self.protocol.echoes(model)), seconds=seconds)

    def download(self, dataset: str) -> str | None:
        if dataset in builtin.NAMES and family(dataset) == "sick" and not sick.present(self.context.data_dir):
            return "SICK (2 MB unpacked)"
        return None


def is_between_datasets(cell: Key) -> bool:
    if transfers.whole_of(cell.claim) == "beyond-ceiling":
        return bool(cell.variant) and (cell.dataset, cell.role) != _ROLE_TRANSFER
    return bool(cell.variant) and cell.claim in (*transfers.BETWEEN_DATASETS, *transfers.EXCEPTIONS)


def family(name: str) -> str:
    return name.partition("-")[0] if name in builtin.NAMES else f"own {name}"
