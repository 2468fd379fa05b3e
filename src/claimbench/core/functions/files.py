"""Find the claims in a Python file."""

import ast
import io
import sys
import traceback
from pathlib import Path
from types import ModuleType

from claimbench.core.functions.decorator import ClaimFunction
from claimbench.errors import InputError
from claimbench.files import digest


def uses_the_decorator(path: Path) -> bool:
    """Whether the file names `claimbench.claim`, told without running it."""
    try:
        source = path.read_bytes()
        nodes = list(ast.walk(ast.parse(source))) if b"claimbench" in source else []
    except (OSError, SyntaxError, ValueError):  # pytest reports it
        return False
    imported = [
        (node, alias) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom) for alias in node.names
    ]
    packages = {"claimbench", *(alias.asname for _, alias in imported if alias.name == "claimbench")}
    return any(
        getattr(node, "module", None) == "claimbench" and alias.name in ("claim", "*") for node, alias in imported
    ) or any(
        isinstance(node, ast.Attribute) and node.attr == "claim" and getattr(node.value, "id", None) in packages
        for node in nodes
    )


def load(path: Path) -> ModuleType:
    """Run the file from its source, never from a compiled copy. It can import what lies beside it."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    module = ModuleType(f"claimbench_claims_{digest(str(path.resolve()))[:8]}")
    folder = root = path.resolve().parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    module.__file__, module.__package__ = str(path.resolve()), ".".join(folder.relative_to(root).parts)
    if str(root) not in sys.path:
        sys.path.append(str(root))  # last, so that no file of the user's takes a library's place
    sys.modules[module.__name__] = module
    try:
        with io.open_code(module.__file__) as source:
            exec(compile(source.read(), module.__file__, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == module.__file__]
        said = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {said}") from error
    return module


def claims_in(module: ModuleType) -> list[ClaimFunction]:
    return list(dict.fromkeys(each for each in vars(module).values() if isinstance(each, ClaimFunction)))


def read_claims(path: Path) -> list[ClaimFunction]:
    """Give the file's claims, or raise InputError if it has none."""
    if path.is_file() and path.suffix != ".py":
        raise InputError(f"{path} is no Python file. For a file of sentences, write --pairs={path}")
    if not (found := claims_in(load(path))):
        raise InputError(f"{path} has no claim: put @claimbench.claim(at_least=...) above a function")
    return found
