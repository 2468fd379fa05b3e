"""Dependency trees whose words know their place in the sentence, and the CoNLL-U files that hold them."""

import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import conllu
from conllu.exceptions import ParseException

from claimbench.corpora.reading import BadRow, BadRows
from claimbench.corpora.spans import Span
from claimbench.corpora.text_files import MAX_ROWS, MAX_SENTENCE, read_text, tidy
from claimbench.errors import InputError

_PLAIN = str.maketrans("‘’“”\u00a0\u2007\u202f", "''\"\"   ")


@dataclass(frozen=True)
class Word:
    id: int  # from 1; a head of 0 is the root
    lemma: str
    upos: str
    head: int
    deprel: str
    feats: str  # as in CoNLL-U: "Polarity=Neg|Voice=Pass"
    span: Span | None  # None inside a contraction that does not spell it out


@dataclass(frozen=True)
class Tree:
    text: str
    words: tuple[Word, ...]

    def children(self, head: int, *relations: str) -> list[Word]:
        return [word for word in self.words if word.head == head and word.deprel in relations]


def plain(form: str) -> str:
    """A form without the differences that tokenizers introduce."""
    return form.lower().translate(_PLAIN)


def word_spans(text: str, token: Span, forms: Sequence[str]) -> list[Span | None]:
    """Share a token among its words: "baker's" is "baker" and "'s", but "im" holds neither "in" nor "dem"."""
    if len(forms) == 1:
        return [token]
    spans: list[Span | None] = []
    start, end = token
    for form in forms:
        if plain(text[start:end][: len(form)]) != plain(form):
            break
        spans.append((start, start + len(form)))
        start += len(form)
    return spans + [None] * (len(forms) - len(spans))


def read_trees(path: Path, encoding: str) -> list[Tree]:
    text = unicodedata.normalize("NFC", read_text(path, encoding))
    blocks = list(itertools.islice(_blocks(text), MAX_ROWS + 1))
    if not blocks:
        raise InputError(f"{path}: no sentences")
    if len(blocks) > MAX_ROWS:
        raise InputError(f"{path}: over the limit of {MAX_ROWS:,} sentences")
    trees = []
    with BadRows() as bad:
        for block in blocks:
            try:
                trees.append(_tree(block))
            except InputError as error:
                bad.note(BadRow(f"{path}, {error}", min(block)))
    return trees


def _blocks(text: str) -> Iterator[dict[int, str]]:
    """Give each sentence's lines by their numbers, which the library would lose."""
    lines = enumerate((line.strip() for line in io.StringIO(text, newline=None)), 1)
    for _, group in itertools.groupby(lines, key=lambda line: bool(line[1])):
        block = dict(group)
        if any(line and not line.startswith("#") for line in block.values()):
            yield block


def _tree(block: dict[int, str]) -> Tree:
    comments = (re.match(r"#\s*text\s*=(.*)", line) for line in block.values())
    text = next((tidy(comment[1]) for comment in comments if comment), "")
    tokens = _tokens({number: line for number, line in block.items() if not line.startswith("#")})
    text = text or "".join(token["form"] + _gap(token) for _, token, _ in tokens).strip()
    if len(text) > MAX_SENTENCE:
        raise InputError(f"line {min(block)}: {len(text):,} characters is over the limit of {MAX_SENTENCE:,}")
    words: list[Word] = []
    end = 0
    for number, token, parts in tokens:
        start = len(text) - len(text[end:].lstrip())
        end = start + len(token["form"])
        if plain(text[start:end]) != plain(token["form"]):
            raise InputError(f"line {number}: the token is {token['form']!r}, but `# text` has {text[start:end]!r}")
        for part, span in zip(parts, word_spans(text, (start, end), [part["form"] for part in parts]), strict=True):
            words.append(_word(part, span))
    if rest := text[end:].strip():
        raise InputError(f"line {max(block)}: the tokens end before {rest!r} of `# text`; is the file cut short?")
    if not words or any(word.head not in range(len(words) + 1) for word in words):
        raise InputError(f"line {min(block)}: a head is not among the sentence's {len(words)} words")
    return Tree(text, tuple(words))


def _tokens(lines: dict[int, str]) -> list[tuple[int, conllu.Token, list[conllu.Token]]]:
    """The surface tokens, each with its line and its words."""
    tokens: list[tuple[int, conllu.Token, list[conllu.Token]]] = []
    count = covered = 0
    for number, line in lines.items():
        try:
            (token,) = conllu.parse_token_and_metadata(line)
        except ParseException as error:
            raise InputError(f"line {number}: not CoNLL-U ({error})") from None
        if "deprel" not in token:
            raise InputError(f"line {number}: {len(token)} columns where CoNLL-U has 10")
        match token["id"]:
            case (_, ".", _):  # an empty node
                continue
            case (_, "-", covered):
                tokens.append((number, token, []))
                continue
        if token["id"] != (count := count + 1):
            raise InputError(f"line {number}: word {count} is due; sentences need an empty line between them")
        if token["head"] is None:
            raise InputError(f"line {number}: the word has no head; the file must hold parsed sentences")
        if count > covered:
            tokens.append((number, token, []))
        tokens[-1][2].append(token)
    if covered > count:
        raise InputError(f"line {tokens[-1][0]}: the multi-word token lacks some of its words")
    return tokens


def _gap(token: conllu.Token) -> str:
    return "" if (token.get("misc") or {}).get("SpaceAfter") == "No" else " "


def _word(token: conllu.Token, span: tuple[int, int] | None) -> Word:
    lemma = token["form"] if token["lemma"] == "_" else token["lemma"]
    # Files from before Universal Dependencies have only the Penn tag.
    penn = token["upos"] if token["upos"] != "_" else token["xpos"] or ""
    upos = "VERB" if penn.startswith("VB") else token["upos"]
    feats = "|".join(f"{name}={value}" for name, value in (token["feats"] or {}).items())
    return Word(token["id"], lemma.lower(), upos, token["head"], token["deprel"].lower(), feats, span)
