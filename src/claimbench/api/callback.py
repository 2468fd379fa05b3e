"""Follow the claims while transformers' Trainer trains a model."""

import itertools
import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from claimbench.api.evaluation import check_for_loaded_model, evaluate
from claimbench.credentials import masked
from claimbench.errors import InputError
from claimbench.measures import JUDGED, Verdict
from claimbench.results.output import keep
from claimbench.results.record import Record, load
from claimbench.schema import refuse_unknown
from claimbench.support.progress import say

SUPERSEDED = "superseded"
_LOG = logging.getLogger("claimbench")
_PREFIX = "claimbench/"


@dataclass(frozen=True)
class StepRecords:
    folder: Path

    def checked(self) -> "StepRecords":
        if blocking := next((path for path in (self.folder, *self.folder.parents) if path.is_file()), None):
            raise InputError(f"report_dir needs a folder where the file {blocking} is")
        return self

    def keep(self, step: int, record: Record) -> None:
        keep(record, f"step-{step}", self.folder)

    def resume_at(self, start: int) -> dict[int, Record]:
        """Give the records that lead up to this step, and move those of steps that will be trained anew aside."""
        kept = {}
        for step, path, record in self._stored():
            if start and step <= start:
                kept[step] = record
            else:
                (aside := self.folder / SUPERSEDED).mkdir(exist_ok=True)
                names = (aside / f"{number}-{path.name}" for number in itertools.count(1))
                path.rename(next(name for name in names if not name.exists()))
        return dict(sorted(kept.items()))

    def _stored(self) -> Iterator[tuple[int, Path, Record]]:
        for path in sorted(self.folder.glob("step-*.json")):
            if named := re.fullmatch(r"step-(\d+)(-\d+)?", path.stem):
                with suppress(InputError):  # it is a file of the user's
                    yield int(named[1]), path, load(path)


class TrainerCallback(transformers.TrainerCallback):
    """Runs `evaluate` before the first step, after the last, and whenever the Trainer saves or evaluates.

    Args:
        tokenizer: The model's tokenizer, if the Trainer has no `processing_class`.
        every: Run every so many steps, in place of whenever the Trainer saves or evaluates.
        report_dir: The folder for each step's record. The default is claimbench/ in the Trainer's output folder.
        **options: Those of `evaluate`. Wrong ones are refused now. A later failure is logged, and training goes on.

    Each run's findings go to the Trainer's `log_history`, and its record to `history`.
    """

    def __init__(
        self, tokenizer: Any = None, *, every: int | None = None, report_dir: str | Path | None = None, **options: Any
    ) -> None:
        if every is not None and not (isinstance(every, int) and every >= 1):
            raise InputError(f"every must be a whole number of steps from 1 up, not {every!r}")
        if tokenizer is not None and not isinstance(_inner(tokenizer), transformers.PreTrainedTokenizerBase):
            raise InputError(f"the tokenizer must be a loaded one, not a {type(tokenizer).__name__}")
        self._claims = check_for_loaded_model(options)
        self._tokenizer, self._every, self._options = tokenizer, every, options
        self._records = StepRecords(Path(report_dir).expanduser()).checked() if report_dir else None
        self.history: dict[int, Record] = {}  # by step
        self._tried: set[int] = set()
        self._trainer: Any = None
        self._is_training = False

    def attach(self, trainer: Any) -> None:
        """Join the `trainer` and log through it, so that the values reach TensorBoard and the like."""
        self._trainer, callbacks = trainer, trainer.callback_handler.callbacks
        if self not in callbacks:
            trainer.add_callback(self)

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not (self._tokenizer or given.get("processing_class")):
            raise InputError("give the tokenizer to claimbench.TrainerCallback, or to the Trainer as processing_class")
        if best := _best_metric(args):
            refuse_unknown("metric_for_best_model", [best.split("/")[1]], [*self._claims, "regressions"])
        self.history.clear()
        self._tried.clear()
        self._is_training = True
        if not state.is_world_process_zero:
            return
        if args.report_to and not self._trainer:
            say(f"call callback.attach(trainer) to send the claims' values to {', '.join(args.report_to)} too")
        with _logging_failure(state.global_step):
            self.history |= self._records_in(args).resume_at(state.global_step)
            self._restore_log(state)
        if not self._every or state.global_step % self._every == 0:
            self._run(args, state, control, given)
        if best and (record := self.history.get(state.global_step)):
            of_claim = [name for name in metrics(record) if name.split("/")[1] == best.split("/")[1]]
            refuse_unknown("metric_for_best_model", [best] if of_claim else [], of_claim)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._every and state.global_step % self._every == 0:
            self._run(args, state, control, given)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # By the end of the training, `load_best_model_at_end` may have replaced the last step's weights.
        if control.should_training_stop or state.global_step >= state.max_steps:
            self._run(args, state, control, given)

    def on_save(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._is_training and (not self._every or control.should_training_stop):
            self._run(args, state, control, given)

    def on_evaluate(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        best, record = _best_metric(args), None
        # An early stop that follows may be neither saved nor announced.
        may_be_last = args.load_best_model_at_end and args.save_strategy == "best"
        if self._every and not (best or may_be_last):
            return
        if self._is_training or state.global_step not in self.history:
            self._run(args, state, control, given)
            record = self.history.get(state.global_step)
        elif state.is_world_process_zero:  # the weights may be those of an earlier step by now
            record = self._measure(state, given)
        values = [metrics(record) if record else {}]
        if best and args.world_size > 1:
            from accelerate.utils import broadcast_object_list

            broadcast_object_list(values)
        # The Trainer looks its metric up here, and stops if it is missing. A step without one is never the best.
        worst = {best: -math.inf if args.greater_is_better else math.inf} if best else {}
        given.get("metrics", {}).update({f"eval_{name}": value for name, value in (worst | values[0]).items()})

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not args.load_best_model_at_end:
            self._run(args, state, control, given)
        self._is_training = False

    def _records_in(self, args: Any) -> StepRecords:
        return self._records or StepRecords(Path(args.output_dir, "claimbench"))

    def _restore_log(self, state: Any) -> None:
        """Add the steps that were measured after their checkpoint's log was saved."""
        logged = {log.get("step") for log in state.log_history if any(name.startswith(_PREFIX) for name in log)}
        state.log_history += [
            metrics(self.history[step]) | {"step": step} for step in sorted(self.history.keys() - logged)
        ]

    def _measure(self, state: Any, given: dict[str, Any]) -> Record | None:
        with _logging_failure(state.global_step):
            return evaluate(given["model"], _inner(self._tokenizer or given["processing_class"]), **self._options)
        return None

    def _run(self, args: Any, state: Any, control: Any, given: dict[str, Any]) -> None:
        if not state.is_world_process_zero or (step := state.global_step) in (*self.history, *self._tried):
            return
        self._tried.add(step)
        if not (record := self._measure(state, given)):
            return
        self.history[step] = record
        if broken := [case for case in record.cases if case.verdict is Verdict.ERROR]:
            _LOG.warning("claimbench: %d cases are in error at step %d: %s", len(broken), step, broken[0].reason)
        with _logging_failure(step):
            self._records_in(args).keep(step, record)
        with _logging_failure(step):
            self._log(state, control, metrics(record))

    def _log(self, state: Any, control: Any, values: dict[str, float]) -> None:
        if self._trainer:
            was_due = control.should_log  # logging clears it, and the Trainer's own loss would go unlogged
            self._trainer.log(values)
            control.should_log = was_due
        else:  # a callback is handed the Trainer's state, but not the Trainer
            state.log_history.append(values | {"epoch": state.epoch, "step": state.global_step})
            say(f"step {state.global_step}: {values}")


@contextmanager
def _logging_failure(step: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever it is, the user's training is worth more than this measurement
        _LOG.warning("claimbench failed at step %d, and the training goes on: %s", step, masked(repr(error)))


def _inner(processor: Any) -> Any:
    return getattr(processor, "tokenizer", processor)


def _best_metric(args: Any) -> str | None:
    """Give the Trainer's `metric_for_best_model`, if it is one of ours."""
    name = str(args.metric_for_best_model).removeprefix("eval_")
    return name if name.startswith(_PREFIX) else None


def metrics(record: Record) -> dict[str, float]:
    """Give each judged finding's key number and the share of its cases that hold, and the count of regressions."""
    comparison = getattr(record, "comparison", None)
    logged: dict[str, float] = {f"{_PREFIX}regressions": len(comparison.regressions)} if comparison else {}
    firsts = {finding.claim: finding for finding in reversed(record.findings)}
    for finding in (each for each in record.findings if each.value is not None):
        has_caveat = any(info.caveat for case in finding.every_case for info in record.datasets_of(case).values())
        names = [f"{finding.claim}/{finding.scope}"] if finding.scope else []
        names += [finding.claim] if firsts[finding.claim] is finding and not has_caveat else []
        values = {str(finding.measure): finding.value or 0.0}
        if judged := sum(finding.counts.get(verdict, 0) for verdict in JUDGED):
            values["holds"] = finding.counts.get("holds", 0) / judged
        logged |= {f"{_PREFIX}{name}/{measure}": value for name in names for measure, value in values.items()}
    return logged
