"""Where a profile's data set cannot be had, its stand-in runs in its place, and the record says so."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from claimbench.core.study import Study
from claimbench.errors import NotApplicable, Unavailable

StandIns = Mapping[str, Mapping[str, str]]  # study -> data set -> the one that is used instead


def needed(study: Study, claims: Collection[str]) -> dict[str, str]:
    """This fetches each data set that has a stand-in, unless no model could use it."""
    found = {}
    for name, stand_in in study.settings.stand_ins.items():
        if name in study.settings.datasets and _is_wanted(study, claims, name):
            try:
                study.data(name)
            except Unavailable:
                found[name] = stand_in
    return found


def _is_wanted(study: Study, claims: Collection[str], dataset: str) -> bool:
    for cell in (cell for claim in claims for cell in study.cells(claim) if cell.dataset == dataset):
        with suppress(NotApplicable, Unavailable):
            study.require(cell)
            return True
    return False
