"""A model's language, from its card or from its vocabulary."""

from collections.abc import Iterable, Mapping
from typing import Any

from claimbench.corpora.languages import language_code

# Common words that other languages' texts seldom quote. Only a tokenizer trained on the language keeps them whole.
COMMON_WORDS = {
    "en": "although already because perhaps several themselves usually whether yesterday nobody "
    "therefore however enough during otherwise probably toward rather anything neither",
    "de": "weil vielleicht deshalb jedoch bereits niemand warum gestern eigentlich obwohl "
    "sondern zwischen heute etwas nichts immer wieder gegen ohne schon",
}
_KNOWS, _DOES_NOT_KNOW = 0.9, 0.25  # shares of a language's words


def of_card(card: Mapping[str, Any]) -> list[str] | None:
    stated = card.get("language") or []
    codes = [language_code(str(code)) for code in (stated if isinstance(stated, list) else [stated])]
    return None if not codes or codes == ["multilingual"] else codes


def of_vocabulary(tokens: Iterable[str]) -> list[str] | None:
    """Name one of COMMON_WORDS' languages, if the vocabulary clearly has that one and clearly lacks the other."""
    whole = {token.lstrip("▁Ġ").removesuffix("</w>") for token in tokens}
    shares = {code: len(whole & set(words.split())) / len(words.split()) for code, words in COMMON_WORDS.items()}
    possible = [code for code, share in shares.items() if share > _DOES_NOT_KNOW]
    return possible if len(possible) == 1 and shares[possible[0]] >= _KNOWS else None
