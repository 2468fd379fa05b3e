"""Whether a run repeats one that was finished, so that the cache answers all of it and workers would only cost time.

This decides how a run is spread over processes, and never a value. If it is wrong, the run is merely slower.
"""

from importlib.metadata import version
from pathlib import Path

from claimbench.models.finding.checkpoint import stamp
from claimbench.results.run import OWN_STUDY
from claimbench.runner.plan import Plan
from claimbench.support.cache import Cache, is_sound
from claimbench.support.fingerprint import measuring_code, model_code

_KIND = "measurements"  # so that it is pruned, and kept between CI jobs, together with them


def _key(plan: Plan) -> list[object]:
    runtime, studies = plan.runtime, plan.studies.values()
    return [
        "finished run",
        [[repr(each), each.commit or stamp(Path(each.location))] for each in plan.sources.values()],
        [runtime.device.partition(":")[0], runtime.dtype, repr(runtime.arguments), plan.context.seed],
        [[each.settings.plain_protocol, repr(each.context.options)] for each in studies],
        [measuring_code(each.code_module, each.spec.package and each.spec.package.views) for each in studies],
        [model_code(), version("torch"), version("transformers")],
        {name: [data.digest for data in read.values()] for name, read in plan.files.by_name.items()},
        plan.every_cell,
    ]


def _cache(plan: Plan) -> Cache | None:
    """Give the disk cache, if it can answer all of this run. A function of the user's is never cached."""
    is_whole = (
        not plan.is_open
        and OWN_STUDY not in plan.studies
        and not any(each.unavailable for each in plan.sources.values())
    )
    return plan.runtime.cache if is_whole and isinstance(plan.runtime.cache, Cache) else None


def remember(plan: Plan) -> None:
    if cache := _cache(plan):
        cache.json(_KIND, _key(plan), lambda: True)


def is_repeat(plan: Plan) -> bool:
    cache = _cache(plan)
    return cache is not None and is_sound(cache.entry(_KIND, _key(plan)), "value.json")
