"""Where the suite (bench/, cases/, fixtures/) and the cache are."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE / "_suite" if (PACKAGE / "_suite").is_dir() else PACKAGE.parents[1]
FIXTURES = ROOT / "fixtures"


def cache_folder() -> Path:
    return Path(os.environ.get("CLAIMBENCH_CACHE") or platformdirs.user_cache_dir("claimbench")).expanduser()


def data_folder(named: Path | None) -> Path:
    """Give the folder where public corpora are, or are downloaded to."""
    return cache_folder() / "data" if named is None else named.expanduser()
