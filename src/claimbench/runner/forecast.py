"""What a run will do, told before any of it: the header, and --dry-run."""

from collections.abc import Collection, Iterator
from importlib.metadata import version

from claimbench.errors import InputError
from claimbench.measures import Key
from claimbench.models.devices import fits_full_training, size_in_words
from claimbench.models.finding.location import has_downloaded, split_revision
from claimbench.models.finding.source import Source
from claimbench.models.model import Model
from claimbench.reporting.summary import wrapped
from claimbench.results.run import OWN_STUDY
from claimbench.runner.plan import Plan
from claimbench.runner.provenance import applies
from claimbench.runner.roster import bytes_per_weight, process_bytes, require_room
from claimbench.support.sequences import grouped, listed, plural

_FLOPS_A_CORE = 9e10
_READING, _TRAINING = 2, 8  # operations for each weight and token. Training adds the optimizer to its 6
_NAMED_MODELS = 4


def _applying(plan: Plan, cells: Collection[Key]) -> dict[str, list[Key]]:
    return grouped((cell for cell in cells if applies(plan, cell)), lambda cell: cell.model)


def header(plan: Plan, cells: Collection[Key], workers: int) -> list[str]:
    setup = f"profile {plan.profile.name}, seed {plan.context.seed}, {plan.roster.dtype} on {plan.runtime.device}"
    has_models = any(plan.models[cell.model].source.location for cell in cells)
    opening = f"claimbench {version('claimbench')}: {setup if has_models else f'seed {plan.context.seed}'}"
    by_model, lines = _applying(plan, cells), [f"{opening}, {workers} workers" if workers > 1 else opening]
    for name, own in list(by_model.items())[:_NAMED_MODELS]:
        source = plan.models[name].source
        facts = ", ".join([source.objective, *(source.language or ["any language"])[:3]])
        lines.append(f"{f'{name} ({facts})' if source.location else name}: {len(own)} {plural(len(own), 'case')}")
    if others := list(by_model)[_NAMED_MODELS:]:
        lines.append(f"And {listed(others)}.")
    return [part for line in lines for part in wrapped(line)]


def _by_study(plan: Plan, cells: Collection[Key]) -> Iterator[str]:
    """Name each study's data sets and layers, which differ from one study to the next."""
    for name, study in plan.studies.items():
        if own := [cell for cell in cells if plan.study_of(cell) is study]:
            layers = ", ".join(map(str, sorted({cell.layer for cell in own if cell.layer is not None})))
            datasets = ", ".join(dict.fromkeys(cell.dataset for cell in own))
            yield f"Study {name}: {datasets}{f'; layers {layers}' if layers else ''}."


def core_seconds(plan: Plan, cells: Collection[Key]) -> float:
    """Estimate the time on one CPU core, with nothing cached."""
    total = 0.0
    for name, own in _applying(plan, cells).items():
        model = plan.models[name]
        for study in plan.studies.values():
            if its := [cell for cell in own if plan.study_of(cell) is study]:
                work = study.work(model, its)
                operations = model.source.size * (_READING * work.read + _TRAINING * work.trained)
                total += work.seconds + operations / _FLOPS_A_CORE
    return total


def cores() -> int:
    import joblib

    return int(joblib.cpu_count(only_physical_cores=True))  # honours affinity and container quotas


def seconds_by_case(plan: Plan, cells: Collection[Key]) -> dict[Key, float]:
    """Estimate each case's time on all cores. A group's cases share their long work, so each gets an equal part."""
    groups = grouped(
        cells, lambda cell: (plan.catalog.claims[cell.claim].study, cell.model, plan.study_of(cell).group(cell))
    )
    seconds: dict[Key, float] = {}
    for own in groups.values():
        seconds |= dict.fromkeys(own, core_seconds(plan, own) / len(own) / cores())
    return seconds


def dry_run(plan: Plan, cells: Collection[Key], workers: int, cores: int) -> list[str]:
    by_model = _applying(plan, cells)
    applying = [cell for own in by_model.values() for cell in own]
    downloads = [
        f"{name} (about {size_in_words(_download_bytes(source))})"
        for name in by_model
        if not _is_present(source := plan.models[name].source)
    ]
    needed = {(plan.study_of(cell), name) for cell in applying for name in plan.study_of(cell).datasets_of(cell)}
    downloads += sorted({what for study, name in needed if (what := study.download(name))})
    minutes = max(1, round(core_seconds(plan, cells) / cores / 60))
    on_device = "" if plan.runtime.device == "cpu" else f" It is less on {plan.runtime.device}."
    lines = [
        *_by_study(plan, applying),
        f"Cases: {len(applying)} of {len(cells)} apply. Some may still prove not applicable once they are measured.",
        *(f"Not available: {each.source.unavailable}" for each in plan.models.values() if each.source.unavailable),
        *filter(None, (_lack_of_room(plan.models[name]) for name in by_model)),
        *plan.files.remarks,
        *plan.files.skipped_rows(),
        f"Downloads: {', '.join(downloads) or 'none'}.",
        f"Memory: about {size_in_words(process_memory(plan, applying))}{' for each worker' if workers > 1 else ''}.",
        f"Time: roughly {minutes} min on {cores} CPU {plural(cores, 'core')}, with nothing cached.{on_device}",
        *(["That leaves out the time of your functions, which cannot be told."] if OWN_STUDY in plan.studies else []),
    ]
    return [*header(plan, cells, workers), *(part for line in lines for part in wrapped(line))]


def process_memory(plan: Plan, cells: Collection[Key]) -> int:
    """Estimate the bytes for the most demanding of the cells, on the models' device."""
    needs = {(cell.model, plan.catalog.claims[cell.claim].trained) for cell in cells}
    sizes = []
    for name, trains in needs:
        model = plan.models[name]
        in_full = trains and fits_full_training(model.source.size, plan.runtime.device)
        # LoRA trains beside frozen weights in the model's own precision.
        each = (4 if model.dtype != "bfloat16" else 2) if trains else bytes_per_weight(model)
        sizes.append(process_bytes(model.source.size, in_full, each))
    return max(sizes, default=0)


def _is_present(source: Source) -> bool:
    location, commit = split_revision(source.base) if source.base else (source.location, source.commit)
    return commit is None or has_downloaded(location, commit)


def _download_bytes(source: Source) -> float:
    return source.size * (source.quantized_bits or (16 if source.stored in ("bfloat16", "float16") else 32)) / 8


def _lack_of_room(model: Model) -> str | None:
    try:
        require_room(model)
    except InputError as refusal:
        return f"It would be refused: {refusal}."
    return None
