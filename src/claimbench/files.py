"""Whole-or-nothing writes, and content hashes."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def scratch_beside(path: Path) -> Path:
    """Give a new hidden name in the path's folder, which `is_scratch` knows."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_beside(path)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def digest(content: object) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def user_path(text: str) -> Path:
    """Give the path with its tilde expanded, which a shell leaves alone in --name=~/folder."""
    return Path(text).expanduser()


def same_folder(first: str, second: str) -> bool:
    """Whether two names, however they are spelt, are one folder that exists."""
    with suppress(OSError, ValueError, RuntimeError):
        return bool(first and second) and user_path(first).is_dir() and user_path(first).samefile(user_path(second))
    return False


def is_scratch(path: Path) -> bool:
    """Whether the path has a name from `scratch_beside`. A process that was killed may have left it."""
    return bool(re.fullmatch(r"\..+\.[0-9a-f]{8}\.part", path.name))


def item_id(content: object) -> str:
    """Give an id that tells an item by its content, and does not show it."""
    return digest(content)[:12]


def without_sentence(name: str) -> str:
    """Give the name of a group or a variant, or its id if it reads like a sentence. A record holds no sentence."""
    return f"group {item_id(name)}" if re.search(r"(\S+\s+){4}\S|\s.*[.!?]$|[。！？]|.{70}", name) else name
