"""The English data sets that have a name."""

from pathlib import Path

from claimbench.errors import InputError
from claimbench.studies.traces.data import captions, leads, matched, templates
from claimbench.studies.traces.data.pairs import PairSet

NAMES = ("templ-pas", "templ-neg", "captions-pas", "captions-neg", "sick-pas", "sick-neg")


def alternation(name: str) -> str:
    if name not in NAMES:
        raise InputError(f"no built-in data set is called {name!r}; choose from {', '.join(NAMES)}")
    return "passive" if name.endswith("-pas") else "negation"


def load(name: str, *, size: int | None = None, data_dir: Path | None = None) -> PairSet:
    """Load a built-in set: its first `size` sentence pairs, or all.

    The pairs are in random order. `data_dir` is the folder where SICK is, or is downloaded to.
    """
    kind = alternation(name)
    _check_size(size)
    if name.startswith("sick-"):
        from claimbench.studies.traces.data import sick

        return sick.load(name, kind, size, data_dir)
    family = templates if name.startswith("templ-") else captions
    return PairSet(name, tuple(family.pairs(kind, size)), family.ORIGIN, alternation=kind)


def position_matched(name: str, *, size: int | None = None) -> PairSet:
    """The same clauses as `load` gives, behind leading phrases that equalize each target's position."""
    return PairSet(
        name, tuple(leads.pairs(_of_templates(name, size), size)), leads.ORIGIN, alternation=alternation(name)
    )


def fully_matched(name: str, *, size: int | None = None) -> PairSet:
    """Clauses of `load` in which the target's form, its position and the sentence's length are all equal."""
    return PairSet(
        name, tuple(matched.pairs(_of_templates(name, size), size)), matched.ORIGIN, alternation=alternation(name)
    )


def _of_templates(name: str, size: int | None) -> str:
    _check_size(size)
    if not name.startswith("templ-"):
        raise InputError(f"{name} has no position-matched version; templ-pas and templ-neg have")
    return alternation(name)


def _check_size(size: int | None) -> None:
    if size is not None and size < 1:
        raise InputError(f"a data set's size must be at least 1 sentence pair, not {size}")
