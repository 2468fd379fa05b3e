"""--save-tuned: the fine-tuned model in the user's folder, where the same command may write it again."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import is_scratch, scratch_beside
from claimbench.support.manifest import Manifest, OutputFiles

MANIFEST = "claimbench.manifest"


def check_folder(root: Path, trainings: Mapping[Path, Callable[[], str]]) -> None:
    """Refuse a folder with other files. `trainings` gives each folder to fill the digest of what would be trained."""
    refusal = InputError(f"--save-tuned={root} must be a new or empty folder, or hold only what this command wrote")
    if root.is_file():
        raise refusal
    for path in root.rglob("*"):
        if (path.is_dir() and path in trainings) or is_scratch(path) or is_scratch(path.parent):
            continue
        if path.parent not in trainings or path.is_dir():
            raise refusal
        manifest = Manifest(path.parent / MANIFEST)
        if path.name != MANIFEST:
            source = manifest.files.get(path.name, {}).get("source")
            if not manifest.is_ours(path.name) or (source and source != trainings[path.parent]()):
                raise refusal


def save(write: Callable[[Path], None], folder: Path, training: str) -> None:
    """Have `write` fill a scratch folder, since only then are the files' names known, and move them into `folder`."""
    for left in filter(is_scratch, folder.glob(".tuned.*")):  # of a run that was killed
        shutil.rmtree(left)
    (scratch := scratch_beside(folder / "tuned")).mkdir(parents=True)
    try:
        write(scratch)
        names = sorted(path.name for path in scratch.iterdir() if path.is_file())
        files = OutputFiles(Manifest(folder / MANIFEST), names)
        for name in names:
            (scratch / name).replace(folder / name)
            files.made(name, training)
        files.close()
    finally:
        shutil.rmtree(scratch)
