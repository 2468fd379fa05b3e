"""Check the claims from Python (docs/python.md)."""

import os
import random
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from claimbench.core import registry
from claimbench.core.decorator import Function
from claimbench.errors import GateError, InputError, RegressionWarning
from claimbench.models.arguments import check_dtype, is_name, names
from claimbench.models.devices import devices, usable_gpus
from claimbench.models.model import Model
from claimbench.models.on_disk import unload
from claimbench.packages import claim_of
from claimbench.reporting.comparison import render
from claimbench.results import compare as gate
from claimbench.results import model_differences
from claimbench.results import record as records
from claimbench.results.failures import Failure
from claimbench.results.output import load_latest
from claimbench.results.record import Record
from claimbench.results.run import Run
from claimbench.runner import forecast, loop
from claimbench.runner.choices import Choices
from claimbench.runner.finish import PASSED, OutputPlan
from claimbench.runner.loop import own_claims
from claimbench.runner.plan import Plan
from claimbench.runner.settings import RunSettings

PathLike = str | os.PathLike[str]
_NAMED_REGRESSIONS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Record):
    """The record of a run, with how that run ended."""

    comparison: gate.Comparison | None = None  # with the baseline, if there was one
    status: int = PASSED  # the command's exit status: 0 or 1
    output: str = ""  # what the command would have printed at its end

    def failures(self, comparison: Any = None, most: int | None = None) -> list[Failure]:
        return super().failures(comparison or self.comparison, most)


def load(path: PathLike) -> Record:
    """Read the results file at `path`, or the results.json in that folder."""
    return records.load(Path(path).expanduser())


def compare(old: Record | PathLike, new: Record | PathLike, tolerance: float | None = None) -> gate.Comparison:
    """Gate the record `new` on the baseline `old`, and give the `regressions` and `improvements`.

    `tolerance` is how far a value may move, in its own unit, in place of each claim's own tolerance. With 0, no
    item may get worse. The result also has the descriptions that `moved`, and the change in the `perplexities`.

    An empty list of regressions always means a pass. Where the command would fail for another reason, such as a case
    that can no longer be compared, this raises GateError, which holds the `comparison` of the other cases.
    """
    path = None if isinstance(old, Record) else Path(old).expanduser()
    after = new if isinstance(new, Record) else load_latest(Path(new).expanduser())
    found = gate.compare(old if isinstance(old, Record) else load(old), after, tolerance, path)
    if not (found.passes or found.regressions):
        raise GateError(" ".join(found.obstacles), found)
    return found


def compare_models(
    record: Record | PathLike, other: Record | PathLike | None = None, *, models: Sequence[str] = ()
) -> list[model_differences.Difference]:
    """Compare two models claim by claim: both of one record, or one of `record` with one of `other`.

    `models` names the first and the second, where there is a choice. Each difference has the `claim`, the values of the
    `first` and the `second`, the first's `lead` with its interval, and the `verdict`. That is better or worse for a
    claim of quality, higher or lower for a description, or else cannot tell.
    """
    given = [each if isinstance(each, Record) else load(each) for each in (record, other) if each is not None]
    return model_differences.between(*model_differences.choose(given, [models] if isinstance(models, str) else models))


def evaluate(model: Any = None, tokenizer: Any = None, **options: Any) -> Evaluation:
    """Check the claims on a model, as `claimbench run` does, and give the record.

    Args:
        model: NAME[@REVISION] on the hub, a folder, or a list of those; or a `Model` or a loaded transformers model,
            which is measured as it is and left as it was. None will do for functions that take no `model`.
        tokenizer: The loaded model's tokenizer. With a name or a folder, another name or folder, or None.
        **options: Any option of the command, as in seed=1, layers=[2, -1] or pairs="mine.csv". `claims` and `datasets`
            each take one name or several, and `claims` also functions that have `@claimbench.claim`. Their marks
            `parametrize`, `skip`, `skipif` and `xfail` count, and a fixture is refused. Without a `report_dir`, neither
            the record nor a report is written.

    With a `baseline`, the result's `comparison` holds the gate's judgement, and a failure gives a RegressionWarning.
    The result also has the command's exit `status`, and its closing `output`.
    """
    with ExitStack() as stack:
        stack.enter_context(_own_torch_state())
        stack.callback(unload)
        options, functions = _with_claims_by_name(options)
        if model is None and (functions or options.get("claims_file")):
            settings, in_place = settings_of(options), None
        elif (isinstance(model, list | tuple) and model and all(map(is_name, model))) or is_name(model):
            given = [names(each, tokenizer) for each in ([model] if is_name(model) else model)]
            settings, in_place = settings_of(options, model=[name for name, _ in given], tokenizer=given[0][1]), None
        else:
            in_place = Model(model, tokenizer, device=options.pop("device", None), dtype=options.pop("dtype", None))
            name = options.pop("name", None) or f"{in_place.name} (loaded)"
            settings = settings_of(options, model=name, name=name)
            _refuse_loading_options(settings)
            stack.enter_context(in_place.origin.running())
        outputs = OutputPlan.checked(settings, writes=settings.report_dir is not None)
        own, plan = own_claims(settings, functions), Plan(settings, registry.load(), in_place=in_place)
        tests = loop.collect(plan, own)
        if settings.dry_run:
            print(told := "\n".join(forecast.dry_run(plan, plan.every_cell, 1, forecast.cores())))
            return Evaluation(Run(complete=False), (), output=told)
        outcome = loop.run(plan, tests, outputs)
    if outcome.comparison and not outcome.comparison.passes:
        warnings.filterwarnings("always", category=RegressionWarning, append=True)  # Python would show a text only once
        warnings.warn(render(outcome.comparison, most=_NAMED_REGRESSIONS), RegressionWarning, stacklevel=2)
    if outcome.errors:
        raise InputError("; ".join(outcome.errors))
    output = f"{outcome.failures}{outcome.text}\n{outcome.why}"
    return Evaluation(outcome.record.run, outcome.record.cases, outcome.comparison, outcome.status, output)


def check_for_loaded_model(options: dict[str, Any]) -> Collection[str]:
    """Refuse the keyword arguments that would be wrong for any loaded model, and name the claims that they select."""
    options, functions = _with_claims_by_name(options)
    rest = {name: value for name, value in options.items() if name not in ("dtype", "name")}
    settings = settings_of(rest, model="loaded")
    _refuse_loading_options(settings)
    if settings.dry_run:
        raise InputError("dry_run measures nothing: give it to evaluate")
    if str(options.get("dtype")).removeprefix("torch.") not in ("None", "float64"):
        check_dtype(options["dtype"])
    devices(settings.device), devices(settings.probe_device or "cpu")
    OutputPlan.checked(settings, writes=False)
    choices = Choices.of(settings, registry.load())
    claims = [*(claim_of(each.function).id for each in own_claims(settings, functions)), *choices.catalog.claims]
    choices.check_claims(settings, claims)
    return settings.claim or claims


def _with_claims_by_name(options: dict[str, Any]) -> tuple[dict[str, Any], list[Function]]:
    """Put each function's id in its place among the claims, and give those functions too."""
    options, functions = dict(options), []
    for name in ("claims", "claim"):
        if (given := options.get(name)) is None or isinstance(given, str | Mapping):
            continue
        listed = list(given) if isinstance(given, Iterable) else [given]
        if plain := [each for each in listed if callable(each) and not claim_of(each)]:
            raise InputError(f"{getattr(plain[0], '__name__', 'a function')} lacks @claimbench.claim(at_least=...)")
        functions += [each for each in listed if claim_of(each)]
        options[name] = [claim_of(each).id if claim_of(each) else each for each in listed]
    return options, functions


def _refuse_loading_options(settings: RunSettings) -> None:
    if settings.model_arg:
        raise InputError("model_arg is for loading a model, and this one is loaded already")


def settings_of(options: dict[str, Any], **more: Any) -> RunSettings:
    """Check the keyword arguments of `evaluate`."""
    plural = {"claims": "claim", "datasets": "dataset"}
    if twice := [name for name, singular in plural.items() if name in options and singular in options]:
        raise TypeError(f"give {twice[0]} or {plural[twice[0]]}, and not both")
    return RunSettings.of(**{plural.get(name, name): value for name, value in options.items()}, **more)


@contextmanager
def _own_torch_state() -> Iterator[None]:
    """Keep the caller's gradient mode, autocast, TF32 and default device from the run, and its seeding from them."""
    import numpy as np
    import torch

    from claimbench.support.products import exact_float32, tensors_on_cpu

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.enter_context(torch.random.fork_rng(devices=usable_gpus()))
        stack.enter_context(tensors_on_cpu())
        stack.enter_context(exact_float32())
        if torch.backends.mps.is_available():
            stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for kind in ["cpu", "cuda"] if usable_gpus() else ["cpu"]:
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield
