"""The settings of a run. Each is declared once, as a field, and is then both a flag and a keyword."""

import argparse
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from claimbench.corpora.languages import checked_code
from claimbench.credentials import has_credential
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.models.finding.source import OBJECTIVES, Objective
from claimbench.packages import Option, claim_id, installed, own_data_kinds
from claimbench.runner import model_args
from claimbench.schema import explain, must_be

FailOn = Literal["controls", "claims", "errors"]
REPORT_DIR = "claimbench-out"
_PYTESTS_WITH_A_PATH = ("-k", "--deselect", "--ignore", "--ignore-glob")


@dataclass(frozen=True)
class Flag:
    """How a setting looks on the command line. One without a metavar is a switch."""

    metavar: str | None
    help: str


def _text(given: Any) -> Any:
    """Take a path, or one of torch's devices or precisions, by its name."""
    if type(given).__module__ == "torch":
        return str(given).removeprefix("torch.")
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _several(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        raise ValueError("Input should be one text or a list of them")
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(_several)]
Layers = Annotated[str, BeforeValidator(lambda given: ",".join(map(str, _several(given))))]
Seed = Annotated[int, Field(ge=0, lt=2**32), must_be("a whole number from 0 to 2^32 - 1")]
SaveName = Annotated[str, BeforeValidator(lambda given: "" if given is True else given)]
Language = Annotated[str, AfterValidator(checked_code), must_be("a language's code, such as en, de or fr")]
Dtype = Annotated[Literal["auto", "float32", "bfloat16", "float16"], BeforeValidator(_text)]


class RunSettings(BaseModel):
    """All that the user chooses for a run. None and [] stand for a setting that was not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, protected_namespaces=())

    model: Annotated[Texts, Flag("NAME[@REVISION]", "a model on the hub, or a folder (default: the profile's)")] = []
    name: Annotated[Text | None, Flag("NAME", "what the results call the one model, or what fixtures give")] = None
    profile: Annotated[Text | None, Flag("NAME", "smoke, standard (the default), paper, or a TOML file")] = None
    claim: Annotated[Texts, Flag("ID", "only this claim")] = []
    claims_file: Annotated[Texts, Flag("FILE", "your own claims, in place of ours; the same as FILE.py alone")] = []
    dataset: Annotated[Texts, Flag("NAME", "only this data set")] = []
    layers: Annotated[Layers | None, Flag("LIST", "as in 1,6,-1 or all; 0 is the embedding output")] = None
    language: Annotated[Language | None, Flag("CODE", "of the named models, such as en")] = None
    objective: Annotated[Objective | None, Flag("KIND", f"of the named models: {', '.join(OBJECTIVES)}")] = None
    tokenizer: Annotated[
        Text | None, Flag("NAME[@REVISION]", "or a folder, for models that were saved without one")
    ] = None
    trust_remote_code: Annotated[bool, Flag(None, "let a model run code of its own")] = False
    device: Annotated[Text, Flag("DEVICE", "auto, cpu, cuda, cuda:N or mps")] = "auto"
    probe_device: Annotated[Text | None, Flag("DEVICE", "for the probes and erasers (default: the model's)")] = None
    dtype: Annotated[Dtype | None, Flag("PRECISION", "auto (the default), float32, bfloat16 or float16")] = None
    model_arg: Annotated[Texts, Flag("KEY=VALUE", "for from_pretrained, as in device_map=auto")] = []
    pooling: Annotated[str | None, Flag("mean|first|last", "which of a word's tokens give its vector")] = None
    seed: Annotated[Seed | None, Flag("N", "of the splits and the training (default: 0)")] = None
    data_dir: Annotated[Text | None, Flag("DIR", "where public corpora are, or go (or CLAIMBENCH_DATA)")] = None
    encoding: Annotated[str, Flag("NAME", "text encoding of your files (default: utf-8)")] = "utf-8"
    column: Annotated[Texts, Flag("OURS=THEIRS", "take a column from another heading, as in text=Satz")] = []
    label: Annotated[Texts, Flag("OURS=THEIRS", "take a label from another value, as in tag=TQ")] = []
    skip_bad_rows: Annotated[bool, Flag(None, "drop and list the rows of your files that cannot be read")] = False
    data_language: Annotated[str | None, Flag("CODE", "of your pairs, unless a column `language` says it")] = None
    stanza_dir: Annotated[Text | None, Flag("DIR", "folder of local Stanza models; nothing is then downloaded")] = None
    caveat: Annotated[str | None, Flag("TEXT", "a warning about your own data, shown wherever its results are")] = None
    dry_run: Annotated[bool, Flag(None, "tell the cases, downloads, memory and time, and stop")] = False
    report_dir: Annotated[Text | None, Flag("DIR", f"for results.json and the report (default: {REPORT_DIR})")] = None
    no_text: Annotated[bool, Flag(None, "leave every sentence out of the terminal and the report")] = False
    no_report: Annotated[bool, Flag(None, "write results.json only")] = False
    baseline: Annotated[Text | None, Flag("FILE", "fail on regressions against these results, and on errors only")] = (
        None
    )
    settings_from: Annotated[Text | None, Flag("FILE", "take settings from these results, but no gate")] = None
    fail_on: Annotated[FailOn, Flag("controls|claims|errors", "the mildest failure that gives status 1")] = "controls"
    tolerance: Annotated[float | None, Flag("X", "how far a value may move, in place of each claim's own")] = None
    ignore_head: Annotated[bool, Flag(None, "let the gate pass a changed task head that no claim reads")] = False
    save: Annotated[SaveName | None, Flag("NAME", "keep this run for `claimbench history`")] = None
    of_studies: dict[str, Any] = {}  # the values of the studies' own options, their users' files among them

    @property
    def folder(self) -> Path:
        return user_path(self.report_dir or REPORT_DIR)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Check settings that come as keywords. None leaves a setting out, and so does False."""
        theirs = {option.name: option for option in study_options()}
        if unknown := given.keys() - theirs.keys() - {option.name for option in own_options()}:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}: a run has no such setting")
        values = {name: _as_declared(option, given.pop(name, None)) for name, option in theirs.items()}
        return cls._checked(given, values)

    @classmethod
    def of_flags(cls, parsed: argparse.Namespace) -> Self:
        """Check the settings that a parser has read, which had some or all of the flags of `options()`."""
        ours = {option.name: getattr(parsed, option.name, None) for option in own_options()}
        theirs = {option.name: getattr(parsed, option.name, _as_declared(option, None)) for option in study_options()}
        return cls._checked(ours, theirs)

    @classmethod
    def of_command(cls, arguments: Sequence[str]) -> Self:
        """Read the settings from the arguments of `claimbench run`, and pass over pytest's."""
        parser = _Parser(add_help=False, allow_abbrev=False)
        add_flags(parser)
        return cls.of_flags(parser.parse_known_args(list(as_flags(arguments)))[0])

    @classmethod
    def _checked(cls, ours: Mapping[str, Any], theirs: dict[str, Any]) -> Self:
        try:
            stated = {name: value for name, value in ours.items() if value is not None and value is not False}
            _refuse_credentials(stated | theirs)
            settings = cls(**stated, of_studies=theirs)
        except ValidationError as error:
            setting, _, problem = explain(error).partition(" ")
            raise InputError(f"--{setting.partition('.')[0].replace('_', '-')} {problem}") from None
        model_args.parse(settings.model_arg)  # before a sweep writes them into its jobs' files
        return settings


def as_flags(arguments: Sequence[str]) -> Iterator[str]:
    """Write each value as --name=value, and each file of claims as a flag. pytest would take either for a test path."""
    with_value = {each.flag for each in options() if each.arguments.get("action") != "store_true"}
    waiting = list(arguments)
    while waiting:
        argument = waiting.pop(0)
        if argument in with_value and waiting and not re.match(r"-\D", waiting[0]):
            yield f"{argument}={waiting.pop(0)}"
        elif argument in _PYTESTS_WITH_A_PATH:
            yield from (argument, *waiting[:1])
            del waiting[:1]
        elif file := re.fullmatch(r"([^-].*\.(?:py|csv|tsv|jsonl|xlsx))(?:::([\w-]+))?", argument):
            yield f"--claims-file={file[1]}"
            yield from (f"--claim={claim_id(name)}" for name in filter(None, [file[2]]))
        elif file := re.fullmatch(r"([^-].*\.py)::.+", argument):  # one class or one parameter, by pytest's id
            yield from (f"--claims-file={file[1]}", argument)
        else:
            yield argument


def _refuse_credentials(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name != "model_arg" and has_credential(repr(value)):
            raise InputError(
                f"--{name.replace('_', '-')} holds a credential, which the results would publish. "
                "For a private model, set HF_TOKEN, and for another hub HF_ENDPOINT"
            )


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _as_declared(option: Option, given: Any) -> Any:
    """Give a Python value for a study's option the type, the default and the choices of its flag."""
    declared = argparse.ArgumentParser(add_help=False).add_argument(option.flag, **option.arguments)

    def converted(value: Any) -> Any:
        try:
            value = declared.type(str(_text(value))) if callable(declared.type) else _text(value)
        except (argparse.ArgumentTypeError, TypeError, ValueError) as error:
            raise InputError(f"{option.flag} cannot be {value!r}: {error}") from error
        if declared.choices and value not in declared.choices:
            raise InputError(f"{option.flag}={value} is unknown; choose from {', '.join(map(str, declared.choices))}")
        return value

    if given is None or given is False:
        return converted(declared.default) if isinstance(declared.default, str) else declared.default
    if given is True and declared.nargs in (0, "?"):
        return declared.const
    if option.arguments.get("action") in ("append", "extend") or declared.nargs not in (None, "?"):
        return list(map(converted, _several(given)))
    return converted(",".join(map(str, given)) if isinstance(given, list | tuple) else given)


def own_options() -> list[Option]:
    """List claimbench's own flags, one for each field."""
    found = []
    for name, field in RunSettings.model_fields.items():
        for flag in (each for each in field.metadata if isinstance(each, Flag)):
            arguments: dict[str, Any] = {"metavar": flag.metavar, "help": flag.help}
            if flag.metavar is None:
                arguments = {"action": "store_true", "help": flag.help}
            elif field.default == []:
                arguments |= {"action": "append", "help": f"{flag.help}; repeatable"}
            elif SaveName in get_args(field.annotation):
                arguments |= {"nargs": "?", "const": ""}
            found.append(Option(f"--{name.replace('_', '-')}", arguments, one_model=name == "name"))
    return found


def study_options() -> list[Option]:
    """List the flags of the installed studies, which may share one by declaring it alike."""
    declared = [option for package in installed().values() for option in package.options]
    by_flag: dict[str, Option] = {}
    for option in [*declared, *(kind.option for kind in own_data_kinds())]:
        if by_flag.setdefault(option.flag, option) != option or option.name in RunSettings.model_fields:
            raise InputError(f"an installed study declares {option.flag}, which already has another meaning")
    return list(by_flag.values())


def options() -> list[Option]:
    return [*own_options(), *study_options()]


def add_flags(parser: argparse.ArgumentParser, *names: str) -> None:
    """Give a parser the flags of these settings, or without any names those of all."""
    for option in options():
        if option.name in names or not names:
            parser.add_argument(option.flag, **option.arguments)
