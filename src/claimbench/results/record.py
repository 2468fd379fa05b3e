"""results.json: the one record of a run (docs/results.md)."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from claimbench.errors import InputError
from claimbench.files import write_text
from claimbench.measures import Case

FORMAT = 1


@dataclass(frozen=True)
class Record:
    run: dict[str, Any]
    cases: tuple[Case, ...]


def save(record: Record, path: Path) -> None:
    """One case a line, so that a committed baseline has readable diffs."""
    run = json.dumps(record.run, indent=1, ensure_ascii=False, allow_nan=False)
    cases = ",\n".join(
        json.dumps(case.to_json(), separators=(",", ":"), ensure_ascii=False, allow_nan=False) for case in record.cases
    )
    write_text(path, f'{{"format": {FORMAT},\n"run": {run},\n"cases": [\n{cases}\n]}}\n')


def _not_a_number(name: str) -> float:
    raise ValueError(f"it holds {name}")


def load(path: Path) -> Record:
    path = path / "results.json" if path.is_dir() else path
    try:
        data = json.loads(path.read_bytes(), parse_constant=_not_a_number)
        if data["format"] != FORMAT:
            raise InputError(f"{path} has results format {data['format']!r}; this claimbench reads format {FORMAT}")
        return Record({**data["run"]}, tuple(Case.from_json(case) for case in data["cases"]))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a claimbench results file ({type(error).__name__}: {error})") from error
