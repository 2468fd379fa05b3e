"""The items' scores in results.json, packed; and their sentences in a file beside it (docs/reference/results.md)."""

import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from claimbench.measures import Case, Items

SENTENCES = "sentences.json"


@lru_cache(maxsize=2**13)  # a run saves its record again and again
def packed(*columns: tuple[Any, ...]) -> str:
    return b64encode(zlib.compress(json.dumps(columns, separators=(",", ":"), allow_nan=False).encode())).decode()


def unpacked(text: str) -> list[tuple[Any, ...]]:
    try:
        return list(map(tuple, json.loads(zlib.decompress(b64decode(text, validate=True)))))
    except zlib.error as error:
        raise ValueError("its items are damaged") from error


def pack(cases: Sequence[Case]) -> tuple[list[str], list[dict[str, Any]]]:
    """Give the sets of items, each once, and the cases as JSON with their scores."""
    sets: dict[str, int] = {}
    stored = [case.to_json() for case in cases]
    for entry, items in zip(stored, (case.items for case in cases), strict=True):
        if items:
            number = sets.setdefault(packed(items.ids, items.groups, items.rows), len(sets))
            entry["scores"] = {"set": number, "value": items.value, "packed": packed(items.scores, items.margins)}
    return list(sets), stored


def unpack(sets: Sequence[str], stored: Sequence[dict[str, Any]]) -> tuple[Case, ...]:
    named = list(map(unpacked, sets))

    def with_items(entry: dict[str, Any]) -> Case:
        case = Case.from_json(entry)
        if not (own := entry.get("scores")):
            return case
        (ids, groups, rows), (scores, margins) = named[own["set"]], unpacked(own["packed"])
        if len(ids) != len(scores) or {len(groups), len(rows), len(margins)} - {0, len(ids)}:
            raise ValueError("its items are damaged")
        return replace(case, items=Items(own["value"], ids, scores, groups, margins, rows))

    return tuple(map(with_items, stored))


def sentences_file(cases: Sequence[Case]) -> str | None:
    """Give the texts that the cases have, by data set and id; or None if they have none."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for case in cases:
        if case.items and case.items.texts:
            found[case.key.dataset] |= case.items.texts
    return json.dumps(found, sort_keys=True, indent=0) + "\n" if found else None


def with_sentences(cases: Sequence[Case], folder: Path) -> tuple[Case, ...]:
    """Add the texts of the items that went wrong, if the folder has them. An id is that of one text in any run."""

    def with_texts(case: Case, texts: dict[str, str]) -> Case:
        if not (items := case.items):
            return case
        wrong = (items.ids[at] for at in case.wrong)
        return replace(case, items=replace(items, texts={id_: str(texts[id_]) for id_ in wrong if id_ in texts}))

    with suppress(OSError, ValueError, AttributeError, TypeError):  # the record is whole without them
        found = json.loads((folder / SENTENCES).read_bytes())
        return tuple(with_texts(case, found.get(case.key.dataset, {})) for case in cases)
    return tuple(cases)
