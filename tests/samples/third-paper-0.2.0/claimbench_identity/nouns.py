"""The study's own kind of data. It offers what `claimbench.core.dataset.Dataset` asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from claimbench.corpora.reading import Reading
from claimbench.corpora.table_file import read_table
from claimbench.files import digest, user_path

_COMMON = """
    apple bridge candle doctor engine forest garden hammer island jacket kitchen ladder mirror needle orange pencil
    queen river saddle table uncle valley window basket castle desert eagle farmer guitar harbour letter market
    nurse ocean pillow rabbit school tiger village wagon
"""


@dataclass(frozen=True)
class Nouns:
    name: str
    items: tuple[str, ...]
    origin: str
    caveat: str | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return digest(self.items)


def common_nouns() -> Nouns:
    return Nouns("common-nouns", tuple(_COMMON.split()), "A model-written list of English nouns.")


def read_nouns(source: str, reading: Reading) -> Nouns:
    path = user_path(source)
    listed = [row["noun"] for row in read_table(path, reading, [("noun",)], ()).rows]
    nouns = tuple(dict.fromkeys(noun for noun in listed if any(map(str.isalpha, noun))))
    dropped = {"no word, or a duplicate": len(listed) - len(nouns)}
    return Nouns(path.stem, nouns, f"The user's file {path.name}.", dropped=dropped)
