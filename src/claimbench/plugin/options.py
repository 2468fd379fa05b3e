"""The options of `pytest bench` (docs/running.md)."""

import argparse
from typing import Any

from claimbench.corpora import reading
from claimbench.encoders.devices import DTYPES
from claimbench.encoders.source import OBJECTIVES


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^32 - 1")
    return int(text)


def _iterations(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _many(metavar: str, help: str) -> dict[str, Any]:
    return {"action": "append", "default": [], "metavar": metavar, "help": f"{help}; repeatable"}


OPTIONS: list[tuple[str, dict[str, Any]]] = [
    ("--model", _many("NAME[@REVISION]", "a model on the hub, or a folder (default: the profile's)")),
    ("--profile", {"default": "standard", "metavar": "NAME", "help": "smoke, standard, paper, or a TOML file"}),
    ("--claim", _many("ID", "only this claim")),
    ("--dataset", _many("NAME", "only this data set")),
    ("--layers", {"metavar": "LIST", "help": "as in 1,6,-1 or all; 0 is the embedding output"}),
    ("--language", {"choices": ("en", "de"), "help": "of the named models"}),
    ("--objective", {"choices": OBJECTIVES, "help": "of the named models"}),
    ("--trust-remote-code", {"action": "store_true", "help": "let a model run code of its own"}),
    ("--device", {"default": "auto", "help": "auto, cpu, cuda, cuda:N or mps"}),
    ("--dtype", {"default": "float32", "choices": DTYPES, "help": "precision of the embedding passes"}),
    ("--pooling", {"metavar": "mean|first|last", "help": "which of a word's pieces give its vector"}),
    ("--eraser", {"metavar": "inlp|mean|leace", "help": "default: inlp"}),
    ("--iterations", {"type": _iterations, "metavar": "N|until-chance", "help": "INLP steps (default: 2)"}),
    ("--seed", {"type": _seed, "default": 0, "help": "of the splits and the training"}),
    ("--data-dir", {"metavar": "DIR", "help": "where SICK is, or is downloaded to (or set CLAIMBENCH_DATA)"}),
    ("--pairs", _many("FILE", "your own sentence pairs, or A.conllu,B.conllu")),
    ("--tags", _many("FILE", "your own German sentences")),
    *reading.ARGUMENTS,
    ("--report-dir", {"default": "claimbench-out", "metavar": "DIR", "help": "for results.json and the report"}),
    ("--no-report", {"action": "store_true", "help": "write results.json only"}),
    ("--baseline", {"metavar": "FILE", "help": "fail on regressions against these results, and on errors only"}),
    ("--tolerance", {"type": float, "help": "how far a value may move, in place of each claim's own"}),
    ("--save", {"nargs": "?", "const": "", "metavar": "NAME", "help": "keep this run for `claimbench history`"}),
    ("--save-tuned", {"metavar": "DIR", "help": "write the fine-tuned model to this empty folder"}),
]
