"""What pytest's paths hold for claimbench: the suite's bench/, and files with claims of the user's."""

from pathlib import Path
from types import ModuleType

import pytest

_MODULES = pytest.StashKey[dict[Path, ModuleType]]()


def _paths(config: pytest.Config) -> list[Path]:
    return [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]


def runs_bench(config: pytest.Config) -> bool:
    bench = (config.rootpath / "bench").resolve()
    is_suite = bench.is_dir() and (config.rootpath / "cases").is_dir()
    return is_suite and any(path.is_relative_to(bench) or bench.is_relative_to(path) for path in _paths(config))


def modules(config: pytest.Config) -> dict[Path, ModuleType]:
    """Import the files that have claims. A run is planned before pytest collects anything."""
    if _MODULES not in config.stash:
        files = [file for path in _paths(config) for file in (_test_files(config, path) if path.is_dir() else [path])]
        named = [file for file in dict.fromkeys(files) if file.suffix == ".py" and _may_have_claims(file)]
        found = {}
        if named:
            from claimbench.core.functions.files import claims_in, load, uses_the_decorator

            loaded = {file: load(file) for file in named if uses_the_decorator(file)}
            found = {file: module for file, module in loaded.items() if claims_in(module)}
        config.stash[_MODULES] = found
    return config.stash[_MODULES]


def _may_have_claims(file: Path) -> bool:
    return file.is_file() and b"claimbench" in file.read_bytes()


def _test_files(config: pytest.Config, folder: Path) -> list[Path]:
    """List the files that pytest will collect in a folder."""
    ignored = [(config.invocation_params.dir / each).resolve() for each in config.getoption("ignore") or ()]
    found = []
    for path in sorted(set(folder.iterdir()).difference(ignored)):
        if not path.is_dir():
            found += [path] * any(map(path.match, config.getini("python_files")))
        elif not (
            path.is_symlink() or any(map(path.match, config.getini("norecursedirs"))) or (path / "pyvenv.cfg").exists()
        ):
            found += _test_files(config, path)
    return found
