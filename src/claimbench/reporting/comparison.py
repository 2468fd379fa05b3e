"""A comparison as tables and text: for a terminal, a pull request, the page, and the files beside a record."""

import json
import os
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from claimbench.files import digest
from claimbench.measures import JUDGED, Key
from claimbench.reporting import tables, worst_items
from claimbench.results.compare import Comparison, Severity
from claimbench.results.failures import Failure, failures
from claimbench.results.gate import Change
from claimbench.results.record import Record

# With these, the Markdown stays under the 65,536 characters of a GitHub comment.
MARKDOWN_REGRESSIONS, MARKDOWN_IMPROVEMENTS, MARKDOWN_CELL, MARKDOWN_NOTES = 25, 10, 80, 12
TEXT_FILE, DATA_FILE = FILES = ("comparison.md", "comparison.json")
_COLUMNS = ("claim", "model", "data set", "role", "layer", "variant", "verdict", "change", "items")
_FLIPPED, _FLIPS_IN_TERMINAL = "Items that were right and are now wrong, worst first", 5
_WIDTH, _NAME, _PLACES = 100, 44, 6  # columns of a terminal; characters of a name; rows for each part of the key


def _wrapped(note: str) -> list[str]:
    return textwrap.wrap(tables.one_line(note), _WIDTH, break_on_hyphens=False)


def headline(comparison: Comparison) -> str:
    return (
        f"{_count(len(comparison.regressions), 'regression')} and {_count(len(comparison.improvements), 'improvement')}"
        f"; {_count(comparison.compared, 'case')} measured in both runs."
        + " The gate fails all the same."
        * (not comparison.passes and not comparison.regressions)
    )


def render(
    comparison: Comparison, markdown: bool = False, most: int | None = None, record: Record | None = None
) -> str:
    """Write the comparison as text or Markdown. In a terminal, `most` limits the changes that are listed.

    With the new run's `record`, the first of the items that flipped are shown.
    """
    if markdown:
        return _markdown(comparison, record, MARKDOWN_REGRESSIONS, MARKDOWN_IMPROVEMENTS)
    parts = []
    if where := where_table(comparison):
        sentences = [line for note in where.notes for line in _wrapped(note)]
        parts += [headline(comparison), *sentences, "", tables.plain(tables.Table("", where.columns, where.rows))]
    for title, changes in (("Regressions", comparison.regressions), ("Improvements", comparison.improvements)):
        if changes:
            parts.append(_listing(title, changes, most))
    if flipped := _flipped(comparison, record, _FLIPS_IN_TERMINAL):
        parts.append("".join(f"{line}\n" for line in [_FLIPPED, *(worst_items.line(each, "  ") for each in flipped)]))
    notes = [line for note in comparison.notes for line in _wrapped(note)]
    # An obstacle may end in a command, which must stay on one line to be copied.
    return "\n".join([*parts, *notes, *map(tables.one_line, comparison.obstacles), headline(comparison)])


def _flipped(comparison: Comparison, record: Record | None, most: int) -> list[Failure]:
    """List the first items that flipped in the cases that regressed."""
    regressed = {change.key for change in comparison.regressions}
    cases = [case for case in record.cases if case.key in regressed] if record else []
    return [each for each in failures(cases, comparison.flips, most) if each.flipped]


def _flipped_table(comparison: Comparison, record: Record | None) -> tables.Table | None:
    found = _flipped(comparison, record, worst_items.IN_TABLE)
    clipped = [each._replace(text=_clip(each.text or "", 300)) for each in found]
    return worst_items.brief_table(clipped, _FLIPPED) if found else None


def publish(comparison: Comparison, record: Record | None = None) -> None:
    """Add the comparison to the summary of the GitHub Actions job, if this is one."""
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(summary).open("a", encoding="utf-8") as stream:
                stream.write(f"\n{render(comparison, markdown=True, record=record)}\n")
        except OSError as error:  # the exit status must still be the gate's
            print(f"cannot write to GITHUB_STEP_SUMMARY ({summary}): {error.strerror}", file=sys.stderr)


def as_files(comparison: Comparison, record: Record) -> dict[str, str]:
    stored = {"of": _digest(record), "comparison": TypeAdapter(Comparison).dump_python(comparison, mode="json")}
    return {TEXT_FILE: _markdown(comparison, record) + "\n", DATA_FILE: json.dumps(stored, ensure_ascii=False) + "\n"}


def stored_with(record: Record, folder: Path) -> Comparison | None:
    """The comparison that lies beside the record, if there is one and it is this record's."""
    try:
        stored = json.loads((folder / DATA_FILE).read_bytes())
        return (
            TypeAdapter(Comparison).validate_python(stored["comparison"]) if stored["of"] == _digest(record) else None
        )
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _digest(record: Record) -> str:
    return digest([record.run.plain(), [case.to_json() for case in record.cases]])


def where_table(comparison: Comparison) -> tables.Table | None:
    """The regressions counted by each part of their keys, with a note wherever they all lie in one place."""
    if not comparison.regressions:
        return None

    def layer(key: Key) -> str | None:
        is_last = key.layer == comparison.depths.get(key.model)
        return None if key.layer is None else f"{key.layer} (the last)" if is_last else str(key.layer)

    parts: dict[str, Callable[[Key], str | None]] = {
        "model": lambda key: key.model,
        "claim": lambda key: key.claim,
        "data set": lambda key: key.dataset,
        "role": lambda key: key.role,
        "layer": layer,
    }
    kinds: dict[str, list[Key]] = {"worse verdicts": [], "worse values": [], "lost cases": []}
    for change in comparison.regressions:
        lost, moved = change.new not in JUDGED, Severity.of(change) is Severity.MOVED
        kinds["lost cases" if lost else "worse values" if moved else "worse verdicts"].append(change.key)
    kinds = {kind: keys for kind, keys in kinds.items() if keys}
    rows: list[list[tables.Cell]] = []
    notes = []
    for part, of in parts.items():
        cases = Counter(map(of, comparison.gated))
        if len(cases) < 2 and part != "claim":
            continue
        counts = {kind: Counter(map(of, keys)) for kind, keys in kinds.items()}
        names = [name for name, _ in sum(counts.values(), Counter[str | None]()).most_common() if name]
        for name in names[:_PLACES]:
            rows.append([part, _clip(name, _NAME), *(each[name] for each in counts.values()), cases[name]])
        if others := names[_PLACES:]:
            summed = (sum(each[name] for name in others) for each in (*counts.values(), cases))
            rows.append([part, f"{len(others)} more", *summed])
        for kind, counted in counts.items():
            [(only, number)] = counted.most_common(1)
            if only and len(counted) == 1 and number > 1 and len(cases) > 1:
                notes.append(f"All {number} {kind} are in {part} {_clip(only, _NAME)}.")
    return tables.Table("Where the regressions are", ["by", "name", *kinds, "of cases"], rows, notes)


def change_tables(comparison: Comparison, *limits: int) -> list[tables.Table]:
    sections = [("Regressions", comparison.regressions), ("Improvements", comparison.improvements)]
    return [
        _table(title, changes, limit)
        for (title, changes), limit in zip(sections, limits or (None, None), strict=True)
        if changes
    ]


def all_tables(comparison: Comparison, record: Record | None, *limits: int) -> list[tables.Table]:
    found = [where_table(comparison), _flipped_table(comparison, record), *change_tables(comparison, *limits)]
    return list(filter(None, found))


def _markdown(comparison: Comparison, record: Record | None, *limits: int) -> str:
    shown = all_tables(comparison, record, *limits)
    notes = [_clip(note, 300) for note in comparison.notes[:MARKDOWN_NOTES]] if limits else comparison.notes
    obstacles = (
        [_clip(each, 1000) for each in comparison.obstacles[-MARKDOWN_NOTES:]] if limits else comparison.obstacles
    )
    bullets = [f"- {tables.markdown_paragraph(note)}" for note in (*obstacles, *notes)]
    return "\n".join([f"**claimbench: {headline(comparison)}**\n", *map(tables.markdown, shown), *bullets]).rstrip()


def _table(title: str, changes: Sequence[Change], limit: int | None) -> tables.Table:
    rows: list[list[tables.Cell]] = [
        [*change.key, _verdicts(change), _what(change), change.items] for change in changes[:limit]
    ]
    if limit:
        rows = [[_clip(cell, MARKDOWN_CELL) if isinstance(cell, str) else cell for cell in row] for row in rows]
    used = [i for i in range(len(_COLUMNS)) if any(row[i] is not None for row in rows)]
    hidden = len(changes) - len(rows)
    notes = [f"And {hidden} more; claimbench compare lists them all."] if hidden else []
    return tables.Table(title, [_COLUMNS[i] for i in used], [[row[i] for i in used] for row in rows], notes)


def _listing(title: str, changes: Sequence[Change], most: int | None) -> str:
    """List changes under a heading for each claim and model, so that no line is wider than a terminal."""
    groups = defaultdict(list)
    for change in changes[:most]:
        groups[f"{change.key.claim} on {change.key.model}"].append(change)
    lines = [f"{title}, the first {most} of {len(changes)}" if most and len(changes) > most else title]
    for heading, own in groups.items():
        lines.append(f"  {_clip(heading, _WIDTH - 2)}")
        for change in own:
            place, what = f"    {_clip(change.key.where, _WIDTH - 5)}:", _clip(describe(change), _WIDTH - 8)
            lines += [f"{place} {what}"] if len(place + what) < _WIDTH else [place, f"        {what}"]
            lines += [f"        {_clip(change.items, _WIDTH - 8)}"] if change.items else []
    return "".join(f"{tables.one_line(line)}\n" for line in lines)


def describe(change: Change) -> str:
    return ", ".join(filter(None, [_verdicts(change), _what(change)]))


def _verdicts(change: Change) -> str:
    return str(change.old) if change.new is change.old else f"{change.old} -> {change.new or 'vanished'}"


def _what(change: Change) -> str | None:
    if move := change.move:
        return f"{move.name} {move.old.value:z.3f} -> {move.new.value:z.3f} (allowed {move.allowed:z.3f})"
    return _clip(change.reason, 120) if change.reason else None


def _clip(text: str, length: int) -> str:
    """Cut out the middle: checkpoints' paths differ at the end."""
    half = (length - 3) // 2
    return text if len(text) <= length else f"{text[:half]}...{text[-half:]}"


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
