"""A model's name or folder -> what its config, card and vocabulary say, and its files.

Torch and transformers are imported only the first time that a model is seen.
"""

import functools
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

from claimbench.corpora.languages import language_code
from claimbench.errors import InputError, Unavailable
from claimbench.files import same_folder
from claimbench.models.finding.checkpoint import CONFIG, Checkpoint, has_weights, read_json, stamp
from claimbench.models.finding.location import Location, fetch, find_base, find_model, find_tokenizer, split_revision
from claimbench.support import suite
from claimbench.support.cache import Cache
from claimbench.support.fingerprint import model_code

# Common words that other languages' texts seldom quote. Only a tokenizer trained on the language keeps them whole.
COMMON_WORDS = {
    "en": "although already because perhaps several themselves usually whether yesterday nobody "
    "therefore however enough during otherwise probably toward rather anything neither",
    "de": "weil vielleicht deshalb jedoch bereits niemand warum gestern eigentlich obwohl "
    "sondern zwischen heute etwas nichts immer wieder gegen ohne schon",
}
_KNOWS, _DOES_NOT_KNOW = 0.9, 0.25  # shares of a language's words
Objective = Literal["masked", "causal", "translation"]
OBJECTIVES = get_args(Objective)
LanguageFrom = Literal["card", "listed", "tokenizer", "option"]


def language_of_card(card: Mapping[str, Any]) -> list[str] | None:
    stated = card.get("language") or []
    codes = [language_code(str(code)) for code in (stated if isinstance(stated, list) else [stated])]
    return None if not codes or codes == ["multilingual"] else codes


def language_of_vocabulary(tokens: Iterable[str]) -> list[str] | None:
    """Name one of COMMON_WORDS' languages, if the vocabulary clearly has that one and clearly lacks the other."""
    whole = {token.lstrip("▁Ġ").removesuffix("</w>") for token in tokens}
    shares = {code: len(whole & set(words.split())) / len(words.split()) for code, words in COMMON_WORDS.items()}
    possible = [code for code, share in shares.items() if share > _DOES_NOT_KNOW]
    return possible if len(possible) == 1 and shares[possible[0]] >= _KNOWS else None


@dataclass(frozen=True)
class Source:
    """The facts about a model. They are plain data, so that every worker gets the same commit from the controller."""

    name: str
    location: str  # a folder, or a name on the hub
    revision: str | None = None
    commit: str | None = None
    layers: int = 0
    objective: str = "masked"
    language: list[str] | None = None  # None: unknown, or many
    targets: int | None = None
    multitask: bool = False  # its family learns other tasks beside any translation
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
    stated: dict[str, Any] = field(default_factory=dict)  # those of these facts that the user gave

    def lacks(self, code: str) -> bool:
        """Whether it is known not to be a model of that language. A vocabulary is searched for a few only."""
        looked_for = self.language_from != "tokenizer" or code in COMMON_WORDS
        return bool(self.language and code not in self.language and looked_for)

    @property
    def only_language(self) -> str | None:
        """The language of its texts, if the user or a list names just one."""
        named = self.language or [] if self.language_from in ("option", "listed") else []
        return named[0] if len(named) == 1 else None

    def checkpoint(self) -> Checkpoint:
        """Give its files, and download those that are missing."""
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


def describe(
    given: str,
    listed: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    tokenizer: str | None = None,
    for_run: bool = True,
) -> Source:
    """Describe a model from its small files, without its weights. `listed` has the facts in cases/, by model.

    Unless it is `for_run`, the disk cache is left alone and the vocabulary is not searched for a language.
    """
    name, revision = split_revision(given)
    model = find_model(given)
    base, named = find_base(name, model), find_tokenizer(tokenizer) if tokenizer else None
    config = (base or model).described / CONFIG

    def outline() -> dict[str, Any]:
        from claimbench.models.finding import architecture

        return architecture.outline(name, config.parent)

    facts = _remembered(["outline", read_json(name, config)], outline) if for_run else outline()
    card = (read_card(base.described) if base else {}) | read_card(model.described)
    listed = shipped_facts() if listed is None else listed
    stated = [each for spelling, each in listed.items() if spelling == name or same_folder(spelling, name)]
    facts |= stated_facts(card, stated, lambda: _vocabulary_language(name, model, base, named) if for_run else None)
    pinned = {"base": base and base.pinned, "tokenizer": named and named.pinned}
    return Source(name, model.path, revision, model.commit, **facts | pinned)


@functools.cache
def shipped_facts() -> dict[str, dict[str, Any]]:
    """Give the facts in cases/models.toml by name, so that a model is read alike inside a run and outside."""
    listed = tomllib.loads((suite.ROOT / "cases" / "models.toml").read_text(encoding="utf-8"))["models"]
    return {alias: facts for name, facts in listed.items() for alias in (name, *facts.pop("aliases", ()))}


def stated_facts(
    card: Mapping[str, Any], listed: Sequence[Mapping[str, Any]], of_vocabulary: Callable[[], list[str] | None]
) -> dict[str, Any]:
    """Give the fields of a Source that the config lacks: from `listed`, else the model card, else the vocabulary."""
    facts: dict[str, Any] = {"objective": "translation"} if card.get("pipeline_tag") == "translation" else {}
    if codes := language_of_card(card):
        facts |= {"language": codes, "language_from": "card"}
    for stated in listed:
        facts |= {**stated, "language_from": "listed"} if stated.get("language") else dict(stated)
    if not (facts.get("language") or card.get("language")) and (codes := of_vocabulary()):
        facts |= {"language": codes, "language_from": "tokenizer"}
    return facts


def _remembered(question: list[Any], ask: Callable[[], Any]) -> Any:
    """Answer from the disk cache, so that a run with nothing left to compute need not import transformers."""
    key = [question, version("transformers"), model_code()]
    return Cache(suite.cache_folder()).json("models", key, ask)


def _vocabulary_language(
    name: str, model: Location, base: Location | None, tokenizer: Location | None
) -> list[str] | None:
    def small_files(location: Location | None) -> Path | None:
        return fetch(location.pinned, with_weights=False) if location else None

    def ask() -> list[str] | None:
        from claimbench.models.finding.tokenizer_files import load_tokenizer

        own = fetch(model.pinned, with_weights=False)
        checkpoint = Checkpoint.of(own, small_files(base), small_files(tokenizer))
        with suppress(InputError):  # it is reported when the model is loaded
            return language_of_vocabulary(load_tokenizer(name, checkpoint).get_vocab())
        return None

    states = [location and (location.commit or stamp(location.described)) for location in (model, base, tokenizer)]
    return _remembered(["language", states], ask)


def read_card(folder: Path) -> dict[str, Any]:
    from huggingface_hub.repocard import metadata_load

    with suppress(Exception):  # a model card is optional, and free text
        return metadata_load(folder / "README.md") or {}
    return {}
