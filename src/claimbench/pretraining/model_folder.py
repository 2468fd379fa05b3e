"""The output folder: whose files it holds, and how far its training has come."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from claimbench.errors import InputError
from claimbench.files import is_scratch, write_text
from claimbench.pretraining.job import Recipe, Training
from claimbench.schema import validating
from claimbench.support.manifest import Manifest
from claimbench.support.sequences import listed

TRAINING, CARD, MANIFEST, _LOCK = "training.json", "README.md", "train.manifest", ".claimbench-train.lock"
_CHECKPOINTS = "checkpoints"
MODEL_FILES = ("config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_TRAINERS_FILES = ("optimizer.pt", "scheduler.pt", "scaler.pt", "rng_state.pth", "trainer_state.json")
_NAMED = 5  # of someone else's files


class Checkpoints:
    """The Trainer's checkpoints. One is renamed once it is whole, so that a kill leaves none that only seems so."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _by_step(self, prefix: str) -> dict[int, Path]:
        found = ((re.fullmatch(rf"{prefix}-(\d+)", path.name), path) for path in self.folder.glob("*"))
        return {int(name[1]): path for name, path in found if name and not path.is_symlink()}

    @property
    def step(self) -> int:
        return max(self._by_step("step"), default=0)

    @property
    def last(self) -> Path | None:
        return self._by_step("step").get(self.step)

    def keep(self, step: int) -> None:
        """Take the checkpoint that was just written for whole, and remove the others."""
        (self.folder / f"checkpoint-{step}").rename(kept := self.folder / f"step-{step}")
        self.remove(kept)

    def remove(self, kept: Path | None = None) -> None:
        """Remove what the Trainer writes. Any other file stays, with its folder."""
        for folder in {*self._by_step("checkpoint").values(), *self._by_step("step").values()} - {kept}:
            for name in (*MODEL_FILES, *_TRAINERS_FILES, "training_args.bin"):
                (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        with suppress(OSError):
            self.folder.rmdir()


class ModelFolder:
    def __init__(self, path: Path) -> None:
        """Raise InputError unless the folder is new, empty, or that of an earlier training."""
        if os.path.lexists(path) and not path.is_dir():
            raise InputError(f"{path} is not a folder")
        self.path, self.checkpoints = path, Checkpoints(path / _CHECKPOINTS)
        manifest = Manifest(path / MANIFEST)
        ours = {MANIFEST, _LOCK, *manifest.files, *([_CHECKPOINTS] if manifest.files else [])}
        others = sorted(each.name for each in path.glob("*") if each.name not in ours and not is_scratch(each))
        if others and not manifest.is_ours(TRAINING):
            names = listed(others, _NAMED)
            raise InputError(f"{path} holds files that claimbench train did not write: {names}. Name a new folder")
        manifest.check_free([TRAINING])

    def earlier(self, recipe: Recipe) -> Training | None:
        """Give the training that the folder holds. It must be of this recipe, since no model is ever replaced."""
        if not (self.path / TRAINING).exists():
            return None
        with validating(self.path / TRAINING):
            found = Training.model_validate_json((self.path / TRAINING).read_bytes())
        if others := [f"--{name}" for name, given in recipe if getattr(found.recipe, name) != given]:
            what = "a model that was trained" if found.outcome else "a training that was begun"
            raise InputError(f"{self.path} holds {what} with another {', '.join(others)}. Name a new folder")
        manifest = Manifest(self.path / MANIFEST)
        if not found.outcome:
            manifest.check_free([*MODEL_FILES, CARD])
        elif changed := [name for name in MODEL_FILES if name in manifest.files and not manifest.is_ours(name)]:
            raise InputError(f"{self.path / changed[0]} was changed or removed after the training. Name a new folder")
        return found

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.path / _LOCK, timeout=0):
                yield
        except Timeout:
            raise InputError(f"another process is training in {self.path}") from None

    @contextmanager
    def writing(self, training: Training, *names: str) -> Iterator[None]:
        """List the files as ours before the block writes them, and save the state of the training after it."""
        manifest = Manifest(self.path / MANIFEST)
        manifest.check_free(names)
        manifest.files |= {name: {} for name in (TRAINING, *names)}
        manifest.save()
        yield
        write_text(self.path / TRAINING, training.model_dump_json(indent=1) + "\n")
        for name in (TRAINING, *names):  # the files of a last write that was stopped stay listed
            del manifest.files[name]
            if (self.path / name).exists():
                manifest.add(name)
        manifest.save()
