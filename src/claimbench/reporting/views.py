"""What a study adds to the tables, figures and terms that every study gets."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name

from claimbench.errors import InputError
from claimbench.measures import Check
from claimbench.packages import installed
from claimbench.reporting import by_layer
from claimbench.reporting.charts import Chart
from claimbench.reporting.tables import Table
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY

COMMON_TERMS = {
    "case": "One claim on one model, data set, role and layer. Square brackets after a value hold its 95% interval.",
    "control": "A check that is in no paper. It asks whether a claim means what it seems to, and casts doubt on the "
    "cases in which the claim holds and it does not.",
    "layer": "0 is the embedding output, and the highest is the model's last.",
    "replicates": "Holds on all of its main cases' data and layers, in a model in which the paper found it.",
    "main case": "A case that decides the answer: at the depths and on the data sets that the claim fixes.",
    "echo reading": "For a causal model: the sentence is fed twice, and the word is read in the second copy, where it "
    "has seen the whole sentence.",
    "variant": "What else sets a case apart, such as the source of an eraser, a corpus or a word.",
}


@dataclass(frozen=True)
class Brief:
    """A claim in one line of the closing table."""

    words: str  # at most 36 characters
    beside: Mapping[str, str] = field(default_factory=dict)  # a further value -> the words before its mean
    variants: str = ""  # a plural noun, if its further variants that fail are to be named
    scopes: Mapping[str, str] = field(default_factory=dict)  # an answer's scope -> the words for it
    either_way: tuple[str, str] | None = None  # for records in which it went by model: for a low and a high value
    is_in_full: bool = False  # it has a line even if it is a control, and another for the layers at which it holds

    def words_for(self, wanted: Check | None) -> str:
        return self.either_way[wanted.at_most is None] if self.either_way and wanted else self.words


@dataclass(frozen=True)
class Views:
    """A study's own tables, figures and words. Its functions get the study's cases alone, and must not load torch."""

    tables: Callable[[Record], Mapping[str, Table]] = lambda record: {}  # by the name of their files
    charts: Callable[[Record], Sequence[Chart]] = lambda record: ()  # such as `by_layer.charts`
    citation: str | None = None  # its paper in a heading. By default, as its TOML file has it
    heading: str = "Tables"  # above the tables
    roles: Sequence[str] = ()  # in the order in which they are read
    variants: Mapping[str, str] = field(default_factory=dict)  # claim -> the heading of its variants' column
    files: Sequence[str] = ()  # patterns such as "figures/map-*", so that a clash is found before a run
    briefs: Mapping[str, Brief] = field(default_factory=dict)  # by claim
    terms: Mapping[str, str] = field(default_factory=dict)  # its words, values and data sets, each explained
    examples: Callable[[str], Sequence[str]] = lambda dataset: ()  # only of data that the study may show


@functools.cache
def installed_views() -> dict[str, Views]:
    found = {OWN_STUDY: Views(charts=by_layer.charts, files=by_layer.FILES)}
    for study, package in installed().items():
        try:
            found[study] = resolve_name(package.views) if package.views else Views()
        except (ImportError, AttributeError) as error:
            raise InputError(f"the views of the study {study}, {package.views}, cannot be imported: {error}") from error
    return found


def views_in(record: Record) -> list[tuple[Views, Record]]:
    """Pair each installed study's views with its part of the record. A case of no stated study is shown to all."""
    views, parts = installed_views(), []
    for study in dict.fromkeys([*record.run.studies, *views]):
        cases = tuple(case for case in record.cases if record.study_of(case.key) in (study, ""))
        if study in views and cases:
            parts.append((views[study], Record(record.run, cases)))
    return parts


def brief(record: Record, claim: str) -> Brief:
    about = record.run.claim(claim)
    return installed_views().get(about.study, Views()).briefs.get(claim, Brief(about.statement))


def glossary(record: Record) -> dict[str, tuple[str, list[str]]]:
    """Term to its meaning and, for a data set, example sentences."""
    found = {term: (meaning, list[str]()) for term, meaning in COMMON_TERMS.items()}
    studies = {record.study_of(case.key) for case in record.cases}
    for study, views in installed_views().items():
        if study in studies:
            found |= {term: (meaning, list(views.examples(term))) for term, meaning in views.terms.items()}
    return dict(sorted(found.items(), key=lambda entry: entry[0].casefold()))
