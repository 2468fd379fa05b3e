"""A record's cases as results.json holds them, and the sentences beside it (docs/reference/results.md)."""

import functools
import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from claimbench.measures import Case, Dependencies, Items, Key
from claimbench.reasons import Reason

SENTENCES = "sentences.json"
_BULKY = 2000  # characters of JSON. Such a detail is a figure's points, which would swell a committed baseline
_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def case_to_json(case: Case) -> dict[str, Any]:
    """Give the case without its items, in exact builtin types: xdist cannot carry a numpy.float64."""
    cause = {"code": case.reason.code, **case.reason.arguments} if isinstance(case.reason, Reason) else None
    return {
        **case.key._asdict(),
        "verdict": case.verdict.value,
        "reason": case.reason and str(case.reason),
        **({"cause": cause} if cause else {}),
        "paper": case.paper,
        "values": {
            name: {"value": float(v.value), "low": float(v.low), "high": float(v.high)}
            | {"noise": [float(draw) for draw in v.noise]}
            for name, v in case.values.items()
        },
        "checks": [check.to_json() for check in case.checks],
        "details": case.details,
        "known": case.known,
    } | ({"rests_on": _adapter(Dependencies).dump_python(case.rests_on, mode="json")} if case.rests_on else {})


def case_from_json(data: dict[str, Any]) -> Case:
    """Read what `case_to_json` gave. `items` may hold the fields of its Items."""
    case = _adapter(Case).validate_python(data | {"key": {name: data[name] for name in Key._fields}, "items": None})
    if cause := dict(data.get("cause") or {}):
        case = replace(case, reason=Reason.stored(case.reason or "", cause.pop("code"), cause))
    return replace(case, items=Items.from_json(data["items"])) if data.get("items") else case


def packed(*columns: tuple[Any, ...]) -> str:
    return b64encode(zlib.compress(json.dumps(columns, separators=(",", ":"), allow_nan=False).encode())).decode()


_packed_once = functools.lru_cache(maxsize=2**13)(packed)  # a run saves its record again and again


def unpacked(text: str) -> list[tuple[Any, ...]]:
    try:
        return list(map(tuple, json.loads(zlib.decompress(b64decode(text, validate=True)))))
    except zlib.error as error:
        raise ValueError("its items are damaged") from error


def pack(cases: Sequence[Case]) -> tuple[list[str], list[dict[str, Any]], str]:
    """Give the sets of items, each once; the cases as JSON with their scores; and all of their values' noise draws."""
    sets: dict[str, int] = {}
    stored = [case_to_json(case) for case in cases]
    for entry, items in zip(stored, (case.items for case in cases), strict=True):
        details = entry["details"]
        if bulky := {
            name: each for name, each in details.items() if name != "tables" and len(json.dumps(each)) > _BULKY
        }:
            entry["details"] = {name: each for name, each in details.items() if name not in bulky}
            entry["packed_details"] = packed(*bulky.items())
        if items:
            number = sets.setdefault(
                _packed_once(items.ids, items.groups, items.rows, items.weights, items.units), len(sets)
            )
            entry["scores"] = {"set": number, "value": items.value, "packed": _packed_once(items.scores, items.margins)}
            entry["scores"] |= {"is_preference": True} if items.is_preference else {}
    values = [(at, name, value) for at, entry in enumerate(stored) for name, value in entry["values"].items()]
    return (
        list(sets),
        stored,
        packed(*((at, name, *draws) for at, name, value in values if (draws := value.pop("noise")))),
    )


def unpack(sets: Sequence[str], stored: Sequence[dict[str, Any]], noise: str | None) -> tuple[Case, ...]:
    """Read what `pack` gave. Up to release 0.3.0, each value held its own draws."""
    named = list(map(unpacked, sets))
    for at, name, *draws in unpacked(noise) if noise else ():
        stored[at]["values"][name]["noise"] = draws

    def with_items(entry: dict[str, Any]) -> Case:
        if bulky := entry.pop("packed_details", None):
            entry["details"] |= dict(unpacked(bulky))
        case = case_from_json(entry)
        if not (own := entry.get("scores")):
            return case
        (ids, groups, rows, *later), (scores, margins) = named[own["set"]], unpacked(own["packed"])
        weights, units = later or ((), ())
        if len(ids) != len(scores) or {*map(len, (groups, rows, margins, weights, units))} - {0, len(ids)}:
            raise ValueError("its items are damaged")
        return replace(
            case,
            items=Items(
                own["value"], ids, scores, groups, margins, rows, {}, weights, units, own.get("is_preference", False)
            ),
        )

    return tuple(map(with_items, stored))


def sentences_file(cases: Sequence[Case]) -> str | None:
    """Give the texts that the cases have, by data set and id; or None if they have none."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for case in cases:
        if case.items and case.items.texts:
            found[case.key.dataset] |= case.items.texts
    return json.dumps(found, sort_keys=True, indent=0) + "\n" if found else None


def with_sentences(cases: Sequence[Case], folder: Path) -> tuple[Case, ...]:
    """Add the items' texts, as far as the folder has them. An id is that of one text in any run."""

    def with_texts(case: Case, texts: dict[str, str]) -> Case:
        if not (items := case.items):
            return case
        return replace(case, items=replace(items, texts={id_: str(texts[id_]) for id_ in items.ids if id_ in texts}))

    with suppress(OSError, ValueError, AttributeError, TypeError):  # the record is whole without them
        found = json.loads((folder / SENTENCES).read_bytes())
        return tuple(with_texts(case, found.get(case.key.dataset, {})) for case in cases)
    return tuple(cases)
