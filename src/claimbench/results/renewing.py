"""What to tell the user whose baseline can no longer gate all of its cases."""

import shlex
from pathlib import Path

from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY

_FOLDER = "renewed"


def advice(baseline: Record, path: Path | None = None) -> str:
    """Say to renew the baseline at `path`, and give the command that does it with the same models and settings."""
    run, file = baseline.run, "BASELINE" if path is None else str(path / "results.json" if path.is_dir() else path)
    command = [
        "claimbench",
        "run",
        *["FILE.py"] * (OWN_STUDY in run.studies),
        *(f"--model={as_given(baseline, name)}" for name in run.filters.models or ()),
    ]
    command += [f"--claim={claim}" for claim in run.filters.claims or ()]
    command += [f"--settings-from={file}", "--fail-on=errors", f"--report-dir={_FOLDER}"]
    files = ", adding your own data files" * any(info.own for info in run.datasets.values())
    copying = shlex.join(["cp", f"{_FOLDER}/results.json", file])
    return f"To renew the baseline, run this on a model that you accept{files}: {shlex.join(command)} && {copying}"


def as_given(baseline: Record, name: str) -> str:
    model = baseline.run.model(name)
    if model.in_place:
        return "MODEL"
    return f"{name.removesuffix(f'@{model.revision}')}@{model.revision}" if model.revision else name
