"""The models of a run: what is known of each, how the baseline ran it, and whether it fits and loads."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from claimbench.core import profiles
from claimbench.core.registry import Spec
from claimbench.errors import InputError, Unavailable
from claimbench.files import same_folder
from claimbench.models.devices import (
    AUTO,
    DTYPES,
    TRAINING_BYTES,
    Runtime,
    device_memory,
    devices,
    precision,
    size_in_words,
)
from claimbench.models.finding import location
from claimbench.models.finding.checkpoint import LARGE
from claimbench.models.finding.location import split_revision
from claimbench.models.finding.source import Source, describe
from claimbench.models.model import Model
from claimbench.models.on_disk import OnDisk
from claimbench.results.record import Record
from claimbench.results.run import ModelInfo, Run
from claimbench.runner import model_args
from claimbench.runner.choices import Choices
from claimbench.runner.settings import RunSettings
from claimbench.support import suite
from claimbench.support.cache import Cache, MemoryCache

_FACTS = ("objective", "language", "language_from", "targets", "prefix")


@dataclass(frozen=True)
class ModelPins:
    baseline: Record
    given: str
    names: list[str]  # of the baseline's models that this one may stand for

    @classmethod
    def of(cls, baseline: Record | None, given: str, every: Collection[str], name: str | None = None) -> "ModelPins":
        """`every` has all models of the run as they were given, and `name` is what the results call this one."""
        baseline = baseline or Record(Run(), ())
        return cls(baseline, given, counterparts(baseline, name or given, every))

    @property
    def _models(self) -> list[ModelInfo]:
        return [self.baseline.run.model(name) for name in self.names]

    def layers(self, spec: Spec) -> list[int]:
        by_model = profiles.layers_by_model(spec, self.baseline)
        return sorted({layer for name in self.names for layer in by_model.get(name, ())})

    def source(self, found: Source, stated: Mapping[str, Any]) -> Source:
        """Lay over the facts that were found what the user stated: for the baseline, and above that for this run."""
        stated = {name: value for name, value in (self._stated_before(found) | dict(stated)).items() if name in _FACTS}
        source = replace(found, **stated, stated=stated)
        if "language" in stated and "language_from" not in stated:
            return replace(source, language_from="listed")
        # A baseline's model of unknown language ran every study, and all of those cases must go on being compared.
        ran_all = any(model.weights and not model.language for model in self.baseline.run.models.values())
        return (
            replace(source, language=None, language_from=None)
            if ran_all and source.language_from == "tokenizer"
            else source
        )

    def _stated_before(self, found: Source) -> dict[str, Any]:
        presumed = self._models[0].presumed if self.names == [found.name] else {}
        differing = {name: value for name, value in presumed.items() if value != getattr(found, name)}
        return differing | (agreed(self._models, "stated") or {})

    def runtime(self, shared: Runtime, dtype_is_stated: bool) -> Runtime:
        stored = agreed(self._models, "arguments")
        if stored is None and self.names and not shared.arguments:
            raise InputError(
                f"the baseline's models ({', '.join(self.names)}) were loaded with different --model-arg, and it is "
                f"unclear which of them {self.given} stands for. Keep the baseline's name with --name"
            )
        dtype = agreed(self._models, "dtype") if shared.dtype == AUTO and not dtype_is_stated else None
        arguments = model_args.inherited(stored or {}, shared.arguments)
        return replace(shared, arguments=arguments, dtype=dtype if dtype in DTYPES else shared.dtype)


def counterparts(baseline: Record, name: str, others: Collection[str]) -> list[str]:
    """Name the baseline's models that this one may stand for: itself, or else those that `others` do not."""

    def same(was: str, now: str) -> bool:
        return was == now or same_folder(was, now) or (was, baseline.run.model(was).revision) == tuple(now.split("@"))

    loaded = [was for was, model in baseline.run.models.items() if model.weights]
    itself = [was for was in loaded if same(was, name)]
    return itself or [was for was in loaded if not any(same(was, other) for other in others)]


def agreed(models: Sequence[ModelInfo], field: str) -> Any:
    """Give the value that all of these models have in a field, or None."""
    values = [getattr(model, field) for model in models]
    return values[0] if values and all(value == values[0] for value in values) else None


class Roster:
    """The models of a run. Each is looked up when a study first asks for it. The arguments are as in `Plan`."""

    def __init__(
        self,
        settings: RunSettings,
        choices: Choices,
        device: str | None,
        sources: Mapping[str, Source],
        in_place: Model | None,
    ) -> None:
        self.settings, self.profile, self._baseline, self._in_place = (
            settings,
            choices.profile,
            choices.baseline,
            in_place,
        )
        self.sources, self.by_name = dict(sources), dict[str, Model]()
        dtype = settings.dtype or (self._baseline and self._baseline.run.dtype) or AUTO
        arguments = model_args.parse(settings.model_arg)
        probes_on = devices(settings.probe_device)[0] if settings.probe_device else None
        if in_place:
            self.runtime = replace(in_place.runtime, cache=MemoryCache(), probes_on=probes_on)
        else:
            cache, device = Cache(suite.cache_folder()), device or devices(settings.device)[0]
            self.runtime = Runtime(cache, device, dtype, settings.trust_remote_code, arguments, probes_on)

    def of_study(self, spec: Spec) -> tuple[dict[str, Model], dict[str, list[int]]]:
        """Give the study's models by name, and for each the layers that a baseline adds."""
        given = distinct(self.settings.model or self.profile.studies[spec.name].models)
        repeats = Counter(split_revision(each)[0] for each in given)
        pins = {each: ModelPins.of(self._baseline, each, self._every_model(), self.settings.name) for each in given}
        models = {each: self._model(each, repeats[split_revision(each)[0]] > 1, pins[each]) for each in given}
        layers = {models[each].name: pins[each].layers(spec) for each in given if self.pins_layers(spec)}
        return {model.name: model for model in models.values()}, layers

    def pins_layers(self, spec: Spec) -> bool:
        """Whether the baseline decides the study's layers."""
        return bool(self._baseline) and self.settings.layers is None and spec.name not in self.profile.own_layers

    @property
    def dtype(self) -> str:
        """What the models compute in, or "auto" if that is not one precision."""
        used = {model.dtype for model in self.by_name.values()}
        return used.pop() if len(used) == 1 else AUTO

    def taken_from_baseline(self) -> list[str]:
        """Name the precision and the arguments that the models have only because the baseline had them."""
        device, models = self.runtime.device, self.by_name.values()
        is_unlike_auto = any(model.dtype != precision(AUTO, model.source.stored, device) for model in models)
        is_taken = is_unlike_auto and self.settings.dtype is None and not self._in_place
        arguments = {key for model in models for key in model.runtime.arguments} - {*self.runtime.arguments}
        return [*([f"dtype = {self.runtime.dtype}"] if is_taken else []), *sorted(arguments)]

    def _every_model(self) -> Sequence[str]:
        return self.settings.model or [name for each in self.profile.studies.values() for name in each.models]

    def _model(self, given: str, with_revision: bool, pins: ModelPins) -> Model:
        given = next((spelling for spelling in self.sources if same_folder(spelling, given)), given)
        if given not in self.sources:
            source = self._describe(given)
            source = pins.source(source, self._stated(source))
            self.sources[given] = replace(source, name=self.settings.name or (given if with_revision else source.name))
        source = self.sources[given]
        if source.name in self.by_name:
            return self.by_name[source.name]
        if held := self._in_place:
            from claimbench.models.in_memory import InMemory

            source = source if held.prefix is None else replace(source, prefix=held.prefix)
            origin = InMemory(source.name, held.origin.network, held.origin.tokenizer, source, self.runtime)
            return self.by_name.setdefault(source.name, Model(origin, **held.settings))
        runtime = pins.runtime(self.runtime, dtype_is_stated=self.settings.dtype is not None)
        return self.by_name.setdefault(source.name, Model(OnDisk(source, runtime)))

    def _describe(self, given: str) -> Source:
        if self._in_place:
            from claimbench.models.in_memory import InMemory

            return InMemory.of(self._in_place.origin.network()).describe(self.profile.models, given)
        try:
            source = describe(given, self.profile.models, tokenizer=self.settings.tokenizer)
            if self.settings.baseline and source.commit:
                require_latest(given, source.commit)
            return source
        except Unavailable as error:
            if self.settings.model:
                raise
            name, revision = split_revision(given)
            return Source(name, name, revision, unavailable=str(error), **self.profile.models.get(name, {}))

    def _stated(self, source: Source) -> dict[str, Any]:
        """Give the facts about the model that the user's profile and options state."""
        names, settings = (source.name, source.location), self.settings
        own = [
            facts
            for each, facts in self.profile.own_models.items()
            if any(each == name or same_folder(each, name) for name in names)
        ]
        stated = {name: value for facts in own for name, value in facts.items()}
        stated |= {"language": [settings.language], "language_from": "option"} if settings.language else {}
        return stated | ({"objective": settings.objective} if settings.objective else {})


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
    if needed <= (room := sum(map(device_memory, holders))):
        return
    remedies = {
        "--dtype=bfloat16": bytes_per_weight(model) == 4 and needed / 2 <= room,
        "--model-arg=device_map=auto": not runtime.has_device_map and runtime.device != "cpu",
        "a quantized checkpoint": not _quantized_bits(model),
        "--model-arg=device_map=auto with --model-arg=offload_folder=DIR, which is slow": True,
    }
    raise InputError(
        f"model {model.name} needs {size_in_words(needed)} for its weights, and there is "
        f"{size_in_words(room)} on {' and '.join(holders)}. "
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
        if revision == commit or location.latest_commit(name, revision) in (None, commit):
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
    return round(1.5e9 + (TRAINING_BYTES if trains else bytes_each) * parameters)
