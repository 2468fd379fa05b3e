"""--save-tuned: the fine-tuned model in the user's folder, where the same command may write it again."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from claimbench.errors import InputError
from claimbench.files import is_scratch, replacing
from claimbench.owned import Manifest, OwnedFiles

MANIFEST = "claimbench.manifest"


def check_folder(root: Path, trainings: Mapping[Path, Callable[[], str]]) -> None:
    """`trainings` gives, for each folder that this run would fill, the digest of what it would train."""
    refusal = InputError(f"--save-tuned={root} must be a new or empty folder, or hold only what this command wrote")
    if root.is_file():
        raise refusal
    for path in root.rglob("*"):
        if path.is_dir() and path in trainings:
            continue
        if path.parent not in trainings or path.is_dir():
            raise refusal
        manifest = Manifest(path.parent / MANIFEST)
        if path.name != MANIFEST and not is_scratch(path):
            source = manifest.files.get(path.name, {}).get("source")
            if not manifest.is_ours(path.name) or (source and source != trainings[path.parent]()):
                raise refusal


def save(write: Callable[[Path], None], folder: Path, training: str, scratch_in: Path) -> None:
    """Through a scratch folder, since only then are the files' names known."""
    with tempfile.TemporaryDirectory(dir=scratch_in) as scratch:
        write(Path(scratch))
        written = sorted(path for path in Path(scratch).iterdir() if path.is_file())
        files = OwnedFiles(Manifest(folder / MANIFEST), [path.name for path in written])
        for path in written:
            with replacing(folder / path.name) as copy:
                shutil.move(path, copy)
            files.made(path.name, training)
        files.close()
