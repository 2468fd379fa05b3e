"""Digests of the code that a number rests on. As a cache key's version they cannot be forgotten, as a number can.

Code counts by its syntax tree without docstrings, so an edit to a comment or to the layout changes no digest.
"""

import ast
import functools
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from claimbench.files import digest, file_digest
from claimbench.support import suite

_MEASURING = ("analysis", "core", "corpora", "measures.py", "support/products.py")
_RUNNING_MODELS = ("models", "encoders", "support/products.py")
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "concept-erasure")


class _Module(NamedTuple):
    digest: str
    imports: frozenset[str]  # dotted names; a relative one starts with a dot


def code_digest(*paths: Path) -> str:
    """Digest Python files, and all Python files in folders."""
    return digest([_parsed(file).digest for file in _python_files(paths)])


def file_code(file: str) -> str | None:
    """Digest one Python file, such as a module of bench/. Code that was typed into a session has none."""
    return _parsed(Path(file)).digest if Path(file).is_file() else None


@functools.cache
def model_code() -> str:
    """Digest claimbench's code that loads and runs a model."""
    return code_digest(*(suite.PACKAGE / part for part in _RUNNING_MODELS))


@functools.cache
def measuring_code(module: str, views: str | None = None) -> str:
    """Digest claimbench's code that measures, the package of a study's `module`, and all that this package imports.

    The module of the study's `views` is left out, unless the rest of the package imports it.
    """
    views = views and views.partition(":")[0]
    is_built_in = module.startswith("claimbench.")
    package = module.rpartition(".")[0] if is_built_in else module.partition(".")[0]
    own = _python_files(_paths_of(package))
    if views and views.startswith(f"{package}.") and not f"{module}.".startswith(f"{views}."):
        *_, name = parts = views.removeprefix(f"{package}.").split(".")
        homes = [root.joinpath(*parts) for root in _paths_of(package)]
        rest = [file for file in own if not any(file.with_suffix("").is_relative_to(home) for home in homes)]
        if not any(name in imported.split(".") for file in rest for imported in _parsed(file).imports):
            own = rest
    ours = code_digest(*(suite.PACKAGE / part for part in _MEASURING), *own)
    return digest([ours, [version(name) for name in _LIBRARIES], {} if is_built_in else _imported_code(package, own)])


def _imported_code(package: str, files: list[Path]) -> dict[str, str]:
    """Digest a study's helper modules by content, and other people's libraries by version."""
    found: dict[str, str] = {}
    waiting, own_libraries = list(_top_level_imports(files)), _libraries(package)
    while waiting:
        name = waiting.pop()
        if name in found or name in (package, "claimbench") or name in sys.stdlib_module_names:
            continue
        if libraries := _libraries(name) - own_libraries:
            found[name] = ", ".join(map(version, sorted(libraries)))
        else:
            found[name] = code_digest(*_paths_of(name))
            waiting += _top_level_imports(_python_files(_paths_of(name)))
    return found


def _python_files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]


def _top_level_imports(files: Iterable[Path]) -> Iterator[str]:
    return (name.partition(".")[0] for file in files for name in _parsed(file).imports if not name.startswith("."))


def _paths_of(name: str) -> list[Path]:
    """Find a module's file or a package's folders, without importing it."""
    spec = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    if spec and spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    file = spec.origin if spec and spec.has_location else getattr(sys.modules.get(name), "__file__", None)
    return [Path(file)] if file else []


_distributions = functools.cache(packages_distributions)


def _libraries(name: str) -> set[str]:
    """Name the installed distributions that hold a module. An editable one is none: it changes under one version."""
    is_installed = any({"site-packages", "dist-packages"} & set(path.parts) for path in _paths_of(name))
    return set(_distributions().get(name, ())) if is_installed else set()


def _parsed(file: Path) -> _Module:
    try:
        return _parse(file.read_bytes())
    except (SyntaxError, ValueError):  # compiled, or never imported
        return _Module(file_digest(file), frozenset())


@functools.cache
def _parse(source: bytes) -> _Module:
    """Read the imports from the source, so that one inside a function counts before it has run."""
    tree, imports = ast.parse(source), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            imports.update(f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node, False):
            del node.body[0]
    return _Module(digest(ast.dump(tree, annotate_fields=False)), frozenset(imports))
