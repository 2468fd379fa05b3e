"""The files on disk that make up a model, and what tells whether they have changed."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from claimbench.errors import InputError
from claimbench.files import digest, file_digest
from claimbench.support.cache import Cache, MemoryCache
from claimbench.support.progress import progress_bar

CONFIG, ADAPTER_CONFIG, TOKENIZER_CONFIG = "config.json", "adapter_config.json", "tokenizer_config.json"
SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "*.py")
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_VOCABULARIES = ("tokenizer.json", "tekken.json", "*vocab*", "*.model", "*.spm", "*.tiktoken")
_TRAINING_LOGS = ("trainer_state.json", "all_results.json", "train_results.json", "eval_results.json")
LARGE = 10**9  # bytes of weights, from which on it matters how often and how wide they are held
_HASHING_THREADS = 8


@dataclass(frozen=True)
class Checkpoint:
    """The folders of a model's weights, adapter and tokenizer. They are mostly one folder."""

    base: Path  # the config and the whole network's weights
    adapter: Path | None
    tokenizer: Path

    @classmethod
    def of(cls, folder: Path, base: Path | None = None, tokenizer: Path | None = None) -> "Checkpoint":
        """Describe the checkpoint in a folder. An adapter without a tokenizer uses that of its `base`."""
        own = folder if has_vocabulary(folder) else base or folder
        return cls(base or folder, folder if has_adapter(folder) else None, tokenizer or own)

    @property
    def _weighted(self) -> list[Path]:
        return list(dict.fromkeys([self.base, self.adapter or self.base]))

    def weight_files(self) -> list[Path]:
        """List the files of the whole network's weights, and then an adapter's."""
        return [path for folder in self._weighted for path in _weight_files(folder)]

    def is_large(self) -> bool:
        return sum(path.stat().st_size for path in _weight_files(self.base)) >= LARGE

    def can_stay_in_bfloat16(self) -> bool:
        """Whether it is large, and bfloat16 holds each of its numbers exactly. A merged adapter would be rounded."""
        from safetensors import SafetensorError, safe_open

        kinds = set()
        if self.is_large() and not self.adapter:
            with suppress(SafetensorError, OSError):  # loading says what is wrong with the file
                for path in self.base.glob(WEIGHTS[0]):
                    with safe_open(path, framework="numpy") as stored:
                        kinds |= {stored.get_slice(key).get_dtype() for key in stored.offset_keys()}
        return {kind for kind in kinds if "F" in kind} == {"BF16"} and not kinds & {"U8", "I8", "I32"}

    def stamp(self) -> str:
        return digest([*map(stamp, self._weighted), _stamp(_setting_files(self.tokenizer))])

    def digests(self, cache: Cache | MemoryCache) -> dict[str, str]:
        """Digest the `weights` and the `settings` in all of its folders."""
        parts = [content_digests(folder, cache) for folder in self._weighted]
        settings = [part["settings"] for part in parts]
        if self.tokenizer not in self._weighted:
            settings.append(_settings_digest(self.tokenizer))
        return {"weights": _joined([part["weights"] for part in parts]), "settings": _joined(settings)}


def read_json(name: str, path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"model {name} has no readable {path.name} ({error})") from error


def has_weights(folder: Path) -> bool:
    return bool(_first_found(folder, WEIGHTS))


def has_adapter(folder: Path) -> bool:
    """Whether the folder has an adapter. Half of one counts, so that it is refused and not passed over."""
    return bool(_first_found(folder, [ADAPTER_CONFIG, *ADAPTER_WEIGHTS]))


def has_vocabulary(folder: Path) -> bool:
    return bool(_first_found(folder, _VOCABULARIES))


def _first_found(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return next((files for pattern in patterns if (files := sorted(folder.glob(pattern)))), [])


def _weight_files(folder: Path) -> list[Path]:
    return _first_found(folder, WEIGHTS) + _first_found(folder, ADAPTER_WEIGHTS)


def _setting_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in SMALL_FILES for path in folder.glob(pattern) if path.name not in _TRAINING_LOGS)


def _settings_digest(folder: Path) -> str:
    return digest({path.name: file_digest(path) for path in _setting_files(folder)})


def _joined(digests: list[str]) -> str:
    return digests[0] if len(digests) == 1 else digest(digests)


def _stamp(paths: Sequence[Path]) -> str:
    stats = {str(path): path.stat() for path in paths}
    return digest({path: [s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino] for path, s in stats.items()})


def stamp(folder: Path) -> str:
    """Digest the sizes and times of a model's files. It includes ctime, which cannot be set back."""
    return _stamp(_weight_files(folder) + _setting_files(folder))


def content_digests(folder: Path, cache: Cache | MemoryCache) -> dict[str, str]:
    """Digest the `weights`, an adapter's among them, and the `settings` (config, tokenizer and code)."""

    def compute() -> dict[str, str]:
        files, weights = _weight_files(folder), []
        label = f"hashing the weights in {folder.name[:20]}"
        with ThreadPoolExecutor(_HASHING_THREADS) as threads, progress_bar(label, len(files), "files") as progress:
            for found in threads.map(file_digest, files):
                weights.append(found)
                progress.update()
        return {"weights": _joined(weights), "settings": _settings_digest(folder)}

    return dict(cache.json("models", stamp(folder), compute))
