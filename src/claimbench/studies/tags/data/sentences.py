"""German sentences that end in a word which can be a question tag."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property

from claimbench.core.dataset import Dataset
from claimbench.corpora.spans import Span
from claimbench.files import digest, item_id

WORDS = ("ja", "ne", "nicht", "oder")
PROPERTIES = ("confirmation_target", "clause_type", "speech_act")
TAG_COLUMNS = ("text", "label", "word", "corpus", *PROPERTIES)


@dataclass(frozen=True)
class TagItem:
    """A sentence and its final word. None stands for a column or a cell that the file lacks."""

    text: str
    span: Span
    word: str  # one of WORDS
    is_tag: bool | None = None
    corpus: str | None = None
    clause_type: str | None = None
    speech_act: str | None = None
    confirmation_target: str | None = None

    @property
    def id(self) -> str:
        return item_id(self.text)

    @property
    def punctuation(self) -> str:
        """The marks around the word, such as ",_?" or "_."."""
        before = self.text[: self.span[0]].rstrip()[-1:]
        after = self.text[self.span[1] :].strip()[:1]
        before, after = ("" if mark.isalnum() else mark.replace("…", ".") for mark in (before, after))
        return f"{before}_{after}"


class TagSet(Dataset):
    def in_content_order(self) -> "TagSet":
        """Give the items in a random order that their content decides, so that the file's order changes nothing."""
        return replace(self, items=tuple(sorted(self.items, key=lambda item: digest(astuple(item)))))

    @cached_property
    def corpora(self) -> tuple[str, ...]:
        return tuple(sorted({item.corpus for item in self.items if item.corpus}))

    @cached_property
    def digest(self) -> str:
        return digest([list(vars(item).values()) for item in self.items])
