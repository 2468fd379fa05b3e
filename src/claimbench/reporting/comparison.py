"""A comparison as text, for a terminal or a pull request."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from claimbench.reporting import tables
from claimbench.results.compare import Change, Comparison

# With these, the Markdown stays under the 65,536 characters of a GitHub comment.
MARKDOWN_REGRESSIONS, MARKDOWN_IMPROVEMENTS, MARKDOWN_CELL, MARKDOWN_NOTES = 25, 10, 80, 12
_COLUMNS = ("claim", "model", "data set", "role", "layer", "variant", "verdict", "change")


def render(comparison: Comparison, markdown: bool = False) -> str:
    headline = (
        f"{_count(len(comparison.regressions), 'regression')} and {_count(len(comparison.improvements), 'improvement')}"
        f"; {_count(comparison.compared, 'case')} measured in both runs."
    )
    sections = (
        ("Regressions", comparison.regressions, MARKDOWN_REGRESSIONS),
        ("Improvements", comparison.improvements, MARKDOWN_IMPROVEMENTS),
    )
    if not markdown:
        parts = [tables.plain(_table(title, changes)) for title, changes, _ in sections if changes]
        return "\n".join([*parts, *map(tables.one_line, comparison.notes), headline])
    parts = [tables.markdown(_table(title, changes, limit)) for title, changes, limit in sections if changes]
    notes = [f"- {tables.markdown_paragraph(_clip(note, 300))}" for note in comparison.notes[:MARKDOWN_NOTES]]
    return "\n".join([f"**claimbench: {headline}**\n", *parts, *notes]).rstrip()


def publish(comparison: Comparison) -> None:
    """Add the comparison to the summary of the GitHub Actions job, if this is one."""
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(summary).open("a", encoding="utf-8") as stream:
                stream.write(f"\n{render(comparison, markdown=True)}\n")
        except OSError as error:  # the exit status must still be the gate's
            print(f"cannot write to GITHUB_STEP_SUMMARY ({summary}): {error.strerror}", file=sys.stderr)


def _table(title: str, changes: Sequence[Change], limit: int | None = None) -> tables.Table:
    rows: list[list[tables.Cell]] = [[*change.key, _verdicts(change), _what(change)] for change in changes[:limit]]
    if limit:
        rows = [[_clip(cell, MARKDOWN_CELL) if isinstance(cell, str) else cell for cell in row] for row in rows]
    used = [i for i in range(len(_COLUMNS)) if any(row[i] is not None for row in rows)]
    hidden = len(changes) - len(rows)
    notes = [f"And {hidden} more; claimbench compare lists them all."] if hidden else []
    return tables.Table(title, [_COLUMNS[i] for i in used], [[row[i] for i in used] for row in rows], notes)


def _verdicts(change: Change) -> str:
    return str(change.old) if change.new is change.old else f"{change.old} -> {change.new or 'vanished'}"


def _what(change: Change) -> str | None:
    if move := change.move:
        return f"{move.name} {move.old.value:.3f} -> {move.new.value:.3f} (allowed {move.allowed:.3f})"
    return _clip(change.reason, 120) if change.reason else None


def _clip(text: str, length: int) -> str:
    """Cut out the middle: checkpoints' paths differ at the end."""
    half = (length - 3) // 2
    return text if len(text) <= length else f"{text[:half]}...{text[-half:]}"


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
