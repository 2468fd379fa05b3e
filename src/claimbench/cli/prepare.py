"""Write the roles found in sentence pairs, or the sentences found in raw records, as a file to inspect and correct."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from claimbench.corpora import pairs_file, spans
from claimbench.corpora.pairs import PairSet
from claimbench.corpora.raw_records import read_records
from claimbench.corpora.reading import ARGUMENTS, Reading
from claimbench.corpora.table_writing import SUFFIXES, write_table
from claimbench.corpora.tables import read_table
from claimbench.corpora.tags import PROPERTIES, TagSet
from claimbench.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", metavar="FILE", help="pairs or raw German records, told by their columns")
    source.add_argument("--pairs", metavar="FILE", help="sentence pairs, or A.conllu,B.conllu")
    source.add_argument("--tags", metavar="FILE", help="raw German records in a column `text`")
    parser.add_argument("--out", required=True, metavar="FILE", help=f"the file to write: {', '.join(SUFFIXES)}")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    parser.add_argument("--language", help="the language in which Stanza parses the pairs (default: en)")
    for flag, settings in ARGUMENTS:
        parser.add_argument(flag, **settings)


def run(args: argparse.Namespace) -> int:
    reading = Reading.from_options(args)
    source = args.file or args.pairs or args.tags or ""
    path, out = Path(source).expanduser(), Path(args.out).expanduser()
    _check_out(out, path, args.overwrite)
    if args.tags or (args.file and _holds_records(path, reading)):
        tags, ids = read_records(path, reading)
        write_table(out, _tag_rows(tags, ids))
        print(f"Read {len(tags.items) + sum(tags.dropped.values()):,} records.")
        _print_dropped(tags.dropped)
        print(f"Wrote {len(tags.items):,} sentences. Use them with --tags={out}")
    else:
        pairs = pairs_file.read_pairs(source, reading)
        write_table(out, _pair_rows(pairs))
        _print_dropped(pairs.dropped)
        count = len({(pair.a, pair.b) for pair in pairs.items})
        print(f"Wrote {len(pairs.items):,} targets in {count:,} pairs. Use them with --pairs={out}")
    return 0


def _check_out(out: Path, source: Path, overwrite: bool) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"--out={out} must end in one of {', '.join(SUFFIXES)}")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"--out={out} is the input; choose another name")
    if out.exists() and not overwrite:
        raise InputError(f"--out={out} exists and may hold your corrections; choose another name, or add --overwrite")


def _holds_records(path: Path, reading: Reading) -> bool:
    if pairs_file.is_conllu(path.name):
        return False
    table = read_table(path, reading, [*pairs_file.FORMS, ("text",)], (), prose=True)
    if table.form != ("text",) and "text" in table.columns:
        raise InputError(f"{path}: has columns of both pairs and records; say which with --pairs=FILE or --tags=FILE")
    return table.form == ("text",)


def _print_dropped(dropped: Mapping[str, int]) -> None:
    for reason, count in dropped.items():
        print(f"Dropped {count:,}: {reason}")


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


def _pair_rows(pairs: PairSet) -> list[dict[str, str]]:
    return [
        {
            "a": pair.a,
            "b": pair.b,
            "role": pair.role,
            "word_a": spans.name(pair.span_a, pair.a),
            "word_b": spans.name(pair.span_b, pair.b),
            "lemma": pair.lemma,
            "alternation": pairs.alternation or "",
        }
        for pair in pairs.items
    ]
