"""The sentences found in raw records, as a file to inspect and label."""

from collections.abc import Mapping

from claimbench.corpora.preparing import Prepared, Preparer
from claimbench.corpora.reading import Reading
from claimbench.files import user_path
from claimbench.studies.tags.data.raw_records import read_records
from claimbench.studies.tags.data.sentences import PROPERTIES, TagSet


def _prepare(source: str, reading: Reading) -> Prepared:
    tags, ids = read_records(user_path(source), reading)
    records = len(tags.items) + sum(tags.dropped.values())
    return Prepared(_tag_rows(tags, ids), tags.dropped, f"{len(tags.items):,} sentences", f"{records:,} records")


def _tag_rows(tags: TagSet, ids: Mapping[str, str]) -> list[dict[str, str]]:
    return [
        {
            "id": ids[item.text],
            "corpus": item.corpus or "",
            "text": item.text,
            "word": item.word,
            "label": {True: "tag", False: "no-tag", None: ""}[item.is_tag],
            **{name: getattr(item, name) or "" for name in PROPERTIES},
        }
        for item in tags.items
    ]


PREPARER = Preparer("records", "raw German records in a column `text`", _prepare, [("text",)])
