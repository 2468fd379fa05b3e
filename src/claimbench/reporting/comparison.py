"""A comparison as tables and text: for a terminal, a pull request, the page, and the files beside a record."""

import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from pydantic import TypeAdapter

from claimbench.files import digest
from claimbench.reporting import tables, worst_items
from claimbench.reporting.summary import wrapped
from claimbench.results.compare import Comparison, PerplexityChange
from claimbench.results.decline import Move
from claimbench.results.failures import Failure
from claimbench.results.gate import Change
from claimbench.results.record import Record
from claimbench.results.run import OWN_ITEMS
from claimbench.results.storage import case_to_json
from claimbench.support.sequences import grouped, listed, plural

# With these, the Markdown stays under the 65,536 characters of a GitHub comment.
MARKDOWN_REGRESSIONS, MARKDOWN_OTHERS, MARKDOWN_CELL, MARKDOWN_NOTES = 25, 5, 80, 12
TEXT_FILE, DATA_FILE = FILES = ("comparison.md", "comparison.json")
_COLUMNS = ("claim", "model", "data set", "role", "layer", "variant", "verdict", "change", "items")
_CHANGED_MOST = "The sentences that changed most"
_NAME, _FLIPS = 200, 2000  # characters; rows of a page


def headline(comparison: Comparison) -> str:
    """Say whether the gate passes, and how the perplexity has changed."""
    every = comparison.perplexities
    changes = [_perplexity(each, is_named=len(every) > 1) for each in every[:MARKDOWN_NOTES]]
    return " ".join([f"The gate {'passes' if comparison.passes else 'fails'}.", *changes])


def _perplexity(change: PerplexityChange, is_named: bool) -> str:
    rise, before = change.rise, change.before
    what = f"The perplexity of {change.key.model} on {change.key.dataset}" if is_named else "Perplexity"
    if rise.low == rise.high == 0:
        return f"{what} is unchanged at {before:,.1f}."
    amount = f"{rise.value:+z,.1%} [{rise.low:+z,.1%}, {rise.high:+z,.1%}]"
    return f"{what} went from {before:,.1f} to {before * (1 + rise.value):,.1f}, by {amount}."


def tallies(comparison: Comparison) -> list[str]:
    """Say what was compared, how many items flipped, and what changed without failing the gate."""
    (broke, mended, items), compared = comparison.flip_counts, comparison.compared
    flips = f" Of {items:,} scored items, {broke:,} went from right to wrong and {mended:,} from wrong to right."
    lines = [f"{compared:,} case{' was' if compared == 1 else 's were'} compared.{flips if items else ''}"]
    for what, changes in (
        ("Claims that got better", comparison.improvements),
        ("Descriptions that moved", comparison.moved),
    ):
        if changes:
            lines.append(f"{what}: {_counted(changes, most=None)}.")
    return lines


def _counted(changes: Iterable[Change], most: int | None = 4) -> str:
    counts = Counter(change.key.claim for change in changes).most_common()
    names = [f"{claim} ({count} cases)" if count > 1 else claim for claim, count in counts]
    return listed(names) if most else ", ".join(names)


def render(
    comparison: Comparison, markdown: bool = False, most: int | None = None, record: Record | None = None
) -> str:
    """Write the comparison as text or Markdown. In a terminal, `most` limits the regressions that are listed.

    With the new run's `record`, the sentences that changed most are shown.
    """
    if markdown:
        return _markdown(comparison, record, MARKDOWN_REGRESSIONS, MARKDOWN_OTHERS, MARKDOWN_OTHERS)
    lines = wrapped(headline(comparison))
    lines += [line for text in _regression_lines(comparison, most) for line in wrapped(text, "  ", "    ")]
    if changed := _changed_most(comparison, record, worst_items.IN_TERMINAL):
        lines += [f"{_CHANGED_MOST}, with their scores:", *(worst_items.line(each, "  ") for each in changed)]
    for obstacle in comparison.obstacles:
        # One that ends in a command must stay on one line, to be copied.
        lines += [tables.one_line(obstacle)] if " && " in obstacle else wrapped(obstacle)
    closing = [*tallies(comparison), " ".join(comparison.notes)]
    return "\n".join([*lines, *(line for text in closing for line in wrapped(text))])


def _by_turns(groups: Iterable[Sequence[Change]]) -> list[Change]:
    """Order the changes so that each group's worst comes before any group's second."""
    return [change for turn in zip_longest(*groups) for change in turn if change]


def _by_claim(changes: Iterable[Change]) -> list[list[Change]]:
    groups = grouped(changes, lambda change: change.key[:2])
    return [*groups.values()]


def _regression_lines(comparison: Comparison, most: int | None) -> Iterator[str]:
    """Give a line for each regression. Cases of one claim that were lost for one reason share a line."""

    def kind(change: Change) -> object:
        is_lost = not change.move and (change.reason or change.new is None)
        return (change.key[:2], change.new, change.reason) if is_lost else change.key

    alike = grouped(comparison.regressions, kind)
    lines_for = {own[0].key: own for own in alike.values()}
    groups = _by_claim(own[0] for own in alike.values())
    shown, has_models = set(_by_turns(groups)[:most]), len({key.model for key in comparison.gated}) > 1
    for change in (change for group in groups for change in group if change in shown):
        key, count = change.key, len(lines_for[change.key])
        where = f"{count} cases" if count > 1 else key.where.removeprefix(OWN_ITEMS).removeprefix(", ")
        place = ", ".join(filter(None, [key.model if has_models else None, where]))
        what = "; ".join(filter(None, [describe(change), change.items]))
        yield f"{_clip(key.claim, _NAME)}{f' ({_clip(place, _NAME)})' if place else ''}: {what}"
    if hidden := [each for own in alike.values() if own[0] not in shown for each in own]:
        yield f"And {len(hidden)} more in {_counted(hidden)}, which {TEXT_FILE} lists."


def _changed_most(comparison: Comparison, record: Record | None, most: int) -> list[Failure]:
    """List the items that got worst in the cases that regressed, taking each case's worst first, and each text once."""
    cases, found = {case.key: case for case in record.cases} if record else {}, dict[object, Failure]()
    broke = {each.key: set(each.broke) for each in comparison.flips}
    changes = [each for each in _by_turns(_by_claim(comparison.regressions)) if each.worst_items and each.key in cases]
    for turn in zip_longest(*(change.worst_items for change in changes[:most])):
        for change, item in zip(changes, turn, strict=False):
            if item and (items := cases[change.key].items):
                at, text = items.ids.index(item.id), _clip(items.texts.get(item.id, ""), 300) or None
                name, group = items.rows[at] if items.rows else item.id, items.groups[at] if items.groups else None
                flipped = item.id in broke.get(change.key, ())
                failure = Failure(change.key, name, text, item.after, group or None, None, item.before, flipped)
                if text or items.rows:  # a bare id would tell a reader nothing
                    found.setdefault((change.key.model, text or item.id), failure)
    return [*found.values()][:most]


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
    return digest([record.run.plain(), [case_to_json(case) for case in record.cases]])


def all_tables(comparison: Comparison, record: Record | None, *limits: int) -> list[tables.Table]:
    sections = {
        "Regressions": comparison.regressions,
        "Improvements": comparison.improvements,
        "Descriptions that moved, and pass": comparison.moved,
    }
    shown = [
        _table(title, changes, limit) for (title, changes), limit in zip_longest(sections.items(), limits) if changes
    ]
    flipped = [each for each in record.failures(comparison) if each.flipped] if record else []
    most, changed = limits[0] if limits else _FLIPS, _changed_most(comparison, record, worst_items.IN_TABLE)
    items = [worst_items.table(own, _CHANGED_MOST)] if (own := [each for each in changed if not each.flipped]) else []
    if flipped:
        cut = [f"These are the first {most}, and {worst_items.FILE} has all."] if len(flipped) > most else []
        title = f"{len(flipped)} {plural(len(flipped), 'item')} went from right to wrong"
        first = [each._replace(flipped=False, text=each.text and _clip(each.text, 300)) for each in flipped[:most]]
        groups = worst_items.by_group(flipped)
        items += [worst_items.table(first, title, cut), *([groups] if groups.rows and not limits else [])]
    return [*shown[:1], *items, *shown[1:]] if comparison.regressions else [*items, *shown]


def _markdown(comparison: Comparison, record: Record | None, *limits: int) -> str:
    notes = [*comparison.obstacles, *tallies(comparison), *comparison.notes]
    notes = [_clip(note, 1000) for note in notes[:MARKDOWN_NOTES]] if limits else notes
    bullets = [f"- {tables.markdown_paragraph(note)}" for note in notes]
    opening = f"**claimbench: {tables.markdown_text(headline(comparison)).strip()}**\n"
    return "\n".join([opening, *map(tables.markdown, all_tables(comparison, record, *limits)), *bullets]).rstrip()


def _table(title: str, changes: Sequence[Change], limit: int | None) -> tables.Table:
    rows: list[list[tables.Cell]] = [
        [*change.key, _verdicts(change), _what(change), change.items] for change in changes[:limit]
    ]
    if limit:
        rows = [[_clip(cell, MARKDOWN_CELL) if isinstance(cell, str) else cell for cell in row] for row in rows]
    used = [i for i in range(len(_COLUMNS)) if any(row[i] is not None for row in rows)]
    hidden = len(changes) - len(rows)
    notes = [f"And {hidden} more, which {TEXT_FILE} lists."] if hidden else []
    return tables.Table(title, [_COLUMNS[i] for i in used], [[row[i] for i in used] for row in rows], notes)


def describe(change: Change) -> str:
    verdicts = None if change.new is change.old and _what(change) else _verdicts(change)
    return ", ".join(filter(None, [_what(change), verdicts] if change.move else [verdicts, _what(change)]))


def _verdicts(change: Change) -> str:
    return str(change.old) if change.new is change.old else f"{change.old} -> {change.new or 'vanished'}"


def _what(change: Change) -> str | None:
    if change.move:
        return _move(change.move) + (
            ", and the mean over the claim's cases is clearly worse" if change.is_pooled else ""
        )
    return _clip(change.reason, 160) if change.reason else None


def _move(move: Move) -> str:
    """Write the numbers with enough decimals to show the move."""
    places = min(12, max(3, 1 - math.floor(math.log10(move.size or 1))))
    allowed = f"allowed {move.allowed:z.{places}f}" if move.allowed else "no item may get worse"
    return f"{move.name} {move.old.value:z.{places}f} -> {move.new.value:z.{places}f} ({allowed})"


def _clip(text: str, length: int) -> str:
    """Cut out the middle: checkpoints' paths differ at the end."""
    half = (length - 3) // 2
    return text if len(text) <= length else f"{text[:half]}...{text[-half:]}"
