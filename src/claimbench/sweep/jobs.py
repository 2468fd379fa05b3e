"""What a sweep has to do, what it has done, and the record that its jobs add up to."""

import glob
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from claimbench.core import registry
from claimbench.errors import InputError
from claimbench.files import digest, file_digest
from claimbench.measures import Verdict
from claimbench.models.finding.checkpoint import ADAPTER_CONFIG, CONFIG, Checkpoint, content_digests, stamp
from claimbench.models.finding.location import Location, find_base, find_model, find_tokenizer, split_revision
from claimbench.packages import own_data_kinds
from claimbench.results.matching import with_models_named
from claimbench.results.merge import merge
from claimbench.results.record import Record, load
from claimbench.runner.provenance import PACKAGES
from claimbench.runner.roster import distinct, require_latest
from claimbench.runner.settings import RunSettings
from claimbench.support.cache import Cache
from claimbench.support.fingerprint import code_digest, measuring_code
from claimbench.support.sequences import natural
from claimbench.support.suite import FIXTURES, PACKAGE, cache_folder

LOG, STATUS = "run.log", "exit-status"
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(@[\w./+-]+)?", re.ASCII)


@dataclass(frozen=True)
class Job:
    model: str  # as given, with its revision
    name: str  # in the merged record
    folder: Path
    options: tuple[str, ...]
    is_identified: bool = True  # if not, the results in its folder may be those of other weights

    @property
    def is_reusable(self) -> bool:
        """Whether finished results may stand. Nothing tells what a function of the user's reads."""
        return self.is_identified and not RunSettings.of_command(self.options).claims_file

    @property
    def command(self) -> list[str]:
        run = [sys.executable, "-P", "-m", "claimbench", "run"]  # -P: nothing is imported from the current folder
        return [*run, f"--model={self.model}", f"--report-dir={self.folder}", "--no-cpu-workers", *self.options]

    def exit_status(self) -> int | None:
        """Give the job's exit status, or None if it never started or nobody saw it end."""
        return int((self.folder / STATUS).read_text()) if (self.folder / STATUS).exists() else None

    def forget(self) -> None:
        """Remove the log of the job's earlier run, and its results if they may be outdated."""
        for name in (STATUS, LOG) if self.is_reusable else (STATUS, LOG, "results.json"):
            (self.folder / name).unlink(missing_ok=True)

    def results(self) -> Record | None:
        try:
            return load(self.folder / "results.json")
        except InputError:
            return None  # missing or damaged: either way the job has to run

    def shortfall(self) -> str | None:
        """Why the job is not done, or None when it is."""
        record = self.results()
        if record is None:
            return "no results"
        counts = Counter(case.verdict for case in record.cases)
        lacks = [] if record.run.complete else ["interrupted"]
        lacks += [f"{verdict}: {counts[verdict]}" for verdict in (Verdict.ERROR, Verdict.NOT_RUN) if counts[verdict]]
        return ", ".join(lacks) or None


def read_models(path: Path) -> list[str]:
    """Read one NAME[@REVISION] or folder a line, without # comments; or list a Trainer's checkpoints."""
    if path.is_dir():
        return checkpoints(str(path))
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    models = []
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if model := text if _is_folder(text) else re.sub(r"(^|\s+)#.*", "", text):
            models += [_checked(each, f"{path}, line {number}") for each in expanded(model)]
    return models


def checkpoints(folder: str) -> list[str]:
    """List the checkpoints in a Trainer's output folder, by step."""
    found = matching_folders(os.path.join(glob.escape(folder), "checkpoint-[0-9]*"))  # noqa: PTH118 - Path would respell it
    if not found:
        raise InputError(f"{folder} has no checkpoint-STEP folders")
    return found


def matching_folders(pattern: str) -> list[str]:
    return sorted(filter(_is_folder, glob.glob(os.path.expanduser(pattern))), key=natural)  # noqa: PTH111, PTH207


def expanded(model: str) -> list[str]:
    """List the folders that a pattern matches, or the checkpoints of a folder that is no model itself."""
    if _is_folder(model):
        folder = Path(model).expanduser()
        is_model = (folder / CONFIG).exists() or (folder / ADAPTER_CONFIG).exists()
        return [model] if is_model or not any(folder.glob("checkpoint-*")) else checkpoints(model)
    if glob.escape(model) == model:
        return [model]
    if found := matching_folders(model):
        return found
    raise InputError(f"no folder matches {model}")


def _is_folder(name: str) -> bool:
    return os.path.isdir(os.path.expanduser(name))  # noqa: PTH111, PTH112 (Path raises on a name that is too long)


def _checked(model: str, where: str) -> str:
    model = os.path.expanduser(model)  # noqa: PTH111 (Path would respell the name)
    if not _is_folder(model) and not _HUB_NAME.fullmatch(model):
        raise InputError(f"{where}: {model!r} is neither a folder nor one NAME[@REVISION]")
    return model


def plan(models: Sequence[str], options: Sequence[str], report_dir: Path) -> list[Job]:
    """Make a job for each model. Its folder is named after all that shapes its results, so any change is a new job."""
    plain = {model: split_revision(model)[0] for model in distinct([_checked(each, "--model") for each in models])}
    uses = Counter(plain.values())
    given = RunSettings.of_command(options)
    shared = [_suite_digest(), list(options), _input_digests(given)]
    tokenizer = [_files_of(given.tokenizer, find_tokenizer)] if given.tokenizer else []
    jobs = []
    for model, name in plain.items():
        slug = re.sub(r"[^A-Za-z0-9]+", "-", model)[-40:].strip("-") or "model"
        files = [*_weights(model), *tokenizer]
        folder = report_dir.resolve() / "jobs" / f"{slug}-{digest([model, files, shared])[:12]}"
        jobs.append(Job(model, name if uses[name] == 1 else model, folder, tuple(options), None not in files))
    return jobs


def _suite_digest() -> str:
    """Digest all code, thresholds, shipped data and libraries. Any of them outdates a job's stored verdicts."""
    catalog = registry.load()
    studies = [measuring_code(spec.code.partition(":")[0]) for spec in catalog.studies.values()]
    bench = [path for study in catalog.studies for path in catalog.bench_of(study)]
    files = [code_digest(PACKAGE, *bench), *map(file_digest, [*catalog.files, *sorted(FIXTURES.glob("*.*"))])]
    return digest([files, studies, [version(name) for name in PACKAGES]])


def _weights(model: str) -> list[object]:
    """Identify the weights that the name stands for now, and those of its base if it is an adapter."""
    found = [_files_of(model, find_model)]
    with suppress(InputError):  # the job reports it
        if found != [None] and (base := find_base(model, find_model(model))):
            found.append(_files_of(base.pinned, find_model))
    return found


def _files_of(name: str, find: Callable[[str], Location]) -> object:
    """Identify a folder's files, or a commit on the hub; or give None if the hub does not answer.

    Large weights are known by their files' sizes and times. Reading them is the job's work, not the login node's.
    """
    if not _is_folder(name):
        with suppress(InputError):
            return find(name).commit
        return None
    folder = Path(name).expanduser()
    try:
        return stamp(folder) if Checkpoint.of(folder).is_large() else content_digests(folder, Cache(cache_folder()))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def require_current(jobs: Sequence[Job]) -> None:
    """Refuse to gate a model that was downloaded earlier, unless the hub confirms that it is still the same."""
    for job in jobs:
        if job.is_identified and not _is_folder(job.model) and (commit := find_model(job.model).commit):
            require_latest(job.model, commit)


def _input_digests(given: RunSettings) -> list[object]:
    own_files = [file for kind in own_data_kinds() for file in given.of_studies[kind.option.name]]
    named = filter(None, [given.profile, given.settings_from, *own_files])
    # Aligned files come as A,B.
    files = [Path(part.strip()).expanduser() for name in named for part in dict.fromkeys([name, *name.split(",")])]
    files += [file / "results.json" for file in files]  # a folder stands for its record
    return [file_digest(file) for file in files if file.is_file()]


def gather(jobs: Sequence[Job]) -> Record | None:
    """Merge whatever the jobs left, finished or not."""
    # A job sees one model, so it cannot know that the name needs its revision.
    left = [(record, job.name) for job in jobs if (record := job.results())]
    records = [with_models_named(record, {split_revision(name)[0]: name}) for record, name in left]
    if not records:
        return None
    merged = merge(records)
    # A model whose job left nothing was asked for all the same, and the gate must miss its cases.
    filters = merged.run.filters.but(models=sorted(job.name for job in jobs))
    complete = merged.run.complete and len(records) == len(jobs)
    return Record(merged.run.but(filters=filters, complete=complete), merged.cases)
