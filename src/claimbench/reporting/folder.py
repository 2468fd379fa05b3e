"""The report's folder, which may hold the user's files too. A manifest says which files are ours."""

import re
from collections.abc import Iterable
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import digest
from claimbench.reporting.comparison import FILES as COMPARISON_FILES
from claimbench.reporting.views import installed_views
from claimbench.reporting.worst_items import FILE as FAILURES_FILE
from claimbench.results.stored_items import SENTENCES
from claimbench.support.manifest import Manifest, OutputFiles

MANIFEST = "report.manifest"
TABLE_SUFFIXES, FIGURE_SUFFIXES = ("md", "tex", "csv"), ("png", "svg")
_GENERIC_TABLES = (
    "verdicts",
    "verdicts-*",
    "claim-*",
    "details-*",
    "worst-items",
    "dropped",
    "datasets",
    "models",
    "settings",
)
_OURS = (
    r"index\.html|report\.md|failures\.csv|sentences\.json|comparison\.(md|json)|(tables|figures)/[a-z0-9-]+\.[a-z]+"
)
_LONGEST_NAME = 60


def slug(name: str) -> str:
    """A file name or anchor, safe on every system. Names that differ stay different."""
    safe = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST_NAME].strip("-")
    return safe if safe == name else f"{safe}-{digest(name)[:6]}".lstrip("-")


def manifest_of(root: Path) -> Manifest:
    return Manifest(root / MANIFEST, _OURS)


class Folder(OutputFiles):
    def __init__(self, root: Path, names: Iterable[str]) -> None:
        super().__init__(manifest_of(root), names)


def check_folder(root: Path, whole: bool, comparison: bool) -> None:
    """Refuse, before a run, any file of the user's under a name that its report may need."""
    patterns = list(COMPARISON_FILES) if comparison else []
    if whole:
        stems = [f"tables/{name}" for name in _GENERIC_TABLES]
        stems += [stem for views in installed_views().values() for stem in views.files]
        forms = {"tables": TABLE_SUFFIXES, "figures": FIGURE_SUFFIXES}
        patterns += ["index.html", "report.md", FAILURES_FILE, SENTENCES]
        patterns += [f"{stem}.{suffix}" for stem in stems for suffix in forms.get(stem.partition("/")[0], ())]
        for folder in forms:
            if (root / folder).exists() and not (root / folder).is_dir():
                raise InputError(f"{root / folder} is a file, and the report needs a folder of that name")
    present = (path.relative_to(root).as_posix() for pattern in patterns for path in sorted(root.glob(pattern)))
    manifest_of(root).check_free(name for name in present if re.fullmatch(_OURS, name))
