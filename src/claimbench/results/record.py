"""results.json: the one record of a run (docs/reference/results.md)."""

import functools
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from claimbench.errors import InputError
from claimbench.files import write_text
from claimbench.measures import Case, Dependencies, Key
from claimbench.results import storage
from claimbench.results.failures import Failure, failures
from claimbench.results.findings import Finding, findings
from claimbench.results.run import OWN_STUDY, DatasetInfo, Run
from claimbench.results.upgrade import upgrade
from claimbench.schema import explain
from claimbench.support.sequences import grouped

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Record:
    """The results of a run: how it was made, each case, and from those each claim's answer."""

    run: Run
    cases: tuple[Case, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "run", Run.model_validate(self.run))  # it may be given as plain JSON

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and (self.run, self.cases) == (other.run, other.cases)

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The answers for each claim and model. They are derived from the cases, and so cannot disagree with them."""
        return findings(self.run, [(case, self.datasets_of(case)) for case in self.cases])

    @functools.cached_property
    def by_claim(self) -> dict[tuple[str | None, str], list[Case]]:
        """The cases by their claim and model."""
        return grouped(self.cases, lambda case: (case.key.claim, case.key.model))

    def finding(self, claim: str, model: str, scope: str | None = None) -> Finding | None:
        """Give the answer for `claim` and `model` on one `scope`, a phenomenon or data set, or else their first."""
        found = (each for each in self.findings if (each.claim, each.model) == (claim, model))
        return next((each for each in found if scope in (None, each.scope)), None)

    def rows(self) -> list[dict[str, Any]]:
        """Give a flat dict for each case, for a data frame. A value's interval is under NAME_low and NAME_high."""
        return [case.row() for case in self.cases]

    def failures(self, comparison: Any = None, most: int | None = None) -> list[Failure]:
        """List the items that went wrong, as failures.csv does. With the gate's `comparison`, flips come first.

        The built-in controls are left out, since one item's score says nothing there. With `most`, it gives only so
        many, and each text once.
        """
        about = self.run.claim
        own = (
            each for each in self.cases if not about(each.key.claim).qualifies or self.study_of(each.key) == OWN_STUDY
        )
        return failures(own, comparison.flips if comparison else (), most)

    def without_text(self) -> "Record":
        """Give the record without its items' sentences."""
        return replace(self, cases=tuple(case.without_text() for case in self.cases))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the record as a results file at `path`."""
        save(self, Path(path).expanduser())

    def __repr__(self) -> str:
        return f"<Record of {len(self.cases)} cases on {', '.join(dict.fromkeys(c.key.model for c in self.cases))}>"

    def study_of(self, key: Key) -> str:
        """Name the case's study, or give "" if the record does not say."""
        return self.run.claim(key.claim).study

    def rests_on(self, case: Case) -> Dependencies:
        """Give the models, data sets and layers that a case was measured from."""
        return case.rests_on or Dependencies.of([case.key])

    def datasets_of(self, case: Case) -> dict[str, DatasetInfo]:
        return {name: self.run.dataset(self.study_of(case.key), name) for name in self.rests_on(case).datasets}


def save(record: Record, path: Path) -> None:
    """Write the record with one case a line, so that a committed baseline has readable diffs."""
    run = json.dumps(record.run.plain(), indent=1, ensure_ascii=False, allow_nan=False)
    sets, cases, noise = storage.pack(record.cases)
    parts = {"run": run, "findings": as_lines(each.to_json() for each in record.findings), "cases": as_lines(cases)}
    parts |= {"items": as_lines(sets)} if sets else {}
    write_text(path, as_file(parts | {"noise": json.dumps(noise)}))


def as_file(parts: dict[str, str]) -> str:
    """Join the parts of a results file, each of which is JSON already."""
    return f'{{"format": {FORMAT}' + "".join(f',\n"{name}": {text}' for name, text in parts.items()) + "}\n"


def as_lines(entries: Iterable[object]) -> str:
    lines = (json.dumps(entry, separators=(",", ":"), ensure_ascii=False, allow_nan=False) for entry in entries)
    return "[\n" + ",\n".join(lines) + "\n]"


def _not_a_number(name: str) -> float:
    raise ValueError(f"it holds {name}")


def load(path: Path) -> Record:
    path = path / "results.json" if path.is_dir() else path
    try:
        data = json.loads(path.read_bytes(), parse_constant=_not_a_number)
        if data["format"] != FORMAT:
            raise InputError(f"{path} has results format {data['format']!r}; this claimbench reads format {FORMAT}")
        cases = storage.unpack(data.get("items", ()), data["cases"], data.get("noise"))
        cases = storage.with_sentences(cases, path.parent)
        return Record(*upgrade(Run.model_validate({**data["run"]}), cases))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError:
        raise
    except ValidationError as error:
        raise InputError(f"{path} is not a claimbench results file ({explain(error)})") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a claimbench results file ({type(error).__name__}: {error})") from error
