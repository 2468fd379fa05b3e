"""From a name that the user gives to a folder, or to one commit on the Hugging Face hub and its files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from claimbench.credentials import masked_logs
from claimbench.errors import InputError, Unavailable
from claimbench.models.finding.checkpoint import (
    ADAPTER_CONFIG,
    ADAPTER_WEIGHTS,
    CONFIG,
    SMALL_FILES,
    TOKENIZER_CONFIG,
    WEIGHTS,
    has_adapter,
    has_vocabulary,
    has_weights,
    read_json,
)

_TIMEOUT_SECONDS = 20
# Without one of these a model would still load, and differently. A missing vocabulary is refused later.
_READ_BY_TRANSFORMERS = (CONFIG, "tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "adapter_*")


@contextmanager
def _hub_errors(name: str, revision: str | None = None) -> Iterator[None]:
    """Turn the client's errors into one message. They are not chained, since they may quote a password."""
    from huggingface_hub import errors

    try:
        with masked_logs():
            yield
    except errors.GatedRepoError:
        raise Unavailable(f"model {name} is gated: ask for access on its page, then run `hf auth login`") from None
    except errors.RevisionNotFoundError:
        raise Unavailable(f"model {name} has no revision {revision}") from None
    except Exception as error:  # the client's errors share no base class
        cause = (str(error.__cause__ or error).strip() or type(error).__name__).splitlines()[0]
        raise Unavailable(
            f"model {name} is not a folder, and could not be downloaded: check its name"
            f"{f', its revision {revision}' if revision else ''} and the network ({cause})"
        ) from None


def fetch_description(name: str, revision: str | None, marks: Sequence[str]) -> Path:
    """The folder of one commit, with its card and its adapter's config. It must have one of the files `marks`."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    with _hub_errors(name, revision):
        for mark in marks:
            try:
                folder = Path(hf_hub_download(name, mark, revision=revision)).parent
                break
            except EntryNotFoundError:
                if mark == marks[-1]:
                    raise
        for optional in ("README.md", ADAPTER_CONFIG):
            # The cache also knows which files a commit lacks. Without a network, asking again takes half a minute.
            if try_to_load_from_cache(name, optional, revision=folder.name) is None:
                with suppress(EntryNotFoundError):
                    hf_hub_download(name, optional, revision=folder.name)
    return folder


def latest_commit(name: str, revision: str | None) -> str | None:
    """Ask the hub for the commit that a name stands for now. None if the user has chosen to work offline."""
    from huggingface_hub import constants, model_info

    with _hub_errors(name, revision):
        return None if constants.HF_HUB_OFFLINE else model_info(name, revision=revision, timeout=_TIMEOUT_SECONDS).sha


def offers_weights(name: str, commit: str) -> bool:
    """Whether the commit has a whole network's weights. None is downloaded."""
    from huggingface_hub import constants, list_repo_files

    if (is_there := has_downloaded(name, commit)) or constants.HF_HUB_OFFLINE:
        return is_there
    with _hub_errors(name):
        return any(fnmatch(file, pattern) for file in list_repo_files(name, revision=commit) for pattern in WEIGHTS)


def has_downloaded(name: str, commit: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, CONFIG, revision=commit)
    return isinstance(config, str) and has_weights(Path(config).parent)


def download(name: str, commit: str, with_weights: bool = True) -> Path:
    """The small files, and the weights in one format only."""
    try:
        for weights in WEIGHTS if with_weights else ():
            folder = _snapshot(name, commit, [*SMALL_FILES, *ADAPTER_WEIGHTS, weights])
            if any(folder.glob(weights)):
                break
        return folder if with_weights else _snapshot(name, commit, SMALL_FILES)
    except Unavailable:
        if cached := _cached_by_transformers(name, commit, with_weights):
            return cached
        raise


def _cached_by_transformers(name: str, commit: str, with_weights: bool) -> Path | None:
    """Find a copy that transformers fetched, which the hub's client calls incomplete for want of, say, a licence."""
    for weights in WEIGHTS if with_weights else (CONFIG,):
        with suppress(Unavailable):
            folder = _snapshot(name, commit, [*_READ_BY_TRANSFORMERS, weights], local_files_only=True)
            if any(folder.glob(weights)) and has_vocabulary(folder):
                return folder
    return None


def _snapshot(name: str, commit: str, patterns: Sequence[str], local_files_only: bool = False) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class OnlyWhenSlow(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"delay": 1})

    with _hub_errors(name):
        wanted: dict[str, Any] = {"allow_patterns": list(patterns), "ignore_patterns": "*/*"}
        wanted |= {"local_files_only": True} if local_files_only else {}
        return Path(snapshot_download(name, revision=commit, tqdm_class=OnlyWhenSlow, **wanted))


@dataclass(frozen=True)
class Location:
    path: str  # a folder, or a name on the hub
    commit: str | None
    described: Path  # holds the config and the model card, but perhaps nothing else yet

    @property
    def pinned(self) -> str:
        """The folder, or NAME@COMMIT, as `fetch` takes it."""
        return f"{self.path}@{self.commit}" if self.commit else self.path


def split_revision(given: str) -> tuple[str, str | None]:
    name, _, revision = (given, "", "") if Path(given).expanduser().is_dir() else given.partition("@")
    return name, revision or None


def fetch(pinned: str, with_weights: bool = True) -> Path:
    location, commit = split_revision(pinned)
    return download(location, commit, with_weights) if commit else Path(location)


def _find(what: str, given: str, marks: Sequence[str]) -> Location:
    name, revision = split_revision(given)
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if revision:
            raise InputError(f"{name} is a folder, so it has no revision {revision}")
        return Location(str(folder.resolve()), None, folder)
    if not name or name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
        raise InputError(f"{what} {given!r} is neither a folder nor a name on the hub")
    folder = fetch_description(name, revision, marks)
    return Location(name, folder.name, folder)


def find_model(given: str) -> Location:
    return _find("model", given, [CONFIG, ADAPTER_CONFIG])


def find_tokenizer(given: str) -> Location:
    return _find("tokenizer", given, [CONFIG, TOKENIZER_CONFIG, "tokenizer.json"])


def find_base(name: str, model: Location) -> Location | None:
    """The model that an adapter names as its base, unless the whole weights lie beside it."""
    if not has_adapter(model.described):
        return None
    adapter = read_json(name, model.described / ADAPTER_CONFIG)
    if (model.described / CONFIG).exists() and (
        offers_weights(model.path, model.commit) if model.commit else has_weights(model.described)
    ):
        return None
    named, revision = str(adapter.get("base_model_name_or_path") or ""), adapter.get("revision")
    try:
        base = find_model(f"{named}@{revision}" if revision and not Path(named).is_dir() else named)
        if base.path == model.path or has_adapter(base.described):
            raise InputError(f"{named} is an adapter itself")
    except InputError as error:
        raise type(error)(
            f"model {name} is an adapter whose base cannot be used: {error}. Correct base_model_name_or_path in "
            f"its {ADAPTER_CONFIG}, or save it merged, with peft's merge_and_unload()"
        ) from error
    return base
