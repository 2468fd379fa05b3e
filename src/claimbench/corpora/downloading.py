"""Download pinned files into a folder, in parallel. A file appears whole and with its checksum, or not at all."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from claimbench.errors import Unavailable
from claimbench.support.progress import progress_bar, say

AT_ONCE = 8
CONNECT_SECONDS = 10
PAUSE_SECONDS = 60  # that a server may keep silent, once it is reached
RETRIES, BACKOFF_SECONDS = 4, 1.0  # the wait doubles each time, unless the server names one
LONGEST_WAIT_SECONDS = 300
_WORTH_A_RETRY = (408, 429, 500, 502, 503, 504)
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


def _headers() -> dict[str, str]:
    return {"User-Agent": f"claimbench/{version('claimbench')}"}


def _reach(url: str) -> None:
    """Give up at once where there is no network. A server that is merely slow or busy gets its retries later."""
    import requests
    from urllib3.exceptions import ProtocolError

    try:
        requests.head(url, headers=_headers(), timeout=CONNECT_SECONDS)
    except requests.RequestException as error:
        if not isinstance(error, requests.ReadTimeout) and not isinstance(error.__context__, ProtocolError):
            raise Unavailable(f"{urlsplit(url).netloc} cannot be reached ({type(error).__name__})") from None


def _transfer(url: str, path: str, _registry: object) -> None:
    """Download one file for pooch. urllib3 repeats a request that fails, and we a transfer that breaks off."""
    import requests
    from urllib3 import Retry

    retry = Retry(
        RETRIES,
        read=1,
        status_forcelist=_WORTH_A_RETRY,
        backoff_factor=BACKOFF_SECONDS,
        raise_on_status=False,
        retry_after_max=LONGEST_WAIT_SECONDS,
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
        for attempt in range(RETRIES + 1):
            with session.get(
                url, headers=_headers(), stream=True, timeout=(CONNECT_SECONDS, PAUSE_SECONDS)
            ) as response:
                response.raise_for_status()
                try:
                    with Path(path).open("wb") as file:
                        file.writelines(response.iter_content(2**16))
                    return
                except requests.RequestException:
                    if attempt == RETRIES:
                        raise
            time.sleep(BACKOFF_SECONDS * 2**attempt)


def _download_all(files: Sequence[RemoteFile], folder: Path, label: str) -> None:
    import pooch

    say(f"{label}: downloading {len(files):,} file{'s' * (len(files) > 1)} into {folder}")
    checksums, urls = {file.path: f"sha256:{file.sha256}" for file in files}, {file.path: file.url for file in files}
    registry = pooch.create(folder, "", registry=checksums, urls=urls, allow_updates=False)

    def fetch(file: RemoteFile) -> None:
        (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        try:
            registry.fetch(file.path, downloader=_transfer)
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            last = getattr(error.args[0], "reason", error) if error.args else error  # after the retries
            cause = f"HTTP {status}" if status else error.strerror or type(last).__name__
            raise Unavailable(f"{file.url} failed ({cause})") from None  # it may quote a proxy's password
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
