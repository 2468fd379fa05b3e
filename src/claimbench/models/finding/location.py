"""A name that the user gives -> a folder, or one commit on the hub."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from claimbench.errors import InputError
from claimbench.models.finding import hub
from claimbench.models.finding.checkpoint import (
    ADAPTER_CONFIG,
    CONFIG,
    TOKENIZER_CONFIG,
    has_adapter,
    has_weights,
    read_json,
)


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
    return hub.download(location, commit, with_weights) if commit else Path(location)


def _find(what: str, given: str, marks: Sequence[str]) -> Location:
    name, revision = split_revision(given)
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if revision:
            raise InputError(f"{name} is a folder, so it has no revision {revision}")
        return Location(str(folder.resolve()), None, folder)
    if not name or name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
        raise InputError(f"{what} {given!r} is neither a folder nor a name on the hub")
    folder = hub.fetch_description(name, revision, marks)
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
        hub.offers_weights(model.path, model.commit) if model.commit else has_weights(model.described)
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
