"""What a run checks of its models before any long work: that they are distinct, current, fit and load."""

from collections.abc import Sequence

from claimbench.errors import InputError, Unavailable
from claimbench.files import same_folder
from claimbench.models import capacity
from claimbench.models.devices import devices
from claimbench.models.finding import hub
from claimbench.models.finding.checkpoint import LARGE
from claimbench.models.finding.location import split_revision
from claimbench.models.model import Model
from claimbench.models.on_disk import OnDisk


def _quantized_bits(model: Model) -> int | None:
    return model.origin.quantized_bits if isinstance(model.origin, OnDisk) else None


def bytes_per_weight(model: Model) -> float:
    """Give the bytes that a weight takes in memory, as far as the config tells."""
    source, runtime = model.source, model.runtime
    if bits := _quantized_bits(model):
        return bits / 8
    stays_in_bfloat16 = source.stored == "bfloat16" and 2 * source.size >= LARGE and not source.base
    return 2 if model.dtype != "float32" or (stays_in_bfloat16 and not runtime.arguments) else 4


def require_room(model: Model) -> None:
    """Refuse, before any download, a model whose weights alone do not fit."""
    runtime, needed = model.runtime, bytes_per_weight(model) * model.source.size
    if model.in_place or "offload_folder" in runtime.arguments:
        return
    holders = list(dict.fromkeys([*devices("auto"), "cpu"])) if runtime.has_device_map else [runtime.device]
    if needed <= (room := sum(map(capacity.memory, holders))):
        return
    remedies = {
        "--dtype=bfloat16": bytes_per_weight(model) == 4 and needed / 2 <= room,
        "--model-arg=device_map=auto": not runtime.has_device_map and runtime.device != "cpu",
        "a quantized checkpoint": not _quantized_bits(model),
        "--model-arg=device_map=auto with --model-arg=offload_folder=DIR, which is slow": True,
    }
    raise InputError(
        f"model {model.name} needs {capacity.size_in_words(needed)} for its weights, and there is "
        f"{capacity.size_in_words(room)} on {' and '.join(holders)}. "
        f"Try {'; or '.join(remedy for remedy, helps in remedies.items() if helps)}"
    )


def require_loadable(files: OnDisk) -> None:
    """Refuse a broken checkpoint now, with one message in place of an error in every case.

    A small model is loaded and tried, and stays for the first case. Of a large one no weight is read.
    """

    def loads() -> bool:
        loader, is_quantized = files.loader, files.quantized_bits
        if loader.runtime.device != "cpu" and not is_quantized:  # the trial is on the CPU, and a kernel may not be
            loader = loader.but(arguments={**loader.runtime.arguments, "attn_implementation": "eager"})
        if not files.checkpoint().is_large():  # some quantizers work only on a GPU
            files.network(loader if is_quantized else loader.but(device="cpu"))
        elif not is_quantized:  # a quantizer needs real weights
            loader.but(device="meta", arguments=loader.runtime.output_arguments).load(files.tokenizer())
        return True

    files.runtime.cache.json("models", ["loads", files.identity], loads)


def require_latest(given: str, commit: str) -> None:
    """Raise Unavailable unless the name still stands for this commit.

    Where the hub does not answer, its client takes the last download without a word, which a gate must not judge.
    """
    name, revision = split_revision(given)
    try:
        if revision == commit or hub.latest_commit(name, revision) in (None, commit):
            return
    except Unavailable:
        pass
    raise Unavailable(
        f"the hub does not confirm that {given} is still the downloaded commit, so the gate may judge old weights. "
        f"Try again, or gate that commit: write --model={name}@{commit}, or set HF_HUB_OFFLINE=1"
    )


def distinct(given: Sequence[str]) -> list[str]:
    """Drop repeated models. One folder is one model, however it is spelt, and its first spelling names it."""
    names = list(dict.fromkeys(given))
    return [name for at, name in enumerate(names) if not any(same_folder(name, other) for other in names[:at])]


def process_bytes(parameters: int, trains: bool, bytes_each: float = 4) -> int:
    """Estimate the memory of a process with one network. Python, torch and a batch take a gigabyte and a half."""
    return round(1.5e9 + (capacity.TRAINING_BYTES if trains else bytes_each) * parameters)
