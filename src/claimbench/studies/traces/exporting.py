"""--save-erasers: a file for each fitted eraser, which says where it comes from."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from claimbench.analysis.eraser import Eraser
from claimbench.errors import InputError
from claimbench.measures import Key
from claimbench.reporting.folder import slug

if TYPE_CHECKING:
    from claimbench.studies.traces.probing import Probing


def path_of(folder: Path, cell: Key) -> Path:
    name = "-".join([slug(cell.dataset), slug(str(cell.role)), f"layer{cell.layer}", *["echo"] * cell.is_echo])
    return folder / slug(cell.model) / f"{name}.safetensors"


def check_free(folder: Path, cell: Key) -> None:
    """Only an eraser that a run exported for this very place may be replaced."""
    path = path_of(folder, cell)
    if blocking := next((each for each in (folder, path.parent) if each.is_file()), None):
        raise InputError(f"--save-erasers needs a folder where the file {blocking} is")
    if os.path.lexists(path):
        try:
            is_ours = _place(cell).items() <= Eraser.load(path).about.items()
        except InputError:
            is_ours = False
        if not is_ours:
            raise InputError(f"{path} was not exported by a run, and would be overwritten; choose another folder")


def export(folder: Path, cell: Key, probing: "Probing", about: dict[str, Any]) -> None:
    """That of the first split, for the model's own vectors even where it was fitted on standardized ones."""
    check_free(folder, cell)
    erasure = probing.erasure if probing.spreads is None else probing.erasure.rescaled(probing.spreads)
    fitted = {"pairs": int(erasure.train[0].sum()), "accuracy": erasure.accuracy[0].round(4).tolist()}
    replace(erasure.eraser(0), about=_place(cell) | about | fitted).save(path_of(folder, cell))


def _place(cell: Key) -> dict[str, Any]:
    reading = "echo" if cell.is_echo else "plain"
    return {"model": cell.model, "dataset": cell.dataset, "role": cell.role, "layer": cell.layer, "reading": reading}
