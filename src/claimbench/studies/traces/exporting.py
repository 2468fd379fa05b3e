"""--save-erasers: a file for each fitted eraser, which says where it comes from."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from claimbench.errors import InputError
from claimbench.measures import Key
from claimbench.reporting.tables import slug
from claimbench.support.manifest import Manifest

if TYPE_CHECKING:
    from claimbench.analysis.eraser import Eraser
    from claimbench.studies.traces.probing import Probing


MANIFEST = ".erasers.manifest"


def name_of(cell: Key) -> str:
    name = f"{slug(cell.dataset)}-{slug(str(cell.role))}-layer{cell.layer}{'-echo' if cell.is_echo else ''}"
    return f"{slug(cell.model)}/{name}.safetensors"


def _manifest(folder: Path) -> Manifest:
    return Manifest(folder / MANIFEST, r"[a-z0-9-]+/[a-z0-9-]+\.safetensors")


def check_free(folder: Path, cells: Sequence[Key]) -> None:
    """Refuse a folder in which a file of the user's has the name of one of these erasers."""
    names = list(map(name_of, cells))
    if blocking := next(
        (each for each in (folder, *((folder / name).parent for name in names)) if each.is_file()), None
    ):
        raise InputError(f"--save-erasers needs a folder where the file {blocking} is")
    _manifest(folder).check_free(names)


def export(folder: Path, cell: Key, probing: "Probing", about: dict[str, Any], in_place: bool) -> None:
    """Save the first split's eraser, for the model's own vectors even where it was fitted on standardized ones."""
    erasure = probing.erasure if probing.spreads is None else probing.erasure.rescaled(probing.spreads)
    fitted = {"pairs": int(erasure.train[0].sum()), "accuracy": erasure.accuracy[0].round(4).tolist()}
    eraser = replace(erasure.eraser(0), about=_origin(cell) | about | fitted)
    with FileLock(folder / ".claimbench.lock"):  # workers share the manifest
        manifest = _manifest(folder)
        name = next(name for name in _names(cell, about["weights"]) if _is_its_place(manifest, name, eraser, in_place))
        manifest.check_free([name])
        manifest.files[name] = {}
        manifest.save()  # first, so that a killed run's file is still known to be ours
        eraser.save(folder / name)
        manifest.add(name)
        manifest.save()


def _names(cell: Key, weights: str) -> Iterator[str]:
    model, file = name_of(cell).split("/")
    yield from (f"{model}/{file}", f"{model}-{weights[:8]}/{file}")
    yield from (f"{model}-{weights[:8]}-{number}/{file}" for number in itertools.count(2))


def _is_its_place(manifest: Manifest, name: str, eraser: "Eraser", in_place: bool) -> bool:
    """Whether the name's folder is free for this model. A loaded one's weights do not tell its hooks or masks."""
    import numpy as np

    from claimbench.analysis.eraser import Eraser

    beside = (each for each in (name, *manifest.files) if each.split("/")[0] == name.split("/")[0])
    if (first := next(filter(manifest.is_ours, beside), None)) is None:
        return True
    there = Eraser.load(manifest.root / first)
    if any(there.about.get(part) != eraser.about.get(part) for part in ("weights", "arguments", "dtype")):
        return False
    ours, theirs = eraser.directions, there.directions
    return not in_place or first != name or (ours.shape == theirs.shape and np.allclose(ours, theirs, atol=1e-4))


def _origin(cell: Key) -> dict[str, Any]:
    reading = "echo" if cell.is_echo else "plain"
    return {"model": cell.model, "dataset": cell.dataset, "role": cell.role, "layer": cell.layer, "reading": reading}
