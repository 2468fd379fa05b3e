"""Train a translation model on aligned text files, or the same encoder as a masked model."""

import argparse
import re
import shlex
from pathlib import Path

from claimbench.corpora.languages import checked_code
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.pretraining.job import MASKED, OBJECTIVES, SIZES, TRANSLATION, Job, note
from claimbench.runner.settings import RunSettings, add_flags
from claimbench.support.progress import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = ", ".join(f"{shape.steps:,} for {name}" for name, shape in SIZES.items())
    parser.add_argument("out", type=user_path, metavar="OUT", help="a new folder, or that of a training to resume")
    parser.add_argument("--source", required=True, type=user_path, metavar="FILE", help="one sentence in each line")
    parser.add_argument(
        "--target", action="append", default=[], metavar="LANG=FILE", help="its translation, line by line; repeatable"
    )
    parser.add_argument("--objective", choices=OBJECTIVES, default=TRANSLATION, help="default: %(default)s")
    parser.add_argument("--size", choices=list(SIZES), default="small", help="default: %(default)s")
    parser.add_argument("--steps", type=int, metavar="N", help=f"default: {steps}; 0 gives the untrained model")
    parser.add_argument("--language", dest="source_language", default="en", metavar="LANG", help="the source's (en)")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda", "mps"], default="auto", help="default: %(default)s")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    add_flags(parser, "encoding")


def run(args: argparse.Namespace) -> int:
    from claimbench.pretraining.training import train

    settings = RunSettings.of_flags(args)
    if args.steps is not None and args.steps < 0:
        raise InputError(f"--steps must be 0 or more, not {args.steps}")
    try:
        language = checked_code(args.source_language)
    except ValueError as error:
        raise InputError(f"--language: {error}") from None
    steps = SIZES[args.size].steps if args.steps is None else args.steps
    encoding = Reading.from_options(settings).encoding
    job = Job(args.source, _targets(args), args.size, steps, settings.seed or 0, language, encoding)
    try:
        print(f"{args.out}: {note(*train(job, args.out, args.device))}")
    except KeyboardInterrupt:
        say("stopped. The same command goes on from the last checkpoint.")
        raise
    print(f"To check the claims on it: claimbench run --model={shlex.quote(str(args.out))}")
    return 0


def _targets(args: argparse.Namespace) -> dict[str, Path]:
    targets: dict[str, Path] = {}
    for given in args.target:
        if not (found := re.fullmatch(r"([A-Za-z][A-Za-z0-9_-]{0,15})=(.+)", given)) or found[1] == MASKED:
            raise InputError(f"--target={given} must be LANG=FILE, as in --target de=train.de")
        if found[1] in targets:
            raise InputError(f"--target names {found[1]} twice; join its files, and those of the source")
        targets[found[1]] = user_path(found[2])
    if args.objective == MASKED:
        if targets:
            say("a masked model learns from the source alone, so --target is not read.")
        return {}
    if not targets:
        raise InputError("a translation model needs --target LANG=FILE; without one, pass --objective=masked")
    return targets
