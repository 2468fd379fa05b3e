"""`pytest bench` on the shipped suite, from any folder."""

from collections.abc import Sequence

import pytest

from claimbench import suite


def run(arguments: Sequence[str]) -> int:
    # Left alone, pytest would keep its cache beside the suite, in site-packages.
    cache = f"cache_dir={suite.cache_folder().resolve() / 'pytest'}"
    shipped = [str(suite.ROOT / "bench"), f"--config-file={suite.ROOT / 'pytest.ini'}", f"--rootdir={suite.ROOT}"]
    return int(pytest.main([*shipped, "-o", cache, *arguments]))
