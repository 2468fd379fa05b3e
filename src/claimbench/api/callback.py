"""Follow the claims while transformers' Trainer trains a model."""

from pathlib import Path
from typing import Any

import transformers

from claimbench.api.evaluation import Evaluation, evaluate, settings_of
from claimbench.errors import InputError
from claimbench.measures import JUDGED
from claimbench.results.kept_runs import keep
from claimbench.support.progress import say


class TrainerCallback(transformers.TrainerCallback):
    """Runs `evaluate` whenever the Trainer saves or evaluates, and at the end; or else `every` so many steps.

    Each run's findings go to the Trainer's `log_history`, and its record to `history` and to the folder `report_dir`,
    by default claimbench/ in the Trainer's output folder. The other arguments are those of `evaluate`.
    """

    def __init__(
        self, tokenizer: Any = None, *, every: int | None = None, report_dir: str | Path | None = None, **options: Any
    ) -> None:
        if every is not None and every < 1:
            raise InputError(f"every must be at least 1 step, not {every}")
        settings_of({name: value for name, value in options.items() if name != "dtype"})
        self._tokenizer, self._every, self._folder, self._options = tokenizer, every, report_dir, options
        self.history: dict[int, Evaluation] = {}  # by step
        self._trainer: Any = None

    def attach(self, trainer: Any) -> None:
        """Join a Trainer, and log through it, so that the values reach TensorBoard, Weights & Biases and the like."""
        self._trainer = trainer
        if self not in trainer.callback_handler.callbacks:
            trainer.add_callback(self)

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self.history.clear()
        if not (self._tokenizer or given.get("processing_class")):
            raise InputError("give the tokenizer to claimbench.TrainerCallback, or to the Trainer as processing_class")
        if args.report_to and not self._trainer and state.is_world_process_zero:
            say(f"call callback.attach(trainer) to send the claims' values to {', '.join(args.report_to)} too")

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
        if self._trainer:
            was_due = control.should_log  # logging clears it, and the Trainer's own loss would go unlogged
            self._trainer.log(metrics(record))
            control.should_log = was_due
        else:  # a callback is handed the Trainer's state, but not the Trainer
            state.log_history.append(metrics(record) | {"epoch": state.epoch, "step": state.global_step})
            say(f"step {state.global_step}: {metrics(record)}")


def metrics(record: Evaluation) -> dict[str, float]:
    """Give each judged finding's key number and the share of its cases that hold, and the count of regressions."""
    logged: dict[str, float] = (
        {"claimbench/regressions": len(record.comparison.regressions)} if record.comparison else {}
    )
    for finding in record.findings:
        if finding.value is not None:
            name = "/".join(["claimbench", finding.claim, *(finding.datasets if finding.caveat else ())])
            judged = sum(finding.counts.get(verdict, 0) for verdict in JUDGED)
            logged |= {
                f"{name}/{finding.measure}": finding.value,
                f"{name}/holds": finding.counts.get("holds", 0) / judged,
            }
    return logged
