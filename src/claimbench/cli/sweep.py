"""Run one job for each model, on Slurm or on this machine, and merge the results.

Options that are not listed here go to every job's `claimbench run`.
"""

import argparse
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from claimbench.cli.merge import conclude
from claimbench.core.finish import Ending
from claimbench.core.options import FAIL_ON, FAIL_ON_HELP, of_studies
from claimbench.errors import InputError
from claimbench.files import user_path

if TYPE_CHECKING:
    from claimbench.sweep.executors import Local, Slurm

SLURM_MINUTES, SLURM_CPUS = 240, 4
_SLURM_ONLY = ("partition", "account", "qos", "constraint", "gpus", "cpus", "mem")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False  # an option of `run` must not be taken for the start of one of these
    add = parser.add_argument
    add("--model", action="extend", nargs="+", default=[], metavar="NAME", help="or a folder or pattern; repeatable")
    add(
        "--models",
        action="append",
        default=[],
        type=user_path,
        metavar="FILE",
        help="a file with one model a line, or a Trainer's output folder",
    )
    add("--report-dir", type=user_path, default=Path("claimbench-out"), metavar="DIR")
    add("--executor", choices=("auto", "slurm", "local"), default="auto", help="auto: Slurm where it is installed")
    add("--parallel", type=_positive, metavar="N", help="jobs at once (default: all on Slurm; locally 1, or 1 a GPU)")
    add("--time", type=_positive, metavar="MINUTES", help=f"a job's limit (default: {SLURM_MINUTES} on Slurm)")
    add("--baseline", type=user_path, metavar="FILE", help="gate the merged record on this results file")
    add("--tolerance", type=float, help="for --baseline")
    add("--fail-on", choices=FAIL_ON, default=FAIL_ON[0], help=FAIL_ON_HELP)
    add("--save", nargs="?", const="", metavar="NAME", help="keep the merged record for claimbench history")
    add = parser.add_argument_group("Slurm, for each job").add_argument
    for name in ("partition", "account", "qos", "constraint"):
        add(f"--{name}", metavar="NAME")
    add("--gpus", metavar="[TYPE:]N")
    add("--cpus", type=_positive, metavar="N", help=f"default: {SLURM_CPUS}")
    add("--mem", metavar="SIZE", help="such as 32G")


def run(args: argparse.Namespace) -> int:
    from filelock import FileLock, Timeout

    from claimbench.sweep.executors import exit_status
    from claimbench.sweep.jobs import expanded, gather, plan, read_models
    from claimbench.sweep.scheduling import complete

    models = [
        *(each for model in args.model for each in expanded(model)),
        *(model for path in args.models for model in read_models(path)),
    ]
    if not models:
        raise InputError("name the models with --model=NAME or --models=FILE")
    passed = {option.partition("=")[0] for option in args.passthrough}
    for option in of_studies():
        if option.one_model and option.flag in passed:
            raise InputError(f"{option.flag} is for one model: give it to claimbench run")
    ending = Ending.checked(
        args.report_dir, "--no-report" not in passed, args.baseline, args.tolerance, args.save, args.fail_on
    )
    executor = _executor(args, len(models))
    executor.check_folder(args.report_dir.resolve())
    pins = [f"--settings-from={args.baseline.resolve()}"] if args.baseline else []
    jobs = plan(models, [*args.passthrough, *pins], args.report_dir)
    try:
        (args.report_dir / "jobs").mkdir(parents=True, exist_ok=True)
        lock = FileLock(args.report_dir / "jobs" / ".lock", timeout=0).acquire()
    except Timeout as error:
        raise InputError(f"another sweep is at work in {args.report_dir}") from error
    except OSError as error:
        raise InputError(f"cannot write to {args.report_dir}: {error.strerror}") from error
    with lock:
        try:
            complete(jobs, executor)
        except KeyboardInterrupt:
            print("\nInterrupted. Jobs on Slurm go on. The same command resumes the sweep.")
            raise
        merged = gather(jobs)
        if merged is None:
            print("No job left any results.")
            return 4 if all(exit_status(job) == 4 for job in jobs) else 1
        return conclude(merged, ending).status


def _executor(args: argparse.Namespace, jobs: int) -> "Local | Slurm":
    from claimbench.sweep.cards import shares
    from claimbench.sweep.executors import Local, Slurm

    if args.executor == "slurm" or (args.executor == "auto" and shutil.which("srun")):
        named = {name: getattr(args, name) for name in ("partition", "account", "qos", "constraint", "mem")}
        resources = {"gpus_per_node": args.gpus, "cpus_per_task": args.cpus or SLURM_CPUS}
        return Slurm(args.parallel, args.time or SLURM_MINUTES, **named, **resources)
    for name in _SLURM_ONLY:
        if getattr(args, name) is not None:
            raise InputError(f"--{name} is for Slurm, and this sweep would run on this machine")
    return Local(args.parallel, args.time, shares(args.passthrough, jobs, args.parallel))
