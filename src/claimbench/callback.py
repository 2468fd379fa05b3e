"""Follow the claims while transformers' Trainer trains a model."""

import inspect
from pathlib import Path
from typing import Any

import transformers

from claimbench.api import evaluate, parse_options
from claimbench.errors import InputError
from claimbench.measures import JUDGED
from claimbench.results.kept_runs import keep
from claimbench.results.record import Record


class TrainerCallback(transformers.TrainerCallback):
    """Runs `evaluate` whenever the Trainer saves or evaluates, and at the end; or else `every` so many steps.

    Each run's findings go to the Trainer's log, and its record to `history` and to the folder `report_dir`, by default
    claimbench/ in the Trainer's output folder. The other arguments are those of `evaluate`.
    """

    def __init__(
        self, tokenizer: Any = None, *, every: int | None = None, report_dir: str | Path | None = None, **options: Any
    ) -> None:
        if every is not None and every < 1:
            raise InputError(f"every must be at least 1 step, not {every}")
        named = inspect.signature(evaluate).parameters
        parse_options({}, {name: value for name, value in options.items() if name not in named})
        self._tokenizer, self._every, self._folder, self._options = tokenizer, every, report_dir, options
        self.history: dict[int, Record] = {}  # by step

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self.history.clear()
        if not (self._tokenizer or given.get("processing_class")):
            raise InputError("give the tokenizer to claimbench.TrainerCallback, or to the Trainer as processing_class")

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._every and state.global_step % self._every == 0:
            self._run(args, state, control, given)

    def on_evaluate(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not self._every:
            self._run(args, state, control, given)

    on_save = on_evaluate

    def on_train_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not args.load_best_model_at_end:  # then the weights are those of an earlier step
            self._run(args, state, control, given)

    def _run(self, args: Any, state: Any, control: Any, given: dict[str, Any]) -> None:
        if not state.is_world_process_zero or state.global_step in self.history:
            return
        processor = self._tokenizer or given["processing_class"]
        record = evaluate(given["model"], getattr(processor, "tokenizer", processor), **self._options)
        self.history[state.global_step] = record
        keep(record, f"step-{state.global_step}", Path(self._folder or Path(args.output_dir, "claimbench")))
        if trainer := _calling_trainer():
            was_due = control.should_log  # logging clears it, and the Trainer's own loss would go unlogged
            trainer.log(metrics(record))
            control.should_log = was_due


def metrics(record: Record) -> dict[str, float]:
    """For each judged finding, its key number and the share of its judged cases that hold."""
    logged: dict[str, float] = {}
    for finding in record.findings:
        if finding.value is not None:
            name = "/".join(["claimbench", finding.claim, *(finding.datasets if finding.caveat else ())])
            judged = sum(finding.counts.get(verdict, 0) for verdict in JUDGED)
            logged |= {
                f"{name}/{finding.measure}": finding.value,
                f"{name}/holds": finding.counts.get("holds", 0) / judged,
            }
    return logged


def _calling_trainer() -> Any:
    """A callback is handed everything but the Trainer, and only the Trainer's `log` reaches every integration."""
    callers = (frame.frame.f_locals.get("self") for frame in inspect.stack(0))
    return next((each for each in callers if isinstance(each, transformers.Trainer)), None)
