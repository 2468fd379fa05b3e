"""The token by which a multilingual translation model, such as NLLB, M2M100 or mBART, is told its source language."""

import re
from typing import Any

from claimbench.corpora.languages import UNKNOWN
from claimbench.errors import InputError

_FLAG = re.compile(r"__([a-z]{2,3}(?:_[A-Za-z]+)?)__|([a-z]{2,3}_[A-Z][A-Za-z]{1,3})")


def swap_for(name: str, tokenizer: Any, language: str | None) -> dict[int, int]:
    """Give the id of the flag that the tokenizer adds, with that of the flag for `language` where it is another.

    None takes the tokenizer as it is. So does UNKNOWN, unless its flag is English, which is every tokenizer's default.
    """
    if language is None or not hasattr(tokenizer, "src_lang"):
        return {}
    from langcodes import Language

    tokens = tokenizer.get_added_vocab()
    for table in ("lang_token_to_id", "lang_code_to_id"):
        tokens = tokens | getattr(tokenizer, table, {})
    flags = {id_: found[1] or found[2] for token, id_ in tokens.items() if (found := _FLAG.fullmatch(token))}
    languages = {id_: Language.get(flag).prefer_macrolanguage() for id_, flag in flags.items()}
    if (own := next((id_ for id_ in tokenizer("a")["input_ids"] if id_ in flags), None)) is None:
        return {}
    if language == UNKNOWN:
        if languages[own].language == "en":
            raise InputError(
                f"{name} is told each sentence's source language, and would take this data as {flags[own]}: "
                "name its language with --data-language"
            )
        return {}
    wanted = Language.get(language).prefer_macrolanguage()
    fitting = [id_ for id_, each in languages.items() if each.language == wanted.language]
    if own in fitting:
        return {}
    if not fitting:
        raise InputError(f"{name} has no flag for the source language {language}")
    return {own: min(fitting, key=lambda id_: (languages[id_].script != wanted.maximize().script, id_))}
