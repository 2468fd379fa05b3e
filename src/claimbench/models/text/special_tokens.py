"""The tokens that stand around a text: at its start and end, between the turns of a chat, and for its language."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from claimbench.corpora.languages import UNKNOWN
from claimbench.errors import InputError

Ids = tuple[int, ...]
_FLAG = re.compile(r"__([a-z]{2,3}(?:_[A-Za-z]+)?)__|([a-z]{2,3}_[A-Z][A-Za-z]{1,3})")
# What pretraining puts between documents. Tuning for chat often gives the tokenizer's roles to turn markers.
_DOCUMENT_STARTS = ("<|begin_of_text|>", "<|startoftext|>", "<bos>", "<s>", "<|endoftext|>")
_DOCUMENT_ENDS = ("<|end_of_text|>", "<|endoftext|>", "<eos>", "</s>")
_EXCHANGE = [{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"}]


def framing_tokens(tokenizer: Any) -> set[int]:
    """Give the ids that stand around a text, and for no word in it as the mask and the unknown token do."""
    found = set(tokenizer.all_special_ids) - {tokenizer.mask_token_id, tokenizer.unk_token_id}
    found |= {tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id}
    special = SpecialTokens(tokenizer, None, len(tokenizer))
    return {*found, *special.start, *special.markers} - {None}


@dataclass(frozen=True)
class SpecialTokens:
    """One tokenizer's, for a network of this `config` that has embeddings for the ids under `embedded`."""

    tokenizer: Any
    config: Any
    embedded: int

    def plain_ids(self, text: str) -> Ids:
        return tuple(self.tokenizer(text, add_special_tokens=False, split_special_tokens=False)["input_ids"])

    @cached_property
    def stand_ins(self) -> list[str]:
        """Words for others to follow, since many tokenizers treat the start of a text apart."""

        def is_spelt(word: str) -> bool:
            return word.isalpha() and bool(ids := self.plain_ids(word)) and self.tokenizer.unk_token_id not in ids

        own = (self.tokenizer.decode([id_]).strip() for id_ in range(len(self.tokenizer)))
        words = [*filter(is_spelt, ["a", "the"])] or [*islice(filter(is_spelt, own), 2)]
        return words or [self.tokenizer.decode([len(self.tokenizer) - 1])]

    @cached_property
    def frame(self) -> tuple[Ids, Ids]:
        """The ids that the tokenizer puts before every text, and those after it."""
        whole, plain = tuple(self.tokenizer(self.stand_ins[0])["input_ids"]), self.plain_ids(self.stand_ins[0])
        start = next(at for at in range(len(whole) + 1) if whole[at : at + len(plain)] == plain)
        return whole[:start], whole[start + len(plain) :]

    @cached_property
    def special(self) -> dict[int, str]:
        added = {id_: token.content for id_, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        return added | dict(zip(self.tokenizer.all_special_ids, self.tokenizer.all_special_tokens, strict=True))

    @cached_property
    def _exchange(self) -> Ids:
        """A question and its answer in the chat template, if there is one that takes them."""
        with suppress(Exception):  # a template is a program, and may raise anything
            return self.plain_ids(self.tokenizer.apply_chat_template(_EXCHANGE, tokenize=False))
        return ()

    @cached_property
    def markers(self) -> dict[int, str]:
        """The added tokens that the chat template writes, by id."""
        added = self.tokenizer.added_tokens_decoder if self._exchange else {}
        return {id_: added[id_].content for id_ in self._exchange if id_ in added and added[id_].content.strip()}

    def _is_turn_marker(self, id_: int) -> bool:
        opens_once = self._exchange[:1] == (id_,) == (self.tokenizer.bos_token_id,) and self._exchange.count(id_) == 1
        return id_ in self.markers and self.markers[id_] not in (*_DOCUMENT_STARTS, *_DOCUMENT_ENDS) and not opens_once

    def _first(self, added: Ids, roles: tuple[str, ...], spellings: tuple[str, ...]) -> Ids:
        """Choose what the tokenizer adds, else a token with one of the roles, but never a turn marker."""
        named = (getattr(owner, f"{role}_token_id", None) for owner in (self.tokenizer, self.config) for role in roles)
        ids = [id_ for each in named for id_ in (each if isinstance(each, list) else [each])]
        ids += [id_ for spelling in spellings for id_, own in self.special.items() if own == spelling and self.markers]
        # A config's ids are often left over from another vocabulary, and may be ordinary words in this one.
        choices = [added, *((id_,) for id_ in ids if id_ in self.special and id_ < self.embedded)]
        return next((each for each in choices if each and not any(map(self._is_turn_marker, each))), ())

    @cached_property
    def start(self) -> Ids:
        """What starts a document for a causal model. Many have only the token that ends the document before."""
        return self._first(self.frame[0], ("bos", "eos"), _DOCUMENT_STARTS)

    @cached_property
    def end(self) -> Ids:
        """What ends a document. A model that has only the end of a turn ends its documents with that."""
        eos = self.tokenizer.eos_token_id
        return self._first(self.frame[1][-1:], ("eos",), _DOCUMENT_ENDS) or (() if eos is None else (eos,))

    def flagged_frame(self, name: str, language: str | None) -> tuple[Ids, Ids]:
        """Give the frame with the flag for `language`, by which a model such as NLLB is told its source language.

        None takes the tokenizer as it is. So does UNKNOWN, unless its flag is English, which is every one's default.
        """
        if language is None or not hasattr(self.tokenizer, "src_lang"):
            return self.frame
        from langcodes import Language

        (opening, closing), tokens = self.frame, self.tokenizer.get_added_vocab()
        for table in ("lang_token_to_id", "lang_code_to_id"):
            tokens = tokens | getattr(self.tokenizer, table, {})
        flags = {id_: found[1] or found[2] for token, id_ in tokens.items() if (found := _FLAG.fullmatch(token))}
        languages = {id_: Language.get(flag).prefer_macrolanguage() for id_, flag in flags.items()}
        own = next((id_ for id_ in opening + closing if id_ in flags), None)
        if own is not None and language == UNKNOWN and languages[own].language == "en":
            raise InputError(
                f"{name} is told each sentence's source language, and would take this data as {flags[own]}: "
                "name its language with --data-language"
            )
        wanted = Language.get(language).prefer_macrolanguage()
        fitting = [id_ for id_, each in languages.items() if each.language == wanted.language]
        if own is None or own in fitting or language == UNKNOWN:
            return self.frame
        if not fitting:
            raise InputError(f"{name} has no flag for the source language {language}")
        swap = {own: min(fitting, key=lambda id_: (languages[id_].script != wanted.maximize().script, id_))}
        return tuple(swap.get(id_, id_) for id_ in opening), tuple(swap.get(id_, id_) for id_ in closing)
