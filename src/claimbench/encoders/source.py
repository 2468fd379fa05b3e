"""A model's name or folder -> what its config and card say, and its files. Needs neither torch nor transformers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from claimbench.cache import Cache
from claimbench.errors import InputError, Unavailable
from claimbench.files import digest, file_digest, same_folder

Objective = Literal["masked", "causal", "translation"]
OBJECTIVES = get_args(Objective)
_LAYER_KEYS = ("encoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers")
_WIDTH_KEYS = ("hidden_size", "d_model", "n_embd", "dim")
_SENSORY_KEYS = ("image_size", "num_mel_bins", "conv_dim", "vision_config", "num_channels")
_TRANSLATORS = ("marian", "m2m_100", "nllb-moe", "fsmt")
_DECODERS = ("gpt2", "gpt_neo", "gpt_neox", "gptj", "llama", "mistral", "opt", "qwen2", "qwen3", "gemma", "bloom")
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.py")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_TRAINING_LOGS = ("trainer_state.json", "all_results.json", "train_results.json", "eval_results.json")


@dataclass(frozen=True)
class Source:
    """Plain data, so that every worker gets the same commit from the controller."""

    name: str
    location: str  # a folder, or a name on the hub
    revision: str | None = None
    commit: str | None = None
    layers: int = 0
    objective: str = "masked"
    language: list[str] | None = None  # None: unknown, or many
    targets: int | None = None
    prefix: str = ""
    stands_for: str | None = None  # the paper's model whose published figures are shown beside this one's
    size: int = 0  # a rough count of parameters
    notes: dict[str, str] = field(default_factory=dict)
    unavailable: str | None = None

    def folder(self) -> Path:
        """Downloads what is missing."""
        if self.unavailable:
            raise Unavailable(self.unavailable)
        folder = Path(self.location) if self.commit is None else _download(self.location, self.commit)
        if not _weight_files(folder):
            problem = InputError if self.commit is None else Unavailable
            raise problem(f"model {self.name} has no weights (model.safetensors or pytorch_model.bin)")
        return folder


def split_revision(given: str) -> tuple[str, str | None]:
    name, _, revision = (given, "", "") if Path(given).expanduser().is_dir() else given.partition("@")
    return name, revision or None


def distinct(given: Sequence[str]) -> list[str]:
    """One folder is one model, however it is spelt. Its first spelling names it."""
    names = list(dict.fromkeys(given))
    return [name for at, name in enumerate(names) if not any(same_folder(name, other) for other in names[:at])]


def describe(given: str, listed: Mapping[str, Mapping[str, Any]] | None = None) -> Source:
    """Reads the config and the card, never the weights. `listed` holds the facts that cases/ has for some models."""
    name, revision = split_revision(given)
    folder, commit, location = Path(name).expanduser(), None, name
    if name and folder.is_dir():
        if revision:
            raise InputError(f"{name} is a folder, so it has no revision {revision}")
        location = str(folder.resolve())
    elif not name or name.startswith((".", "/", "~")) or name.count("/") > 1 or folder.exists():
        raise InputError(f"model {given!r} is neither a folder nor a name on the hub")
    else:
        folder = _fetch_description(name, revision)
        commit = folder.name
    config = _read_config(name, folder)
    card = _read_card(folder)
    facts: dict[str, Any] = {"objective": _objective(config, card), "language": _languages(card)}
    for spelling, stated in (listed or {}).items():
        if spelling == name or same_folder(spelling, name):
            facts |= stated
    layers = next(config[key] for key in _LAYER_KEYS if key in config)
    width = next((config[key] for key in _WIDTH_KEYS if key in config), 0)
    return Source(
        name, location, revision, commit, layers, size=width * (12 * layers * width + config["vocab_size"]), **facts
    )


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise Unavailable(f"model {name} is gated: ask for access on its page, then run `hf auth login`") from error
    except errors.RevisionNotFoundError as error:
        raise Unavailable(f"model {name} has no such revision") from error
    except Exception as error:  # the client's errors share no base class
        cause = (str(error.__cause__ or error).strip() or type(error).__name__).splitlines()[0]
        raise Unavailable(
            f"model {name} is not a folder, and could not be downloaded: check its name and the network ({cause})"
        ) from error


def _fetch_description(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    with _hub_errors(name):
        folder = Path(hf_hub_download(name, "config.json", revision=revision)).parent
        with suppress(EntryNotFoundError):
            hf_hub_download(name, "README.md", revision=folder.name)
    return folder


def _download(name: str, commit: str) -> Path:
    """The small files, and the weights in one format only."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class OnlyWhenSlow(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"delay": 1})

    with _hub_errors(name):
        for weights in _WEIGHTS:
            wanted: dict[str, Any] = {"allow_patterns": [*_SMALL_FILES, weights], "ignore_patterns": "*/*"}
            folder = Path(snapshot_download(name, revision=commit, tqdm_class=OnlyWhenSlow, **wanted))
            if any(folder.glob(weights)):
                break
    return folder


def _read_config(name: str, folder: Path) -> dict[str, Any]:
    try:
        config = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"model {name} has no readable config.json ({error})") from error
    is_text = "vocab_size" in config and not any(key in config for key in _SENSORY_KEYS)
    if not is_text or not any(key in config for key in _LAYER_KEYS):
        raise InputError(f"model {name} is not a text model with layers (its type is {config.get('model_type')})")
    return config


def _read_card(folder: Path) -> dict[str, Any]:
    from huggingface_hub.repocard import metadata_load

    with suppress(Exception):  # a card is optional, and free text
        return metadata_load(folder / "README.md") or {}
    return {}


def _languages(card: Mapping[str, Any]) -> list[str] | None:
    stated = card.get("language") or []
    spellings = {"eng": "en", "english": "en", "deu": "de", "ger": "de", "german": "de"}
    codes = [str(code).lower().partition("-")[0] for code in (stated if isinstance(stated, list) else [stated])]
    return None if not codes or codes == ["multilingual"] else [spellings.get(code, code) for code in codes]


def _objective(config: Mapping[str, Any], card: Mapping[str, Any]) -> str:
    if config.get("model_type") in _TRANSLATORS or card.get("pipeline_tag") == "translation":
        return "translation"
    generates = any(name.endswith(("CausalLM", "LMHeadModel")) for name in config.get("architectures") or [])
    causal = generates or config.get("is_decoder") or config.get("model_type") in _DECODERS
    return "causal" if causal and not config.get("is_encoder_decoder") else "masked"


def _weight_files(folder: Path) -> list[Path]:
    return next((files for pattern in _WEIGHTS if (files := sorted(folder.glob(pattern)))), [])


def _setting_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in _SMALL_FILES for path in folder.glob(pattern) if path.name not in _TRAINING_LOGS)


def stamp(folder: Path) -> str:
    """Changes whenever a file of the model does: unlike the modification time, ctime cannot be set back."""
    stats = {str(path): path.stat() for path in _weight_files(folder) + _setting_files(folder)}
    return digest({path: [s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino] for path, s in stats.items()})


def content_digests(folder: Path, cache: Cache) -> dict[str, str]:
    """Of the `weights`, and of the `settings` (config, tokenizer and code)."""

    def compute() -> dict[str, str]:
        weights = [file_digest(path) for path in _weight_files(folder)]
        return {
            "weights": weights[0] if len(weights) == 1 else digest(weights),
            "settings": digest({path.name: file_digest(path) for path in _setting_files(folder)}),
        }

    return dict(cache.json("models", stamp(folder), compute))
