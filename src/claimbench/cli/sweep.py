"""Run one job for each model, on Slurm or on this machine, and merge the results.

Options that are not listed here go to every job's `claimbench run`.
"""

import argparse
import shutil
from typing import TYPE_CHECKING

from claimbench.cli.merge import conclude
from claimbench.credentials import has_credential
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.runner.finish import OutputPlan
from claimbench.runner.settings import RunSettings, add_flags, options

if TYPE_CHECKING:
    from claimbench.sweep.scheduling import Executor

SLURM_MINUTES, SLURM_CPUS = 240, 4
_OF_THE_SWEEP = ("report_dir", "baseline", "tolerance", "fail_on", "save")  # they are for the merged record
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
    add("--executor", choices=("auto", "slurm", "local"), default="auto", help="auto: Slurm where it is installed")
    add("--parallel", type=_positive, metavar="N", help="jobs at once (default: all on Slurm; locally 1, or 1 a GPU)")
    add("--time", type=_positive, metavar="MINUTES", help=f"a job's limit (default: {SLURM_MINUTES} on Slurm)")
    add_flags(parser, *_OF_THE_SWEEP)
    add = parser.add_argument_group("Slurm, for each job").add_argument
    for name in ("partition", "account", "qos", "constraint"):
        add(f"--{name}", metavar="NAME")
    add("--gpus", metavar="[TYPE:]N")
    add("--cpus", type=_positive, metavar="N", help=f"default: {SLURM_CPUS}")
    add("--mem", metavar="SIZE", help="such as 32G")


def run(args: argparse.Namespace) -> int:
    from filelock import FileLock, Timeout

    from claimbench.sweep.jobs import expanded, gather, plan, read_models, require_current
    from claimbench.sweep.scheduling import complete

    models = [
        *(each for model in args.model for each in expanded(model)),
        *(model for path in args.models for model in read_models(path)),
    ]
    if not models:
        raise InputError("name the models with --model=NAME or --models=FILE")
    passed = {option.partition("=")[0] for option in args.passthrough}
    for option in options():
        if option.one_model and option.flag in passed:
            raise InputError(f"{option.flag} is for one model: give it to claimbench run")
    of_jobs = RunSettings.of_command(args.passthrough)
    if any(map(has_credential, [*models, *args.passthrough])):
        raise InputError("an argument holds a credential, which the jobs' files would keep. Set HF_TOKEN instead")
    settings = RunSettings.of(
        **{name: getattr(args, name) for name in _OF_THE_SWEEP}, no_report=of_jobs.no_report, no_text=of_jobs.no_text
    )
    outputs, folder = OutputPlan.checked(settings), settings.folder
    executor = _executor(args, of_jobs, len(models))
    executor.check_folder(folder.resolve())
    pins = [f"--settings-from={user_path(settings.baseline).resolve()}"] if settings.baseline else []
    jobs = plan(models, [*args.passthrough, *pins], folder)
    if settings.baseline:
        require_current(jobs)
    try:
        (folder / "jobs").mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "jobs" / ".lock", timeout=0).acquire()
    except Timeout as error:
        raise InputError(f"another sweep is at work in {folder}") from error
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    with lock:
        try:
            complete(jobs, executor)
        except KeyboardInterrupt:
            print("\nInterrupted. Jobs on Slurm go on. The same command resumes the sweep.")
            raise
        merged = gather(jobs)
        if merged is None:
            print("No job left any results.")
            return 4 if all(job.exit_status() == 4 for job in jobs) else 1
        return conclude(merged, outputs).status


def _executor(args: argparse.Namespace, of_jobs: RunSettings, jobs: int) -> "Executor":
    from claimbench.sweep.local import Local, gpu_shares
    from claimbench.sweep.slurm import Slurm

    if args.executor == "slurm" or (args.executor == "auto" and shutil.which("srun")):
        named = {name: getattr(args, name) for name in ("partition", "account", "qos", "constraint", "mem")}
        resources = {"gpus_per_node": args.gpus, "cpus_per_task": args.cpus or SLURM_CPUS}
        return Slurm(args.parallel, args.time or SLURM_MINUTES, **named, **resources)
    for name in _SLURM_ONLY:
        if getattr(args, name) is not None:
            raise InputError(f"--{name} is for Slurm, and this sweep would run on this machine")
    return Local(args.parallel, args.time, gpu_shares(of_jobs, jobs, args.parallel))
