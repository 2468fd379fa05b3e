"""What a sweep has to do, what it has done, and the record that its jobs add up to."""

import glob
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from claimbench.core import registry
from claimbench.errors import InputError
from claimbench.files import digest, file_digest
from claimbench.measures import Verdict, natural
from claimbench.models.finding.checkpoint import ADAPTER_CONFIG, CONFIG, Checkpoint, content_digests, read_json, stamp
from claimbench.models.finding.location import split_revision
from claimbench.models.finding.source import distinct
from claimbench.packages import own_data_kinds
from claimbench.results.matching import with_models_named
from claimbench.results.merge import merge
from claimbench.results.record import Record, load
from claimbench.runner.provenance import PACKAGES
from claimbench.runner.settings import RunSettings
from claimbench.support.cache import Cache
from claimbench.support.fingerprint import code_digest, measuring_code
from claimbench.support.suite import FIXTURES, PACKAGE, cache_folder

_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(@[\w./+-]+)?", re.ASCII)


@dataclass(frozen=True)
class Job:
    model: str  # as given, with its revision
    name: str  # in the merged record
    folder: Path
    options: tuple[str, ...]

    @property
    def command(self) -> list[str]:
        run = [sys.executable, "-m", "claimbench", "run"]
        return [*run, f"--model={self.model}", f"--report-dir={self.folder}", "--no-cpu-workers", *self.options]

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
    shared = [_suite_digest(), list(options), _input_digests(options)]
    jobs = []
    for model, name in plain.items():
        slug = re.sub(r"[^A-Za-z0-9]+", "-", model)[-40:].strip("-") or "model"
        folder = report_dir.resolve() / "jobs" / f"{slug}-{digest([model, _weights(model), shared])[:12]}"
        jobs.append(Job(model, name if uses[name] == 1 else model, folder, tuple(options)))
    return jobs


def _suite_digest() -> str:
    """Digest all code, thresholds, shipped data and libraries. Any of them outdates a job's stored verdicts."""
    catalog = registry.load()
    studies = [measuring_code(spec.code.partition(":")[0]) for spec in catalog.studies.values()]
    bench = [path for study in catalog.studies for path in catalog.bench_of(study)]
    files = [code_digest(PACKAGE, *bench), *map(file_digest, [*catalog.files, *sorted(FIXTURES.glob("*.*"))])]
    return digest([files, studies, [version(name) for name in PACKAGES]])


def _weights(model: str) -> list[object]:
    """Identify the weights in a folder, and in the folder that it names as its base if it holds an adapter.

    Large weights are known by their files' sizes and times. Reading them is the job's work, not the login node's.
    """
    if not _is_folder(model):
        return []
    adapter = Path(model, ADAPTER_CONFIG).expanduser()
    base = read_json(model, adapter).get("base_model_name_or_path") if adapter.exists() else None
    try:
        folders = [Path(name).expanduser() for name in (model, base) if name and _is_folder(name)]
        return [
            stamp(each) if Checkpoint.of(each).is_large() else content_digests(each, Cache(cache_folder()))
            for each in folders
        ]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def _input_digests(options: Sequence[str]) -> list[object]:
    given = RunSettings.of_command(options)
    own_files = [file for kind in own_data_kinds() for file in given.of_studies[kind.option.name]]
    named = filter(None, [given.profile, given.settings_from, *own_files])
    # Aligned files come as A,B.
    files = [Path(part.strip()).expanduser() for name in named for part in dict.fromkeys([name, *name.split(",")])]
    files += [file / "results.json" for file in files]  # a folder stands for its record
    return [*(file_digest(file) for file in files if file.is_file()), *_weights(given.tokenizer or "")]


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
