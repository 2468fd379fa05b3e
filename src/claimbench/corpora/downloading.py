"""Download many pinned files into a folder, in parallel. A file appears whole and with its checksum, or not at all."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from claimbench.errors import Unavailable
from claimbench.files import file_digest, is_scratch, replacing
from claimbench.progress import Progress, say

AT_ONCE = 8
FIRST_TIMEOUT_SECONDS = 5
TIMEOUT_SECONDS = 20  # once the server has answered, waiting is worth more
PAUSE_SECONDS = 1
LOCK = ".claimbench-download.lock"


@dataclass(frozen=True)
class RemoteFile:
    path: str  # inside the folder
    url: str
    sha256: str


def download(files: Sequence[RemoteFile], folder: Path, label: str) -> None:
    """Get the files that the folder lacks, and touch no other. `Unavailable` gives the cause of the first failure."""
    if not (missing := _missing(files, folder)):
        return
    import filelock

    _reach(missing[0].url)  # before the lock, so that workers without a network do not time out one after another
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / LOCK):
            if missing := _missing(files, folder):
                _download_all(missing, folder, label)
    except OSError as error:
        raise Unavailable(f"{folder} cannot be written to: {error.strerror or error}") from error


def _missing(files: Sequence[RemoteFile], folder: Path) -> list[RemoteFile]:
    return [file for file in files if not os.path.lexists(folder / file.path)]


def _reach(url: str) -> None:
    import pooch

    try:
        pooch.HTTPDownloader(timeout=FIRST_TIMEOUT_SECONDS)(url, None, None, check_only=True)
    except OSError as error:  # network errors are OSErrors
        raise Unavailable(f"{urlsplit(url).netloc} cannot be reached ({type(error).__name__})") from error


def _download_all(files: Sequence[RemoteFile], folder: Path, label: str) -> None:
    say(f"{label}: downloading {len(files):,} file{'s' * (len(files) > 1)} into {folder}")
    progress = Progress(label, len(files), "files")
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        for done in as_completed([pool.submit(_download_one, file, folder / file.path) for file in files]):
            done.result()
            progress.advance(1)
    finally:
        pool.shutdown(cancel_futures=True)


def _download_one(file: RemoteFile, path: Path) -> None:
    for left in path.parent.glob(f".{path.name}.*"):
        if is_scratch(left):  # of a killed download, since we hold the lock
            left.unlink()
    # Not pooch.retrieve, which logs every file and replaces one that has another checksum.
    with replacing(path) as scratch:
        _transfer(file.url, scratch)
        if file_digest(scratch) != file.sha256:
            raise Unavailable(f"{file.url} came with another SHA-256 than the pinned one")


def _transfer(url: str, path: Path, retries: int = 1) -> None:
    """Among hundreds of requests one may fail by chance, so each gets a second try."""
    import pooch

    with path.open("wb") as stream:
        try:
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**16)(url, stream, None)
            return
        except OSError as error:
            if not retries:
                status = getattr(getattr(error, "response", None), "status_code", None)
                cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
                raise Unavailable(f"{url} failed ({cause})") from error
    time.sleep(PAUSE_SECONDS)
    _transfer(url, path, retries - 1)
