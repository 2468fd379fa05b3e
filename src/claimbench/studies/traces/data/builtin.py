"""The English data sets that have a name."""

from pathlib import Path

from claimbench.errors import InputError
from claimbench.studies.traces.data import matched, templates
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
    if size is not None and size < 1:
        raise InputError(f"a data set's size must be at least 1 sentence pair, not {size}")
    if name.startswith("sick-"):
        from claimbench.studies.traces.data import sick

        return sick.load(name, kind, size, data_dir)
    if name.startswith("templ-"):
        return PairSet(name, tuple(templates.pairs(kind, size)), templates.ORIGIN, alternation=kind)
    return PairSet(name, tuple(templates.caption_pairs(kind, size)), templates.CAPTIONS_ORIGIN, alternation=kind)


def fully_matched(name: str, *, size: int | None = None) -> PairSet:
    """Give the templates' clauses so that the target's form, its position and the sentence's length are all equal."""
    kind = alternation(name)
    return PairSet(name, tuple(matched.pairs(kind, size)), matched.ORIGIN, alternation=kind)
