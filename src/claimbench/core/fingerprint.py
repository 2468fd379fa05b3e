"""Digests of the code that a number rests on. As a cache key's version they cannot be forgotten, as a number can."""

import ast
import functools
import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

from claimbench.files import code_digest, digest

PACKAGE = Path(__file__).parents[1]
_MEASURING = ("analysis", "core", "corpora", "studies", "measures.py")  # encoders/ is part of a model's identity
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "concept-erasure")


@functools.cache
def measuring_code(module: str) -> str:
    """Of claimbench's code that measures, and of all that a study's module reaches by importing."""
    ours = code_digest(*(PACKAGE / part for part in _MEASURING))
    return digest([ours, [version(name) for name in _LIBRARIES], _outside_code(module.partition(".")[0])])


def _outside_code(top: str) -> dict[str, str]:
    """A study's own modules and its helpers count by content, and other people's libraries by version."""
    found: dict[str, str] = {}
    waiting = [top]
    while waiting:
        name = waiting.pop()
        if name in found or name == "claimbench" or name in sys.stdlib_module_names:
            continue
        places = _places(name)
        if name != top and (libraries := _libraries(name, places) - _libraries(top, _places(top))):
            found[name] = ", ".join(map(version, sorted(libraries)))
            continue
        found[name] = code_digest(*places)
        for place in places:
            for file in place.rglob("*.py") if place.is_dir() else [place]:
                waiting += _imported(file)
    return found


def _places(name: str) -> list[Path]:
    """Where a top-level module or package is, without importing it."""
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    if spec and spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    file = spec.origin if spec and spec.has_location else getattr(sys.modules.get(name), "__file__", None)
    return [Path(file)] if file else []


_distributions = functools.cache(packages_distributions)


def _libraries(name: str, places: list[Path]) -> set[str]:
    """None for an editable install, whose code changes under one version."""
    is_installed = any({"site-packages", "dist-packages"} & set(place.parts) for place in places)
    return set(_distributions().get(name, ())) if is_installed else set()


def _imported(file: Path) -> Iterator[str]:
    """Read from the source, so that an import inside a function counts before it has run."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # compiled, or never imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
