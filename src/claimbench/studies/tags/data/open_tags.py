"""tags-open: sentences of public German corpora, cut out of their files by our stand-off index.

The index holds no text. tools/build_tags_index.py writes it: a header line, one JSON line for each source file, then
one for each sentence. Its spans count bytes, so that no XML has to be parsed.
"""

import functools
import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from claimbench.corpora.downloading import PinnedCorpus, RemoteFile
from claimbench.corpora.reading import Reading
from claimbench.corpora.table_file import Row
from claimbench.corpora.text_files import tidy
from claimbench.files import digest
from claimbench.studies.tags.data.sentences import PROPERTIES, TagSet
from claimbench.studies.tags.data.tags_file import tag_items
from claimbench.support.suite import FIXTURES, data_folder

NAME = "tags-open"
INDEX = FIXTURES / f"{NAME}.jsonl"
LABELS = ("corpus", "label", *PROPERTIES)
ORIGIN = (
    "Model-labelled sentences by the playwrights of GerDraCor (Fischer et al., 2019; CC0, digital sources CC BY 3.0), "
    "the contributors to Tatoeba (CC BY 2.0 FR; from OPUS-MT-testsets, CC BY-NC-SA 4.0), "
    "the subtitlers of XED (Öhman et al., 2020; CC BY 4.0), and the authors of the tweets in "
    "GermEval 2018 (Wiegand, Siegel and Ruppenhofer, 2018; CC BY 4.0) and PotTS (Uladzimir Sidarenka, 2015; MIT)."
)
CAVEAT = "The labels of tags-open are model-labelled, and its sentences are not the paper's."


def fingerprint(text: str) -> str:
    return digest(text)[:12]


def readable(raw: str) -> str:
    """Give the text with entities resolved, white space made single, and no one's user name."""
    return re.sub(r"@\w+", "@user", re.sub(r"\s+", " ", html.unescape(raw)))


def sentence(content: bytes, spans: Iterable[Sequence[int]]) -> str:
    return tidy(readable(b"".join(content[start:end] for start, end in spans).decode(errors="replace")))


@functools.cache
def corpora() -> Counter[str]:
    """Give each corpus's size, without fetching anything."""
    return Counter(line["corpus"] for line in map(json.loads, INDEX.read_bytes().splitlines()) if "spans" in line)


def load(data_dir: Path | None) -> TagSet:
    header, *lines = map(json.loads, INDEX.read_text(encoding="utf-8").splitlines())
    files = [RemoteFile(**line) for line in lines if "url" in line]
    entries = defaultdict(list)
    for number, line in enumerate(lines, start=2):
        if "spans" in line:
            entries[files[line["file"]]].append((number, line))

    texts = {}
    for file, path, content in PinnedCorpus(NAME, data_folder(data_dir)).read(files):
        for number, entry in entries[file]:
            row = Row(INDEX, number, {name: entry.get(name, "") for name in LABELS})
            text = sentence(content, entry["spans"])
            if fingerprint(text) != entry["hash"]:
                raise row.error(f"{path} has another sentence at these offsets. Install claimbench again")
            texts[number] = row, text
    dropped = Counter[str](header["dropped"])
    items = tag_items((texts[number] for number in sorted(texts)), Reading(), dropped)
    return TagSet(NAME, items, ORIGIN, dropped=dict(dropped), caveat=CAVEAT)


def is_present(data_dir: Path | None) -> bool:
    lines = map(json.loads, INDEX.read_bytes().splitlines())
    corpus = PinnedCorpus(NAME, data_folder(data_dir))
    return all(corpus.place(line["path"]) for line in lines if "url" in line)
