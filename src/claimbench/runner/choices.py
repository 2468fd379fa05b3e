"""All that follows from a run's settings without a model. Whatever is wrong with them is refused here."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from claimbench.core import functions, profiles
from claimbench.core.grid import Context
from claimbench.core.registry import Catalog
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.models.model import Model
from claimbench.packages import own_data_kinds
from claimbench.results.record import Record, load
from claimbench.results.run import OWN_STUDY, Run
from claimbench.runner import own_data
from claimbench.runner.claim_files import checked
from claimbench.runner.settings import RunSettings
from claimbench.schema import refuse_unknown, validating
from claimbench.support.layers import layer_numbers


@dataclass(frozen=True)
class Choices:
    baseline: Record | None  # whose settings are taken, whether or not it gates the run
    profile: profiles.Profile
    catalog: Catalog  # under the user's own rules
    context: Context
    files: own_data.OwnFiles

    @classmethod
    def of(
        cls, settings: RunSettings, catalog: Catalog, held: Model | None = None, marked: Collection[str] = ()
    ) -> "Choices":
        """A `held` model's settings count as options. `marked` are the studies that -m names."""
        if OWN_STUDY in catalog.studies:
            raise InputError(f"an installed study is called {OWN_STUDY}, which is the name for your functions")
        catalog = replace(catalog, studies={OWN_STUDY: functions.spec(), **catalog.studies})
        pins = settings.baseline or settings.settings_from
        baseline = load(user_path(pins)) if pins else None
        was = baseline.run if baseline else Run()
        files = {kind.option.name for kind in own_data_kinds()}  # --pairs names files, and sets no protocol's `pairs`
        overrides = {name: value for name, value in settings.of_studies.items() if name not in files}
        name = settings.profile or (was.profile if was.profile in profiles.NAMES else None) or "standard"
        overrides |= {name: held.settings.get(name) for name in ("pooling", "start_token", "echo") if held} | (
            {"pooling": settings.pooling} if settings.pooling else {}
        )
        profile = profiles.load(name, catalog, overrides, baseline, [*marked, *settings.claim])
        with validating(name):
            catalog = profile.rules.apply(catalog)
        data_dir = settings.data_dir or os.environ.get("CLAIMBENCH_DATA")
        built_in = list(dict.fromkeys(name for spec in catalog.studies.values() for name in spec.datasets))
        own, seed = own_data.read(settings, catalog.studies), was.seed if settings.seed is None else settings.seed
        _check(settings, [*built_in, *own.by_name])
        return cls(baseline, profile, catalog, Context(seed or 0, user_path(data_dir) if data_dir else None), own)

    def check_claims(self, settings: RunSettings, claims: Collection[str]) -> None:
        """Refuse the name of a claim that is not among these, once the user's own are known too."""
        refuse_unknown("--claim", settings.claim, claims)
        refuse_unknown(f"{settings.profile} [claims]", self.profile.own_claims, claims)


def _check(settings: RunSettings, datasets: Collection[str]) -> None:
    for file in settings.claims_file:
        checked(file)
    refuse_unknown("--dataset", settings.dataset, datasets)
    if settings.layers is not None:
        layer_numbers(settings.layers.split(","), 1)
    if settings.name and len(settings.model) > 1:
        raise InputError("--name is for one model, which --model names")
    if (settings.language or settings.objective or settings.tokenizer) and not settings.model:
        raise InputError("--language, --objective and --tokenizer describe the models that --model names")
