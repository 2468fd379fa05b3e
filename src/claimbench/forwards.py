"""The import paths of release 0.1.0, forwarded to where the code is today. Nothing in claimbench uses them."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_PAIRS_DATA = "builtin captions grammar leads lexicon pairs pairs_file roles sick sick_file templates"
MODULES = {
    "analysis.tag_scores": "studies.tags.scores",
    "claims.between_models": "studies.traces.between_models",
    "claims.catalog": "core.registry",
    "claims.claim": "core.claim",
    "claims.pair_vectors": "studies.traces.pair_vectors",
    "claims.probing": "studies.traces.probing",
    "claims.profiles": "core.profiles",
    "claims.study": "core.study",
    "claims.tag_geometry": "studies.tags.geometry",
    "claims.tag_prediction": "studies.tags.prediction",
    "claims.tags": "studies.tags.study",
    "claims.traces": "studies.traces.study",
    "cli.paths": "files",
    **{f"corpora.{name}": f"studies.traces.data.{name}" for name in _PAIRS_DATA.split()},
    "corpora.raw_records": "studies.tags.data.raw_records",
    "corpora.tables": "corpora.table_file",
    "corpora.tags": "studies.tags.data.sentences",
    "corpora.tags_file": "studies.tags.data.tags_file",
    "encoders.masked_lm": "studies.tags.masked_lm",
    "encoders.tuning": "studies.tags.tuning",
    "plugin.options": "core.options",
    "plugin.plan": "core.plan",
    "plugin.provenance": "core.provenance",
    "reporting.history": "reporting.trend_views",
    "reporting.paper_tables": "studies.traces.views.paper_tables",
    "reporting.reading": "reporting.lookups",
    "results.history": "results.kept_runs",
    "sweep.progress": "sweep.scheduling",
}
# Names that did not move with the rest of their module. The functions at the end stand for those that have no heir.
NAMES = {
    "analysis.tag_scores": {"WORDS": "studies.tags.scores:WORD_COUNT"},
    "claims.profiles": {"layer_numbers": "core.layers:layer_numbers"},
    "cli.merge": {"write": "forwards:write", "summarize": "forwards:summarize", "LISTED": "core.finish:_FAILURES"},
    "corpora.reading": {
        "PAIR_COLUMNS": "studies.traces.data.pairs:PAIR_COLUMNS",
        "SENTENCE_COLUMNS": "studies.traces.data.pairs:SENTENCE_COLUMNS",
        "TAG_COLUMNS": "studies.tags.data.sentences:TAG_COLUMNS",
        "COLUMNS": "forwards:COLUMNS",
    },
    "corpora.tables": {"Table": "corpora.table_file:FileTable"},
    "encoders.embedding": {"unload": "encoders.resident:unload"},
    "encoders.masked_lm": {
        "Masked": "encoders.prediction:Prompt",
        "mask": "encoders.masking:mask",
        "logits": "encoders.masking:logits",
    },
    "plugin.options": {"OPTIONS": "forwards:OPTIONS"},
    "results.matching": {
        "study_of": "forwards:study_in_runs",
        "differences": "forwards:differences",
        "rename": "forwards:rename",
    },
    "reporting.charts": {"Rows": "reporting.chart_layout:Rows", "charts": "forwards:charts"},
    "reporting.reading": {"erasure": "studies.traces.views.paper_tables:erasure_words"}
    | {name: f"forwards:{name}" for name in ("entries", "about", "study_of", "incomplete", "roles", "datasets_of")},
    "results.compare": {
        "DEFAULT_TOLERANCE": "results.run:DEFAULT_TOLERANCE",
        "VERDICT_FLOOR": "results.decline:VERDICT_FLOOR",
        "RESEEDED": "results.decline:RESEEDED",
    },
}


def _today(home: str) -> Any:
    return resolve_name(f"claimbench.{home}")


def _offer_names(module: ModuleType, old: str) -> None:
    def released(name: str) -> Any:
        if name not in NAMES[old]:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return _today(NAMES[old][name])

    if old in NAMES:
        vars(module)["__getattr__"] = released


class _Moved(Loader):
    """An old name gives the very module of the new one, so that classes and patches are shared."""

    def exec_module(self, module: ModuleType) -> None:
        if (old := module.__name__.removeprefix("claimbench.")) in MODULES:
            sys.modules[module.__name__] = import_module(f"claimbench.{MODULES[old]}")
            _offer_names(sys.modules[module.__name__], old)


class _Stayed(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _offer_names(module, self.name.removeprefix("claimbench."))


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package == "claimbench" and (old in MODULES or old == "claims"):
            return ModuleSpec(name, _Moved(), is_package=old == "claims")
        if package == "claimbench" and old in NAMES and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _Stayed(name, str(spec.origin))
            return spec
        return None


def install() -> None:
    sys.meta_path.insert(0, _Finder())


def write(merged: Any, folder: Path, report: bool = True) -> Any:
    return _today("cli.merge:conclude")(merged, _today("core.finish:Ending").checked(folder, report)).record


def summarize(record: Any, gated: bool = False) -> int:
    print(_today("reporting.summary:summary")(record))
    return int(bool(_today("core.finish:failures")(record, gated) or _today("core.finish:shortfalls")(record)))


def charts(record: Any) -> list[Any]:
    return list(_today("reporting.contents:contents")(record).charts)


def entries(record: Any, field: str) -> dict[str, Any]:
    return record.run.get(field) or {}


def about(record: Any, field: str, name: str) -> dict[str, Any]:
    return entries(record, field).get(name) or {}


def study_of(record: Any, claim: str) -> str:
    return str(record.run.claim(claim).study)


def incomplete(record: Any) -> bool:
    return not record.run.complete


def roles(cases: Any) -> list[str | None]:
    return sorted({case.key.role for case in cases}, key=_today("reporting.lookups:role_order"))


def datasets_of(case: Any) -> list[str]:
    return list(_today("results.record:Record")({}, (case,)).rests_on(case).datasets)


def study_in_runs(claim: str, *runs: Any) -> str | None:
    return next(filter(None, (run.get("claims", {}).get(claim, {}).get("study") for run in runs)), None)


def differences(old_run: Any, new_run: Any) -> list[str]:
    records = (_today("results.record:Record")(run, ()) for run in (old_run, new_run))
    return list(_today("results.differences:differences")(*records))


def rename(key: Any, names: dict[str, str]) -> Any:
    return key._replace(model=names.get(key.model, key.model), variant=names.get(key.variant, key.variant))


def __getattr__(name: str) -> Any:
    """Constants that are made of today's, and so cannot be made before those are imported."""
    if name == "OPTIONS":
        options = [*_today("core.options:COMMON"), *_today("core.options:of_studies")()]
        return [(option.flag, dict(option.arguments)) for option in options]
    if name == "COLUMNS":
        reading = _today("corpora.reading")
        sentences = [column for columns in reading.SENTENCE_COLUMNS.values() for column in columns]
        return (*reading.PAIR_COLUMNS, *sentences, *reading.TAG_COLUMNS, "id")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
