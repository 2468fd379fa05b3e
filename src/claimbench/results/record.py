"""results.json: the one record of a run (docs/results.md)."""

import functools
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from claimbench.errors import InputError
from claimbench.files import write_text
from claimbench.measures import Basis, Case, Key
from claimbench.packages import installed
from claimbench.results.findings import Finding, findings
from claimbench.results.run import DatasetInfo, Run
from claimbench.schema import explain

FORMAT = 1


@dataclass(frozen=True)
class Record:
    run: Run
    cases: tuple[Case, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "run", Run.model_validate(self.run))  # it may be given as plain JSON

    @functools.cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Always derived from the cases, so that they cannot disagree with them."""
        return findings(self.run, [(case, self.datasets_of(case)) for case in self.cases])

    def finding(self, claim: str, model: str, caveat: str | None = None) -> Finding | None:
        return self._findings_by_place.get((claim, model, caveat))

    @functools.cached_property
    def _findings_by_place(self) -> dict[tuple[str, str, str | None], Finding]:
        return {(each.claim, each.model, each.caveat): each for each in self.findings}

    def rows(self) -> list[dict[str, Any]]:
        """A flat dict for each case, ready for a data frame. A value's interval is under NAME_low and NAME_high."""
        return [case.row() for case in self.cases]

    def save(self, path: str | os.PathLike[str]) -> None:
        save(self, Path(path).expanduser())

    def __repr__(self) -> str:
        """Every case would fill a notebook."""
        return f"<Record of {len(self.cases)} cases on {', '.join(dict.fromkeys(c.key.model for c in self.cases))}>"

    def study_of(self, key: Key) -> str:
        """Empty if the record does not say."""
        return self.run.claim(key.claim).study

    def rests_on(self, case: Case) -> Basis:
        """For a case that was stored without it, the study that measured it tells."""
        if case.rests_on:
            return case.rests_on
        for name, earlier_basis in _earlier_bases().items():
            if self.study_of(case.key) in (name, ""):
                return earlier_basis(case.key, self.run)
        return Basis.of([case.key])

    def datasets_of(self, case: Case) -> dict[str, DatasetInfo]:
        return {name: self.run.dataset(self.study_of(case.key), name) for name in self.rests_on(case).datasets}


@functools.cache
def _earlier_bases() -> dict[str, Callable[[Key, Run], Basis]]:
    return {name: resolve_name(each.earlier_basis) for name, each in installed().items() if each.earlier_basis}


def save(record: Record, path: Path) -> None:
    """One case a line, so that a committed baseline has readable diffs."""
    run = json.dumps(record.run.plain(), indent=1, ensure_ascii=False, allow_nan=False)
    findings, cases = (_lines(each.to_json() for each in part) for part in (record.findings, record.cases))
    write_text(path, f'{{"format": {FORMAT},\n"run": {run},\n"findings": {findings},\n"cases": {cases}}}\n')


def _lines(entries: Iterable[dict[str, Any]]) -> str:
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
        return Record(Run.model_validate({**data["run"]}), tuple(Case.from_json(case) for case in data["cases"]))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError:
        raise
    except ValidationError as error:
        raise InputError(f"{path} is not a claimbench results file ({explain(error)})") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a claimbench results file ({type(error).__name__}: {error})") from error
