"""The options of a run (docs/running.md): as flags, and as the typed values that the runner takes."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from claimbench.corpora import reading
from claimbench.corpora.reading import Reading
from claimbench.encoders.devices import AUTO, DTYPES
from claimbench.encoders.source import OBJECTIVES, Objective
from claimbench.errors import InputError
from claimbench.packages import Option, installed, own_data_kinds, repeatable

FailOn = Literal["controls", "claims", "errors"]
FAIL_ON = get_args(FailOn)
FAIL_ON_HELP = "the mildest thing that gives status 1: a failing control (the default), a failing claim, or an error"


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^32 - 1")
    return int(text)


def _option(flag: str, **arguments: Any) -> Option:
    return Option(flag, arguments)


COMMON = [
    repeatable("--model", "NAME[@REVISION]", "a model on the hub, or a folder (default: the profile's)"),
    _option("--profile", metavar="NAME", help="smoke, standard (the default), paper, or a TOML file"),
    repeatable("--claim", "ID", "only this claim"),
    repeatable("--dataset", "NAME", "only this data set"),
    _option("--layers", metavar="LIST", help="as in 1,6,-1 or all; 0 is the embedding output"),
    _option("--language", metavar="CODE", help="of the named models, such as en"),
    _option("--objective", choices=OBJECTIVES, help="of the named models"),
    _option("--tokenizer", metavar="NAME[@REVISION]", help="or a folder, for named models that were saved without one"),
    _option("--trust-remote-code", action="store_true", help="let a model run code of its own"),
    _option("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps"),
    _option("--probe-device", metavar="DEVICE", help="for the probes and erasers (default: the model's)"),
    _option("--dtype", choices=(AUTO, *DTYPES), help="auto: bfloat16 if checkpoint and device have it, else float32"),
    repeatable("--model-arg", "KEY=VALUE", "for transformers' from_pretrained, as in device_map=auto"),
    _option("--pooling", metavar="mean|first|last", help="which of a word's pieces give its vector"),
    _option("--seed", type=_seed, help="of the splits and the training (default: 0)"),
    _option("--data-dir", metavar="DIR", help="where public corpora are, or are downloaded to (or CLAIMBENCH_DATA)"),
    *(Option(flag, arguments) for flag, arguments in reading.ARGUMENTS),
    _option("--caveat", metavar="TEXT", help="a warning about your own data, shown wherever its results are"),
    _option("--dry-run", action="store_true", help="tell the cases, downloads, memory and time, and stop"),
    _option("--report-dir", default="claimbench-out", metavar="DIR", help="for results.json and the report"),
    _option("--no-report", action="store_true", help="write results.json only"),
    _option("--baseline", metavar="FILE", help="fail on regressions against these results, and on errors only"),
    _option(
        "--settings-from", metavar="FILE", help="take settings from these results, as --baseline does, but no gate"
    ),
    _option("--fail-on", choices=FAIL_ON, default=FAIL_ON[0], help=FAIL_ON_HELP),
    _option("--tolerance", type=float, help="how far a value may move, in place of each claim's own"),
    _option("--save", nargs="?", const="", metavar="NAME", help="keep this run for `claimbench history`"),
]


def of_studies() -> list[Option]:
    """Studies may share an option by declaring it alike."""
    declared = [option for package in installed().values() for option in package.options]
    by_flag: dict[str, Option] = {}
    for option in [*declared, *(kind.option for kind in own_data_kinds())]:
        if by_flag.setdefault(option.flag, option) != option or option.flag in {each.flag for each in COMMON}:
            raise InputError(f"an installed study declares {option.flag}, which already has another meaning")
    return list(by_flag.values())


@dataclass(frozen=True)
class Options:
    """What to run. None and () stand for an option that was not given."""

    model: Sequence[str] = ()
    profile: str | None = None
    claim: Sequence[str] = ()
    dataset: Sequence[str] = ()
    layers: str | None = None
    language: str | None = None
    objective: Objective | None = None
    trust_remote_code: bool = False
    dtype: str | None = None
    pooling: str | None = None
    seed: int | None = None
    data_dir: str | None = None
    caveat: str | None = None
    baseline: str | None = None
    settings_from: str | None = None  # as the baseline's settings, but with no gate
    reading: Reading = field(default_factory=Reading)
    own_data: Mapping[str, Sequence[str]] = field(default_factory=dict)  # flag -> the user's files
    of_studies: Mapping[str, Any] = field(default_factory=dict)  # the studies' own options, by name
    tokenizer: str | None = None
    copy_of: str | None = None  # the one `model` is a scratch copy of a model that was loaded from here
    name: str | None = None  # for the one `model`, in the record
    model_arg: Sequence[str] = ()
    probe_device: str | None = None

    @classmethod
    def parsed(cls, given: argparse.Namespace) -> "Options":
        flags = {option.name for option in COMMON} & {each.name for each in fields(cls)}
        return cls(
            **{name: getattr(given, name) for name in flags},
            reading=Reading.from_options(given),
            own_data={kind.flag: getattr(given, kind.option.name) for kind in own_data_kinds()},
            of_studies={
                each.name: getattr(given, each.name) for study in installed().values() for each in study.options
            },
        )
