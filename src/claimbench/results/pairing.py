"""Which cases of two records can be set side by side, and how to renew a baseline that no longer can.

The gate, `compare-models`, `history` and `merge` all ask here.
"""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from claimbench.measures import ITEMS_DIGEST, READ_DIGEST, Case
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY, DatasetInfo
from claimbench.results.upgrade import same_content
from claimbench.schema import Stored

_RENEWED = "renewed"


class Mismatch(StrEnum):
    """Why two cases at the same place do not answer the same question."""

    REVISED = "Revised"
    OTHER_SETUP = "Measured on other data or under another protocol"
    OTHER_ITEMS = "Scored on other items"
    OTHER_READING = "Read with another objective, or by a tokenizer that keeps other parts of the text"


class Pairing:
    """Two records, or the same one twice. `differences` names the data and settings that both have, but not alike."""

    def __init__(self, first: Record, second: Record) -> None:
        self._first, self._second = first, second
        one, other = first.run, second.run
        shared = sorted({*one.claims, *(case.key.claim for case in first.cases)} & other.claims.keys())
        self.revised = [claim for claim in shared if one.claim(claim).version != other.claim(claim).version]
        self._datasets = {
            (study, name): f"data set {name} has other content (digest {was.digest[:12]}, then {now.digest[:12]})"
            for (study, name), now in datasets_by_study(second).items()
            for (old_study, old_name), was in datasets_by_study(first).items()
            if name == old_name and (study == old_study or not study or not old_study)
            if was.digest and now.digest and not same_content(was, now)
        }
        self._protocols = {}
        for study in (study for study in other.protocol if study in one.protocol):
            earlier = one.study(study).earlier | other.study(study).earlier
            before, after = (earlier | run.protocol[study] for run in (one, other))
            if found := _settings_that_differ(f"protocol {study}", before, after):
                self._protocols[study] = found
        settings = (each for found in self._protocols.values() for each in found)
        self.differences = list(dict.fromkeys([*self._datasets.values(), *settings]))
        self.same_seed = one.seed == other.seed
        self._same_device = None in (one.device, other.device) or one.device == other.device

    def mismatch(self, first: Case, second: Case) -> Mismatch | None:
        """Tell why the two values cannot be compared, as far as their records show it."""
        study, datasets = self._second.study_of(second.key), self._second.rests_on(second).datasets
        if second.key.claim in self.revised:
            return Mismatch.REVISED
        has_other_data = any((own, name) in self._datasets for name in datasets for own in (study, ""))
        if has_other_data or study in self._protocols or (self._protocols and not study):
            return Mismatch.OTHER_SETUP
        if len({each.details.get(READ_DIGEST) for each in (first, second)} - {None}) > 1:
            return Mismatch.OTHER_READING if second.is_loss else Mismatch.OTHER_ITEMS
        return None if first.details.get(ITEMS_DIGEST) == second.details.get(ITEMS_DIGEST) else Mismatch.OTHER_ITEMS

    def is_retrained(self, claim: str) -> bool:
        """Whether the claim rests on two trainings. Under one seed, each kind of device draws other dropout."""
        is_trained = self._first.run.claim(claim).trained or self._second.run.claim(claim).trained
        return is_trained and not (self.same_seed and self._same_device)

    def unscored(self, first: Case, second: Case) -> Counter[str]:
        """Count, by their reason, the items that the first case has and the second could not score."""
        before, after = (Counter[str](each.details.get("dropped") or {}) for each in (first, second))
        if after - before or not (first.items and second.items and self.same_seed):
            return after - before
        is_whole = self._second.run.claim(second.key.claim).kind == "quality" and ITEMS_DIGEST not in second.details
        lost = len(set(first.items.ids) - set(second.items.ids)) if is_whole else 0
        return +Counter({next(iter(after), "the record gives no reason"): lost})


def datasets_by_study(record: Record) -> dict[tuple[str, str], DatasetInfo]:
    """Give the data sets by study and name. The study is empty where the record does not say."""
    run = record.run
    found = {(study, name): info for study, about in run.studies.items() for name, info in about.datasets.items()}
    listed = {name for _, name in found}
    return found | {("", name): info for name, info in run.datasets.items() if name not in listed}


def _settings_that_differ(where: str, old: Any, new: Any) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            difference
            for name in sorted(old.keys() | new.keys())
            for difference in _settings_that_differ(f"{where}.{name}", old.get(name), new.get(name))
        ]
    # Through JSON, since a run in memory may hold tuples where its file holds lists.
    before, after = json.dumps(old), json.dumps(new)
    return [] if json.loads(before) == json.loads(after) else [f"{where} is {before}, then {after}"]


def unlike(first: Stored, second: Stored, names: Sequence[str]) -> list[tuple[str, Any, Any]]:
    """Give the name and both values of each of these fields that both have, and in which they differ."""
    pairs = [(name, getattr(first, name), getattr(second, name)) for name in names]
    return [(name, a, b) for name, a, b in pairs if a is not None and b is not None and a != b]


def how_to_renew(baseline: Record, path: Path | None = None) -> str:
    """Say to renew the baseline at `path`, and give the command that does it with the same models and settings."""
    run, file = baseline.run, "BASELINE" if path is None else str(path / "results.json" if path.is_dir() else path)
    command = [
        "claimbench",
        "run",
        *(["FILE.py"] if OWN_STUDY in run.studies else []),
        *(f"--model={as_given(baseline, name)}" for name in run.filters.models or ()),
    ]
    command += [f"--claim={claim}" for claim in run.filters.claims or ()]
    command += [f"--settings-from={file}", "--fail-on=errors", f"--report-dir={_RENEWED}"]
    files = ", adding your own data files" if any(info.own for info in run.datasets.values()) else ""
    copying = shlex.join(["cp", f"{_RENEWED}/results.json", file])
    return f"To renew the baseline, run this on a model that you accept{files}: {shlex.join(command)} && {copying}"


def as_given(baseline: Record, name: str) -> str:
    model = baseline.run.model(name)
    if model.in_place:
        return "MODEL"
    return f"{name.removesuffix(f'@{model.revision}')}@{model.revision}" if model.revision else name
