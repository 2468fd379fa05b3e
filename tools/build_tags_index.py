"""Write fixtures/tags-open.jsonl: each source's URL and SHA-256, and each sentence's offsets, hash and labels.

    python tools/build_tags_index.py path/to/tags.csv DIR/tags-open

tags.csv has 1,254 model-labelled sentences, and does not ship because it holds their text. Each row's `id` names a
source and a speech, line or tweet. A sentence is kept only if its offsets give back exactly the labelled text. That is
the source's, without markup, stage directions and repeated white space, and with "@user" for a user name. The 17
sentences from Mozilla Common Voice are left out, since its files are not pinned.
"""

import argparse
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from claimbench.corpora.reading import Reading
from claimbench.corpora.table_file import read_table
from claimbench.files import write_text
from claimbench.studies.tags.data import open_tags

Spans = list[list[int]]
LINE = rb"(?m)^"


@dataclass(frozen=True)
class Source:
    repository: str
    commit: str
    path: str  # {} is the second part of an id
    record: bytes  # what begins a record, as a pattern
    markup: str  # what is no part of a sentence, as a pattern


SOURCES = {
    "gerdracor": Source(
        "dracor-org/gerdracor",
        "1a985284303b4338acb7a6deb51d4c81cc621d2e",
        "tei/{}.xml",
        rb"<sp[\s>]",
        r"<stage\b.*?</stage>|<[^>]*>",
    ),
    "tatoeba": Source(
        "Helsinki-NLP/OPUS-MT-testsets", "ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180", "testsets/{}", LINE, r"\n"
    ),
    "xed": Source(
        "Helsinki-NLP/XED", "76666d251f147cf518071bef4f8415dab6b96115", "subtitle-retrieval/students/{}", LINE, r"\n"
    ),
    "germeval2018": Source(
        "uds-lsv/GermEval-2018-Data", "9877472d39523effd54cd079b4c61157ed141508", "{}", LINE, r"\|LBR\|"
    ),
    "potts": Source(
        "WladimirSidorenko/PotTS",
        "b34e1d5238269cb25384687e038ab2aeffd190b2",
        "corpus/source/twitter.sentiment.xml",
        rb"<tweet ",
        r"<[^>]*>",
    ),
}


@cache
def records(path: Path, pattern: bytes) -> tuple[bytes, list[int]]:
    """The file, and where each of its records begins and the last one ends."""
    content = path.read_bytes()
    return content, [*(match.start() for match in re.finditer(pattern, content)), len(content)]


def record_number(content: bytes, starts: list[int], parts: list[str]) -> int:
    """An id ends in a file and the number of a line or speech, from 1, or else in a tweet's id."""
    if len(parts) == 1:
        return starts.index(content.index(f'<tweet id="{parts[0]}"'.encode()))
    return int(parts[1].removeprefix("sp")) - 1


def characters(record: str, offset: int, markup: str) -> Iterator[tuple[str, int, int]]:
    """Each character that a reader sees, with the bytes that give it."""
    last = " "
    for match in re.finditer(rf"(?P<markup>{markup})|&#?\w+;|@\w+|\s+|.", record, re.DOTALL):
        start, offset = offset, offset + len(match[0].encode())
        for character in "" if match["markup"] else open_tags.readable(match[0]):
            if not character == last == " ":
                yield character, start, offset
            last = character


def find(text: str, content: bytes, start: int, end: int, markup: str) -> Spans:
    seen = list(characters(content[start:end].decode(), start, markup))
    at = "".join(character for character, _, _ in seen).find(text)
    spans: Spans = []
    for _, first, last in seen[at : at + len(text)] if at >= 0 else []:
        if spans and first <= spans[-1][1]:
            spans[-1][1] = last
        else:
            spans.append([first, last])
    return spans


def index_lines(tags: Path, folder: Path) -> list[dict[str, object]]:
    files: dict[str, dict[str, object]] = {}
    entries: list[dict[str, object]] = []
    dropped: Counter[str] = Counter()
    for row in read_table(tags, Reading(), [("id", "text")], open_tags.LABELS).rows:
        prefix, *parts = row["id"].split(":")
        if not (source := SOURCES.get(prefix)):
            dropped["from a source that is not pinned"] += 1
            continue
        inside = source.path.format(parts[0])
        path = f"{source.repository.split('/')[1]}/{inside}"
        content, starts = records(folder / path, source.record)
        number = record_number(content, starts, parts)
        spans = find(row["text"], content, starts[number], starts[number + 1], source.markup)
        if open_tags.sentence(content, spans) != row["text"]:
            dropped["not found in its source as it was labelled"] += 1
            continue
        if path not in files:
            url = f"https://raw.githubusercontent.com/{source.repository}/{source.commit}/{inside}"
            files[path] = {"path": path, "url": url, "sha256": hashlib.sha256(content).hexdigest()}
        place = {"file": list(files).index(path), "spans": spans, "hash": open_tags.fingerprint(row["text"])}
        entries.append(place | {name: row[name] for name in open_tags.LABELS if row[name]})
    return [{"dropped": dict(sorted(dropped.items()))}, *files.values(), *entries]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("tags", type=Path, help="the labelled sentences, with an id that says where each is from")
    options.add_argument("folder", type=Path, help="holds the repositories at their commits, with LF line ends")
    given = options.parse_args()
    lines = index_lines(given.tags, given.folder)
    write_text(open_tags.INDEX, "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    print(f"{open_tags.NAME}: {sum('spans' in line for line in lines)} sentences; {lines[0]}")


if __name__ == "__main__":
    main()
