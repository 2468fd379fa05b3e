"""Import a user's file of claims, with the modules that lie beside it."""

import io
import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType

from claimbench.errors import InputError, where_and_what
from claimbench.files import digest, user_path

_SET_ASIDE: defaultdict[Path, dict[str, ModuleType]] = defaultdict(dict)  # by folder: its modules that had to make way


def checked(file: str) -> Path:
    if not (path := user_path(file)).is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix != ".py":
        raise InputError(f"{path} is no Python file. For a file of sentences, write --pairs={path}")
    return path.resolve()


def no_claim_in(path: Path) -> InputError:
    return InputError(f"{path.name} has no claim: put @claimbench.claim(at_least=...) above a function")


def _import_root(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").exists())


def prefer_siblings(path: Path) -> None:
    """Make `import sentences` give the module beside this file, though a file in another folder has its own."""
    root = _import_root(path)
    own, others = _SET_ASIDE[root], [folder for folder in _SET_ASIDE if folder != root]
    for name in {each.stem for each in root.iterdir() if each.suffix == ".py" or each.is_dir()} if others else ():
        module = sys.modules.get(name)
        place = next(iter(getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]))
        if name != "conftest" and (home := Path(place).parent) in others:
            parts = [each for each in sys.modules if each.partition(".")[0] == name]
            _SET_ASIDE[home].update({part: sys.modules.pop(part) for part in parts})
    sys.modules.update(own)
    own.clear()
    # It goes before the other such folders and else last, so that no file of the user's takes a library's place.
    folders = [str(root), *map(str, others)]
    first = next((at for at, each in enumerate(sys.path) if each in folders), len(sys.path))
    if sys.path[first : first + 1] != [str(root)]:
        sys.path[first:] = [str(root), *(each for each in sys.path[first:] if each != str(root))]


def load(path: Path, no_text: bool) -> ModuleType:
    """Run the file from its source, never from a compiled copy."""
    module = ModuleType(f"claimbench_claims_{digest(str(path))[:8]}")
    module.__file__, module.__package__ = str(path), ".".join(path.parent.relative_to(_import_root(path)).parts)
    sys.modules[module.__name__] = module
    prefer_siblings(path)
    try:
        with io.open_code(module.__file__) as source:
            exec(compile(source.read(), module.__file__, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise broken(path, error, no_text) from error
    return module


def broken(path: Path, error: BaseException, no_text: bool) -> InputError:
    return InputError(f"{path.name} cannot be imported: {where_and_what(error, path, no_text)}")
