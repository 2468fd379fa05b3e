"""Where the suite (bench/, cases/, fixtures/) and the cache are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE / "_suite" if (_PACKAGE / "_suite").is_dir() else _PACKAGE.parents[1]
FIXTURES = ROOT / "fixtures"


def cache_folder() -> Path:
    return Path(os.environ.get("CLAIMBENCH_CACHE") or platformdirs.user_cache_dir("claimbench")).expanduser()


def data_folder(named: Path | None) -> Path:
    """Where public corpora are, or are downloaded to."""
    return cache_folder() / "data" if named is None else named.expanduser()
