"""One code for each language, however a file or a model's card spells it."""

import re

_SPELLINGS = dict.fromkeys(["eng", "english", "englisch"], "en") | dict.fromkeys(
    ["deu", "ger", "german", "deutsch"], "de"
)


def language_code(spelling: str) -> str:
    """Give a language's code without a region: "de-CH" and "German" are both "de"."""
    code = re.split("[-_]", spelling.strip().lower())[0]
    return _SPELLINGS.get(code, code)


def is_code(code: str) -> bool:
    return bool(re.fullmatch("[a-z]{2,3}", code))
