"""Download pinned files into a folder, in parallel. A file appears whole and with its checksum, or not at all."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from claimbench.errors import Unavailable
from claimbench.support.progress import progress_bar, say

AT_ONCE = 8
FIRST_TIMEOUT_SECONDS = 5
TIMEOUT_SECONDS = 20  # once the server has answered, waiting is worth more
RETRIES = 1  # among hundreds of requests, one may fail by chance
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
    import pooch

    say(f"{label}: downloading {len(files):,} file{'s' * (len(files) > 1)} into {folder}")
    checksums, urls = {file.path: f"sha256:{file.sha256}" for file in files}, {file.path: file.url for file in files}
    registry = pooch.create(folder, "", registry=checksums, urls=urls, retry_if_failed=RETRIES, allow_updates=False)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**16)

    def fetch(file: RemoteFile) -> None:
        (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        try:
            registry.fetch(file.path, downloader=downloader)
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
            raise Unavailable(f"{file.url} failed ({cause})") from error
        except ValueError as error:
            raise Unavailable(f"{file.url} came with another SHA-256 than the pinned one") from error

    with ExitStack() as stack:
        stack.callback((log := pooch.get_logger()).setLevel, log.level)
        log.setLevel("WARNING")  # it would log every file
        progress, pool = stack.enter_context(progress_bar(label, len(files), "files")), ThreadPoolExecutor(AT_ONCE)
        stack.callback(pool.shutdown, cancel_futures=True)
        for done in as_completed([pool.submit(fetch, file) for file in files]):
            done.result()
            progress.update()
