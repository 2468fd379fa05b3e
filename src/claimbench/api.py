"""The runner, from Python (docs/python.md)."""

import argparse
import os
import random
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from claimbench import suite
from claimbench.cache import Cache
from claimbench.core import registry, runner
from claimbench.core.finish import Ending
from claimbench.core.options import COMMON, Options, of_studies
from claimbench.core.plan import Plan
from claimbench.encoders.devices import devices
from claimbench.errors import InputError
from claimbench.results import compare as gate
from claimbench.results import record as records
from claimbench.results.record import Record

PathLike = str | os.PathLike[str]
_ONLY_OF_THE_COMMAND = ("dry_run", "fail_on", "no_report", "claim", "dataset")


def load(path: PathLike) -> Record:
    """A results file, or the folder that holds its results.json."""
    return records.load(Path(path).expanduser())


def compare(old: Record | PathLike, new: Record | PathLike, tolerance: float | None = None) -> gate.Comparison:
    """The gate's judgement, with its `regressions` and `improvements`."""
    before, after = (each if isinstance(each, Record) else load(each) for each in (old, new))
    return gate.compare(before, after, tolerance)


def evaluate(
    model: Any,
    tokenizer: Any = None,
    *,
    name: str | None = None,
    profile: PathLike | None = None,
    claims: str | Iterable[str] = (),
    datasets: str | Iterable[str] = (),
    layers: int | str | Iterable[int | str] | None = None,
    language: str | None = None,
    device: str = "auto",
    report_dir: PathLike | None = None,
    **options: Any,
) -> Record:
    """Check the claims on a name on the hub, a folder, or a loaded transformers model with its tokenizer.

    The profile is `standard` unless a baseline has another. `options` are those of `claimbench run`, as in seed=1 or
    pairs="mine.csv". Without a `report_dir`, nothing is written but the cache.
    """
    from claimbench.encoders import in_memory
    from claimbench.encoders.resident import unload

    named = {"profile": profile, "claim": claims, "dataset": datasets, "language": language, "device": device}
    given = parse_options(named | {"layers": layers}, options)
    chosen, cache = replace(Options.parsed(given), name=name), Cache(suite.cache_folder())
    cache.check_writable()
    with tempfile.TemporaryDirectory(prefix="evaluate-", dir=cache.folder) as scratch, _own_torch_state() as stack:
        stack.callback(unload)
        folder = Path(report_dir).expanduser() if report_dir else Path(scratch, "out")
        baseline = Path(given.baseline).expanduser() if given.baseline else None
        ending = Ending.checked(folder, report_dir is not None, baseline, given.tolerance, given.save)
        if in_memory.is_name(model):
            if tokenizer is not None and not in_memory.is_name(tokenizer):
                raise InputError("with a model that is given by name, give the tokenizer by name too, or leave it out")
            chosen = replace(chosen, model=[os.fspath(model)], tokenizer=tokenizer and os.fspath(tokenizer))
        else:
            in_memory.save_copy(model, tokenizer, copy := Path(scratch, "model"))
            origin = in_memory.name_of(model)
            chosen = replace(chosen, model=[str(copy)], copy_of=origin, name=name or f"{origin} (loaded)")
        outcome = runner.run(Plan(chosen, registry.load(), devices(given.device)[0]), ending)
    if outcome.errors:
        raise InputError("; ".join(outcome.errors))
    return outcome.record


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_options(named: Mapping[str, Any], others: Mapping[str, Any]) -> argparse.Namespace:
    """Through the command's own parser, so that both take and refuse the same."""
    known = {option.name: option for option in (*COMMON, *of_studies())}
    if unknown := [name for name in others if name not in known or name in _ONLY_OF_THE_COMMAND]:
        raise TypeError(f"evaluate() got an unexpected keyword argument {unknown[0]!r}")
    parser, arguments = _Parser(allow_abbrev=False), []
    for option in known.values():
        parser.add_argument(option.flag, **option.arguments)
    for name, value in {**named, **others}.items():
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        flag, values = known[name].flag, list(value) if is_list else [value]
        if value is True:
            arguments.append(flag)
        elif value is not None and value is not False:
            repeats = known[name].arguments.get("action") == "append"
            arguments += [f"{flag}={each}" for each in (values if repeats else [",".join(map(str, values))])]
    return parser.parse_args(arguments)


@contextmanager
def _own_torch_state() -> Iterator[ExitStack]:
    """Neither the caller's gradient mode reaches the run, nor the run's seeding the caller."""
    import numpy as np
    import torch

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng(devices=range(torch.cuda.device_count())))
        if torch.backends.mps.is_available():
            stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for kind in ("cpu", *["cuda"] * torch.cuda.is_available()):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield stack
