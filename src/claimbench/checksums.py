"""A checksum beside each cached file, so that a flipped bit is a miss and not a wrong number."""

import zlib
from contextlib import suppress
from pathlib import Path

from claimbench.files import write_text

SUFFIX = ".crc32"  # it finds accidents, at several times the speed of SHA-256


def _checksum(path: Path) -> str:
    value = 0
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def seal(path: Path) -> None:
    write_text(path.with_name(path.name + SUFFIX), _checksum(path))


def is_sound(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.with_name(path.name + SUFFIX).read_bytes() == _checksum(path).encode()
    return False
