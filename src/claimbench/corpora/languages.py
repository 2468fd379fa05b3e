"""One code for each language, however a file or a model's card spells it."""

import re

UNKNOWN = "unknown"
_SPELLINGS = dict.fromkeys(["english", "englisch"], "en") | dict.fromkeys(["german", "deutsch"], "de")


def language_code(spelling: str) -> str:
    """Give a language's shortest code, without a region: "de-CH", "deu" and "German" are all "de"."""
    code = re.split("[-_]", spelling.strip().lower())[0]
    if re.fullmatch("[a-z]{3}", code):
        from langcodes import Language

        return str(Language.get(code).prefer_macrolanguage().language or code)
    return _SPELLINGS.get(code, code)


def is_code(code: str) -> bool:
    from langcodes import tag_is_valid

    return bool(re.fullmatch("[a-z]{2,3}", code)) and tag_is_valid(code)


def checked_code(spelling: str) -> str:
    if not is_code(code := language_code(spelling)):
        raise ValueError(f"{spelling} is no language's code")
    return code
