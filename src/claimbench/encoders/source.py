"""A model's name or folder -> what its config, card and vocabulary say, and its files.

Torch and transformers are imported only the first time that a model is seen.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

from claimbench import suite
from claimbench.cache import Cache
from claimbench.encoders import hub, language
from claimbench.encoders.checkpoint import CONFIG, Checkpoint, content_digests, has_weights, read_json, stamp
from claimbench.encoders.places import Place, fetch, find_base, find_model, find_tokenizer, split_revision
from claimbench.errors import InputError, Unavailable
from claimbench.files import code_digest, same_folder

__all__ = ["OBJECTIVES", "Objective", "Source", "content_digests", "describe", "distinct", "split_revision", "stamp"]

Objective = Literal["masked", "causal", "translation"]
OBJECTIVES = get_args(Objective)
LanguageFrom = Literal["card", "listed", "tokenizer", "option"]


@dataclass(frozen=True)
class Source:
    """Plain data, so that every worker gets the same commit from the controller."""

    name: str
    location: str  # a folder, or a name on the hub
    revision: str | None = None
    commit: str | None = None
    layers: int = 0
    objective: str = "masked"
    language: list[str] | None = None  # None: unknown, or many
    targets: int | None = None
    prefix: str = ""
    stands_for: str | None = None  # the paper's model whose published figures are shown beside this one's
    size: int = 0  # a rough count of parameters
    notes: dict[str, str] = field(default_factory=dict)
    unavailable: str | None = None
    language_from: LanguageFrom | None = None  # None if `language` is
    base: str | None = None  # of an adapter that was saved alone: a folder, or NAME@COMMIT
    tokenizer: str | None = None  # one that the user named: the same
    stored: str | None = None  # the weights' precision, if the config names it
    quantized_bits: int | None = None

    def lacks(self, code: str) -> bool:
        """Whether it is known not to be a model of that language. A vocabulary is searched for a few only."""
        looked_for = self.language_from != "tokenizer" or code in language.COMMON_WORDS
        return bool(self.language and code not in self.language and looked_for)

    def is_present(self) -> bool:
        """Whether its weights are on this machine."""
        location, commit = split_revision(self.base) if self.base else (self.location, self.commit)
        return commit is None or hub.has_downloaded(location, commit)

    def folder(self) -> Path:
        """The model's own folder. Downloads what is missing."""
        checkpoint = self.checkpoint()
        return checkpoint.adapter or checkpoint.base

    def checkpoint(self) -> Checkpoint:
        """Downloads what is missing."""
        if self.unavailable:
            raise Unavailable(self.unavailable)
        checkpoint = Checkpoint.of(
            fetch(f"{self.location}@{self.commit}" if self.commit else self.location),
            fetch(self.base) if self.base else None,
            fetch(self.tokenizer, with_weights=False) if self.tokenizer else None,
        )
        if not has_weights(checkpoint.base):
            problem = InputError if self.commit is None else Unavailable
            whose = f"{self.base}, the base of the adapter {self.name}," if self.base else self.name
            raise problem(f"model {whose} has no weights (model.safetensors or pytorch_model.bin)")
        return checkpoint


def distinct(given: Sequence[str]) -> list[str]:
    """One folder is one model, however it is spelt. Its first spelling names it."""
    names = list(dict.fromkeys(given))
    return [name for at, name in enumerate(names) if not any(same_folder(name, other) for other in names[:at])]


def describe(
    given: str,
    listed: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    tokenizer: str | None = None,
    for_run: bool = True,
) -> Source:
    """Reads the small files, never the weights. `listed` holds the facts that cases/ has for some models.

    Unless it is `for_run`, the disk cache is left alone and the vocabulary is not searched for a language.
    """
    name, revision = split_revision(given)
    model = find_model(given)
    base, named = find_base(name, model), find_tokenizer(tokenizer) if tokenizer else None
    config = (base or model).described / CONFIG

    def outline() -> dict[str, Any]:
        from claimbench.encoders import architecture

        return architecture.outline(name, config.parent)

    facts = _remembered(["outline", read_json(name, config)], outline) if for_run else outline()
    card = (_read_card(base) if base else {}) | _read_card(model)
    if card.get("pipeline_tag") == "translation":
        facts["objective"] = "translation"
    if codes := language.of_card(card):
        facts |= {"language": codes, "language_from": "card"}
    for spelling, stated in (listed or {}).items():
        if spelling == name or same_folder(spelling, name):
            facts |= {**stated, "language_from": "listed"} if stated.get("language") else dict(stated)
    is_unstated = not (facts.get("language") or card.get("language"))
    if for_run and is_unstated and (codes := _vocabulary_language(name, model, base, named)):
        facts |= {"language": codes, "language_from": "tokenizer"}
    pinned = {"base": base and base.pinned, "tokenizer": named and named.pinned}
    return Source(name, model.location, revision, model.commit, **facts | pinned)


def _remembered(question: list[Any], ask: Callable[[], Any]) -> Any:
    """Importing transformers takes seconds, which a run with nothing left to compute need not spend."""
    key = [question, version("transformers"), code_digest(Path(__file__).parent)]
    return Cache(suite.cache_folder()).json("models", key, ask)


def _vocabulary_language(name: str, model: Place, base: Place | None, tokenizer: Place | None) -> list[str] | None:
    def small_files(place: Place | None) -> Path | None:
        return fetch(place.pinned, with_weights=False) if place else None

    def ask() -> list[str] | None:
        from claimbench.encoders.tokenizing import load_tokenizer

        own = fetch(model.pinned, with_weights=False)
        checkpoint = Checkpoint.of(own, small_files(base), small_files(tokenizer))
        with suppress(InputError):  # it is reported when the model is loaded
            return language.of_vocabulary(load_tokenizer(name, checkpoint).get_vocab())
        return None

    states = [place and (place.commit or stamp(place.described)) for place in (model, base, tokenizer)]
    return _remembered(["language", states], ask)


def _read_card(place: Place) -> dict[str, Any]:
    from huggingface_hub.repocard import metadata_load

    with suppress(Exception):  # a card is optional, and free text
        return metadata_load(place.described / "README.md") or {}
    return {}
