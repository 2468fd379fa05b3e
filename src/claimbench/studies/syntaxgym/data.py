"""Read test suites in SyntaxGym's JSON format: the authors' own, and the user's."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from claimbench.core.dataset import Dataset, rows_beside
from claimbench.corpora.downloading import RemoteFile
from claimbench.corpora.reading import Reading
from claimbench.corpora.text_files import read_text, tidy
from claimbench.errors import InputError
from claimbench.files import item_id, user_path
from claimbench.schema import explain
from claimbench.studies.syntaxgym.formulas import is_true
from claimbench.support.suite import FIXTURES

NAME = "syntaxgym"
_SOURCE = "https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6"
_SUITES = rows_beside(FIXTURES, NAME, "").items
CIRCUIT_OF: dict[str, str] = {row["suite"]: row["circuit"] for row in _SUITES}
FILES = [
    RemoteFile(path := f"test_suites/json/{row['suite']}.json", f"{_SOURCE}/{path}", row["sha256"]) for row in _SUITES
]


class Item(NamedTuple):
    suite: str
    number: int
    formula: str
    conditions: dict[str, dict[int, str]]  # the regions' texts, in their order

    @property
    def text(self) -> str:
        first = next(iter(self.conditions.values()))
        return f"{self.suite} {self.number}: {' '.join(filter(None, first.values()))}"

    @property
    def id(self) -> str:
        return item_id(self.text)


class _Region(BaseModel):
    region_number: int
    content: str


class _Condition(BaseModel):
    condition_name: str
    regions: list[_Region]


class _Item(BaseModel):
    item_number: int
    conditions: list[_Condition] = Field(min_length=1)


class _Prediction(BaseModel):
    formula: str


class _Meta(BaseModel):
    metric: Literal["sum"] = "sum"  # of the surprisals of a region's tokens


class _Suite(BaseModel):
    meta: _Meta = _Meta()
    predictions: list[_Prediction] = Field(min_length=1)
    items: list[_Item] = Field(min_length=1)


def _once(what: str, names: list[object]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{what} {repeated[0]} is there twice")


def _items(name: str, suite: _Suite) -> Iterator[Item]:
    """Give the items by number, or raise ValueError. As in the paper, the suite's first formula decides."""
    _once("item", [item.item_number for item in suite.items])
    for item in sorted(suite.items, key=lambda each: each.item_number):
        try:
            _once("the condition", [each.condition_name for each in item.conditions])
            conditions = {}
            for each in sorted(item.conditions, key=lambda each: each.condition_name):
                _once("region", [region.region_number for region in each.regions])
                regions = sorted(
                    (region.region_number, " ".join(tidy(region.content).split())) for region in each.regions
                )
                if not any(content for _, content in regions):
                    raise ValueError(f"the condition {each.condition_name} has no text")
                conditions[each.condition_name] = dict(regions)
            is_true(suite.predictions[0].formula, {each: dict.fromkeys(own, 0.0) for each, own in conditions.items()})
        except ValueError as error:
            raise ValueError(f"item {item.item_number}: {error}") from None
        yield Item(name, item.item_number, suite.predictions[0].formula, conditions)


def load(name: str, *contents: bytes) -> Dataset:
    suites = zip(CIRCUIT_OF, map(_Suite.model_validate_json, contents), strict=True)
    items = [item for each in suites for item in _items(*each)]
    return Dataset(name, items, "Hu, Gauthier, Qian, Wilcox and Levy (2020), who wrote and collected the test suites.")


def read_suite(source: str, reading: Reading) -> Dataset:
    text = read_text(path := user_path(source), reading.encoding)
    try:
        items = list(_items(path.stem, suite := _Suite.model_validate_json(text)))
    except ValidationError as error:
        raise InputError(f"{path} is no test suite in SyntaxGym's format: {explain(error)}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    note = f"Of its {len(suite.predictions)} formulas only the first counts." if suite.predictions[1:] else None
    return Dataset(path.stem, items, f"The user's file {path.name}.", language=reading.data_language, note=note)
