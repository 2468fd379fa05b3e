"""Read the user's files, each for every study that it can serve."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from pkgutil import resolve_name
from typing import Any

from claimbench.core.dataset import Dataset
from claimbench.core.registry import Spec
from claimbench.corpora.reading import SHOWN, SKIPPED, NoHeader, Reading
from claimbench.errors import InputError, without_quotes
from claimbench.packages import OwnData, installed, own_data_kinds
from claimbench.runner.settings import RunSettings
from claimbench.support.sequences import plural


@dataclass(frozen=True)
class OwnFiles:
    by_name: Mapping[str, Mapping[str, Dataset]] = field(default_factory=dict)  # then by the study that read it
    remarks: Sequence[str] = ()  # what each file can answer
    skipped: Mapping[str, Mapping[int, str]] = field(default_factory=dict)  # by name and line: why a row is bad
    narrow_run: bool = False  # only the studies that can read them run

    def for_study(self, spec: Spec) -> dict[str, Dataset]:
        """Give what the study's own reader read, and any other data of the study's own type."""
        kind = spec.study.data_type
        return {
            name: data
            for name, read in self.by_name.items()
            for study, data in read.items()
            if study == spec.name or (kind is not Dataset and isinstance(data, kind))
        }

    def skipped_rows(self) -> list[str]:
        """List the rows that were skipped, with their causes, which may quote them."""
        lines = []
        for name, causes in self.skipped.items():
            numbers = sorted(causes)
            lines += [f"Skipped {len(causes):,} {plural(len(causes), 'row')} of {name} that cannot be read:"]
            lines += [causes[line] for line in numbers[:SHOWN]]
            lines += [f"And lines {', '.join(map(str, numbers[SHOWN:]))}."] if numbers[SHOWN:] else []
        return lines


def read(settings: RunSettings, studies: Mapping[str, Spec]) -> OwnFiles:
    reading, by_flag = Reading.from_options(settings), dict[str, dict[str, OwnData]]()
    for study, package in installed().items():
        if package.own_data:
            by_flag.setdefault(package.own_data.option.name, {})[study] = package.own_data
    by_name: dict[str, dict[str, Dataset]] = {}
    remarks, skipped = list[str](), dict[str, dict[int, str]]()
    for flag, kinds in by_flag.items():
        for source in dict.fromkeys(settings.of_studies.get(flag, ())):
            try:
                found, causes = _read_file(source, kinds, reading, settings.caveat)
            except InputError as refusal:
                raise (InputError(without_quotes(str(refusal))) if settings.no_text else refusal) from None
            causes = {line: without_quotes(cause) for line, cause in causes.items()} if settings.no_text else causes
            own_name = next(iter(found.values())).name
            name = unicodedata.normalize("NFC", own_name)  # macOS hands over file names decomposed
            # A built-in data set of another study may have the name, since the user's files take its place.
            rivals = [
                each for each in studies.values() if name in settings.dataset or OwnFiles({name: found}).for_study(each)
            ]
            if name in by_name or any(name in spec.datasets for spec in rivals):
                raise InputError(f"two data sets would be called {name!r}: rename the file")
            by_name[name] = found
            skipped |= {name: causes} if causes else {}
            remarks += [_what_it_answers(name, kinds, found)] if len(kinds) > 1 else []
    if not by_name and (settings.caveat or settings.skip_bad_rows):
        option = "--caveat describes" if settings.caveat else "--skip-bad-rows is for"
        raise InputError(f"{option} your own data, and no file of yours is given")
    narrow_run = any(kind.narrows_run and settings.of_studies.get(kind.option.name) for kind in own_data_kinds())
    return OwnFiles(by_name, remarks, skipped, narrow_run)


def _read_file(
    source: str, kinds: Mapping[str, OwnData], reading: Reading, caveat: str | None
) -> tuple[dict[str, Dataset], dict[int, str]]:
    """Give the file as each study reads it, if it has that study's columns; and the rows that any of them skipped."""
    found, causes, refusals = {}, dict[int, str](), []
    for study, kind in kinds.items():
        own = replace(reading, skipped={})
        try:
            data = resolve_name(kind.read)(source, own)
        except NoHeader as refusal:
            refusals.append(refusal)
            continue
        if own.skipped:
            data = _changed(data, "--skip-bad-rows", dropped={**data.dropped, SKIPPED: len(own.skipped)})
        if caveat:
            data = _changed(data, "a --caveat", caveat=" ".join(filter(None, [data.caveat, caveat])))
        found[study], causes = data, own.skipped | causes
    if not found:
        raise NoHeader.best_of(refusals)
    return found, causes


def _changed(data: Any, option: str, **changes: Any) -> Dataset:
    if not is_dataclass(type(data)):
        raise InputError(f"the data set {data.name} cannot take {option}")
    return replace(data, **changes)


def _what_it_answers(name: str, kinds: Mapping[str, OwnData], found: Collection[str]) -> str:
    answered = " ".join(kind.question for study, kind in kinds.items() if study in found)
    others = (f"With {kind.needs}: {kind.question}" for study, kind in kinds.items() if study not in found)
    return " ".join([f"The columns of {name} can answer: {answered}", *others])
