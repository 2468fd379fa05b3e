"""A public corpus's files, each with its checksum: from the data folder, or else downloaded into it."""

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from claimbench.errors import InputError, Unavailable
from claimbench.files import replacing
from claimbench.support.progress import progress_bar, say
from claimbench.support.sequences import grouped, plural

if TYPE_CHECKING:
    import requests

CONNECT_SECONDS = 10
PAUSE_SECONDS = 60  # that a server may keep silent, once it is reached
RETRIES, BACKOFF_SECONDS = 4, 1.0  # the wait doubles each time, unless the server names one
LONGEST_WAIT_SECONDS = 300
_WORTH_A_RETRY = (408, 429, 500, 502, 503, 504)
LOCK = ".claimbench-download.lock"
# GitHub locks out an anonymous client that asks for many single files. More than this come as one archive.
MOST_FILES = 60
ON_GITHUB = re.compile(r"https://raw\.githubusercontent\.com/([^/]+/[^/]+)/([0-9a-f]{40})/(.+)")
ARCHIVE = "https://codeload.github.com/{}/zip/{}"  # of a repository and a commit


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


def _status(error: "requests.RequestException") -> int | None:
    return None if error.response is None or error.response.ok else error.response.status_code


def _get(session: "requests.Session", url: str) -> bytes:
    """Give the content at the address. A request that fails for a passing reason, or breaks off, is made again."""
    import requests
    import tenacity

    def may_pass(error: BaseException) -> bool:
        return isinstance(error, requests.RequestException) and _status(error) in (None, *_WORTH_A_RETRY)

    def wait(state: Any) -> float:
        named = getattr(state.outcome.exception().response, "headers", {}).get("Retry-After", "")
        doubling = BACKOFF_SECONDS * 2 ** (state.attempt_number - 1)
        return min(int(named) if named.isdecimal() else doubling, LONGEST_WAIT_SECONDS)

    stop = tenacity.stop_after_attempt(1 + RETRIES)

    @tenacity.retry(retry=tenacity.retry_if_exception(may_pass), wait=wait, stop=stop, reraise=True)
    def content() -> bytes:
        response = session.get(url, headers=_headers(), timeout=(CONNECT_SECONDS, PAUSE_SECONDS))
        response.raise_for_status()
        return response.content

    try:
        return content()
    except requests.RequestException as error:
        cause = f"HTTP {_status(error)}" if _status(error) else type(error).__name__
        raise Unavailable(f"{url} failed ({cause})") from None  # the error may quote a proxy's password


def _contents(session: "requests.Session", files: Sequence[RemoteFile]) -> Iterator[tuple[RemoteFile, bytes]]:
    """Fetch the files one request at a time."""
    places = {file: found.groups() for file in files if (found := ON_GITHUB.fullmatch(file.url))}
    for commit, own in grouped(files, lambda file: places.get(file, ())[:2]).items():
        if not commit or len(own) <= MOST_FILES:
            yield from ((file, _get(session, file.url)) for file in own)
            continue
        try:
            [top] = zipfile.Path(io.BytesIO(_get(session, url := ARCHIVE.format(*commit)))).iterdir()
            yield from ((file, (top / unquote(places[file][2])).read_bytes()) for file in own)
        except (zipfile.BadZipFile, FileNotFoundError):
            raise Unavailable(f"{url} is not an archive of the pinned files") from None


def _download_all(files: Sequence[RemoteFile], folder: Path, label: str) -> None:
    import requests

    say(f"{label}: downloading {len(files):,} {plural(len(files), 'file')} into {folder}")
    with requests.Session() as session, progress_bar(label, len(files), "files") as progress:
        for file, content in _contents(session, files):
            if hashlib.sha256(content).hexdigest() != file.sha256:
                raise Unavailable(f"{file.url} came with another SHA-256 than the pinned one")
            with replacing(folder / file.path) as scratch:
                scratch.write_bytes(content)
            progress.update()


@dataclass(frozen=True)
class PinnedCorpus:
    name: str
    root: Path  # the data folder

    def place(self, path: str) -> Path | None:
        """Find a file. Its path begins with its repository's name, so the second place is a plain clone."""
        return next(filter(os.path.lexists, (self.root / self.name / path, self.root / path)), None)

    def read(self, files: Sequence[RemoteFile]) -> Iterator[tuple[RemoteFile, Path, bytes]]:
        """Give each file's path and content. Those that are there come first, so a wrong one stops any download."""
        name, folder, missing = self.name, self.root / self.name, []
        if self.root.is_file():
            raise InputError(f"--data-dir names the folder that holds the folder {name}, but {self.root} is a file")
        for file in files:
            if path := self.place(file.path):
                yield file, path, self._checked(file, path)
            else:
                missing.append(file)
        try:
            download(missing, folder, name)
        except Unavailable as error:
            raise Unavailable(
                f"{name} could not be downloaded: {error}. Try again later, "
                f"or put its source files in {folder} or in DIR/{name} with --data-dir=DIR (see docs/reference/data.md)"
            ) from error
        yield from ((file, folder / file.path, self._checked(file, folder / file.path)) for file in missing)

    def _checked(self, file: RemoteFile, path: Path) -> bytes:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}, a source file of {self.name}, cannot be read: {error.strerror}") from error
        if hashlib.sha256(content).hexdigest() == file.sha256:
            return content
        content = content.replace(b"\r\n", b"\n")  # git on Windows changes the line ends of a checkout
        if hashlib.sha256(content).hexdigest() == file.sha256:
            return content
        raise InputError(
            f"{path} is not the file that {self.name} indexes: its SHA-256 differs. "
            f"Move it away to have it downloaded, or check out the commit in {file.url}"
        )
