"""How the baseline ran a model, so that the model that takes its place is run the same way."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from claimbench.core import pinning
from claimbench.core.spec import Spec
from claimbench.errors import InputError
from claimbench.models.devices import AUTO, DTYPES, Runtime
from claimbench.models.finding.source import Source
from claimbench.results.record import Record
from claimbench.results.run import ModelInfo, Run
from claimbench.runner import model_args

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
        return cls(baseline, given, pinning.counterparts(baseline, name or given, every))

    @property
    def _models(self) -> list[ModelInfo]:
        return [self.baseline.run.model(name) for name in self.names]

    def layers(self, spec: Spec) -> list[int]:
        by_model = pinning.layers_by_model(spec, self.baseline)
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
        if (stated := pinning.agreed(self._models, "stated")) is not None or len(self.names) != 1:
            return dict(stated or {})
        # An earlier release did not tell the user's facts from ours. Under the same name they hold either way.
        [was] = self._models
        names = ["language", "language_from"] if was.language_from == "option" else []
        names += ["objective", "targets", "prefix"] if self.names == [found.name] else []
        return {name: value for name in names if (value := getattr(was, name)) not in (None, getattr(found, name))}

    def runtime(self, shared: Runtime, dtype_is_stated: bool) -> Runtime:
        stored = pinning.agreed(self._models, "arguments")
        if stored is None and self.names and not shared.arguments:
            raise InputError(
                f"the baseline's models ({', '.join(self.names)}) were loaded with different --model-arg, and it is "
                f"unclear which of them {self.given} stands for. Keep the baseline's name with --name"
            )
        dtype = pinning.agreed(self._models, "dtype") if shared.dtype == AUTO and not dtype_is_stated else None
        arguments = model_args.inherited(stored or {}, shared.arguments)
        return replace(shared, arguments=arguments, dtype=dtype if dtype in DTYPES else shared.dtype)
