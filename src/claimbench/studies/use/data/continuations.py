"""A user's file of pairs, with the word that each sentence calls for."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from claimbench.corpora import sentence_pairs
from claimbench.corpora.reading import Reading
from claimbench.corpora.spans import Span, lacks_spaces
from claimbench.corpora.table_file import FileTable, Row
from claimbench.files import digest
from claimbench.studies.use.data.contrasts import Contrast, ContrastSet, Gap, Variant

FORM = ("a", "b", "next_a", "next_b")
Both = tuple[Span, Span]  # in each sentence of a pair


@dataclass(frozen=True)
class OwnVariant(Variant):
    parts: tuple[Span, ...] = ()  # the main word, and all from the cue on; none if the cue follows the gap

    @property
    def words(self) -> tuple[Span, ...]:
        return self.parts


class _Read(NamedTuple):
    row: Row
    gaps: tuple[Gap, Gap]
    named: Both | None

    @property
    def clauses(self) -> tuple[str, str]:
        return self.gaps[0][0].rstrip(), self.gaps[1][0].rstrip()


def read_pairs(source: str, reading: Reading) -> ContrastSet:
    table, rows, about = sentence_pairs.read_rows(source, reading, [FORM], ("word_a", "word_b"), _read)
    # In an order that the content decides, so that the file's order changes nothing.
    rows.sort(key=lambda each: (digest(_content(each)), each.named or (), each.row["lemma"], each.row.line))
    distinct = list({_content(each): each for each in reversed(rows)}.values())[::-1]
    has_one_word = "word_a" in table.columns and len({(_content(each), each.named) for each in rows}) == len(distinct)
    role, words, note = _main_words(distinct, has_one_word)
    spelt = [each.gaps[0][0][slice(*own[0])] if own else "" for each, own in zip(distinct, words, strict=True)]
    lemmas = [(each.row["lemma"] or word).lower() for each, word in zip(distinct, spelt, strict=True)]
    if not any(each.row["lemma"] for each in distinct) and not has_one_word:
        short = [word if len(sentence_pairs.words_of(word)) < 3 else digest(word)[:8] for word in spelt]
        lemmas, what = sentence_pairs.default_groups([each.clauses for each in distinct], short)
        note += f" For want of a column lemma, their splits and intervals go by {what}."
    items, has_repeats = tuple(map(_contrast, distinct, words, lemmas)), has_one_word or "word_a" not in table.columns
    return ContrastSet(
        items=items,
        words_of_role={role: (0,), "rest": (1,)},
        dropped=dict(+Counter({"duplicate": len(rows) - len(distinct)} if has_repeats else {})),
        is_matched=False,
        note=note or None,
        lines={item.id: each.row.line for item, each in zip(items, distinct, strict=True)},
        **about,
    )


def _content(each: _Read) -> tuple[object, ...]:
    return each.gaps, each.row["next_a"], each.row["next_b"]


def _read(row: Row, _table: FileTable) -> _Read:
    row.require(*FORM, *["word_a"] * ("word_a" in row.raw))
    gaps = sentence_pairs.around_gap(row, "a"), sentence_pairs.around_gap(row, "b")
    if gaps[0] == gaps[1]:
        raise row.error("a and b are the same sentence, which cannot call for two words")
    if row.sentence("next_a") == row.sentence("next_b"):
        raise row.error("next_a and next_b are the same word")
    return _Read(row, gaps, sentence_pairs.named_words(row) if "word_a" in row.raw else None)


def _main_words(rows: list[_Read], are_named: bool) -> tuple[str, list[Both | None], str]:
    """Choose the word that is edited in each pair. Give its role, its spans, and what was assumed."""
    if are_named:
        return "target", [each.named for each in rows], ""
    aligned = [sentence_pairs.difference(*each.clauses) for each in rows]
    if all(start < end for each in aligned for start, end in each.changed or ()):
        return "changed", [each.changed for each in aligned], "Edits are at the words that differ."
    return "target", [each.last_shared for each in aligned], "Edits are at the last shared word before the gap."


def _contrast(each: _Read, word: Both | None, lemma: str) -> Contrast:
    aligned, clauses, variants = sentence_pairs.difference(*each.clauses), each.clauses, []
    starts = [start for start, _ in aligned.changed or ()]
    if aligned.last_shared and any(start == len(clause) for start, clause in zip(starts, clauses, strict=False)):
        starts = [start for start, _ in aligned.last_shared]  # one sentence only adds words at its end
    can_be_edited = bool(starts and word and all(end <= len(own) for (_, end), own in zip(word, clauses, strict=True)))
    for side, (clause, gap, answer) in enumerate(
        zip(clauses, each.gaps, (each.row["next_a"], each.row["next_b"]), strict=True)
    ):
        parts = (word[side], (starts[side], len(clause))) if word and can_be_edited else ()
        # The unrelated word is the one after the right one.
        aside = gap[0] + answer + " " * (not lacks_spaces(answer[-1])), re.sub(r"^\W*\w+", "", gap[1]) or "."
        variants.append(OwnVariant(clause, gap, answer, aside, parts))
    return Contrast(lemma, (variants[0], variants[1]))
