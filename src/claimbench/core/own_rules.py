"""The user's own thresholds, tolerances and expected failures, laid over the catalog's."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pydantic import Field, NonNegativeFloat

from claimbench.core.claim import Claim, Known, Threshold
from claimbench.core.registry import Catalog
from claimbench.errors import InputError
from claimbench.results.run import OWN_EXPECTATION
from claimbench.schema import Typed, refuse_unknown

_BOUNDS = ("at_least", "at_most")


class OwnClaim(Typed):
    checks: list[Threshold] = Field(default_factory=list)
    tolerance: NonNegativeFloat | None = None


class OwnRules(Typed):
    claims: dict[str, OwnClaim] = Field(default_factory=dict)
    known: list[Known] = Field(default_factory=list)

    def over(self, earlier: "OwnRules", known_claims: Collection[str]) -> "OwnRules":
        """Give these rules, with the earlier ones wherever these say nothing."""
        claims = {id_: own.plain() for id_, own in earlier.claims.items() if id_ in known_claims}
        claims |= {id_: claims.get(id_, {}) | own.plain() for id_, own in self.claims.items()}
        known = [entry.plain() for entry in (*self.known, *(each for each in earlier.known if each not in self.known))]
        return self.but(**{name: part for name, part in {"claims": claims, "known": known}.items() if part})

    @property
    def _expected(self) -> list[Known]:
        return [entry.but(reason=OWN_EXPECTATION + entry.reason) for entry in self.known]

    def apply(self, catalog: Catalog) -> Catalog:
        studies = {
            name: replace(spec, claims={id_: self.changed(claim) for id_, claim in spec.claims.items()})
            for name, spec in catalog.studies.items()
        }
        return replace(catalog, studies=studies, known=[*self._expected, *catalog.known])

    def changed(self, claim: Claim) -> Claim:
        claim, own = replace(claim, known=[*self._expected, *claim.known]), self.claims.get(claim.id, OwnClaim())
        if own.tolerance is not None:
            claim = replace(claim, tolerance=own.tolerance, own=[*claim.own, "tolerance"])
        if not own.checks:
            return claim
        _check_bounds_exist(claim, own.checks)
        wanted = " and ".join(f"{threshold.name} {threshold.check}" for threshold in own.checks)
        return replace(
            claim,
            checks=_moved(claim.checks, own.checks),
            rules=[rule.but(checks=_moved(rule.checks, own.checks)) if rule.checks else rule for rule in claim.rules],
            criterion=f"{wanted}, by the user's profile. claimbench's own criterion is: {claim.criterion}",
            own=[*claim.own, "threshold"],
        )


def _check_bounds_exist(claim: Claim, own: Sequence[Threshold]) -> None:
    stated = [*claim.checks, *(threshold for rule in claim.rules for threshold in rule.checks or ())]
    refuse_unknown(f"[claims.{claim.id}]", [each.name for each in own], dict.fromkeys(each.name for each in stated))
    for threshold in own:
        for bound in _bounds(threshold):
            if not any(each.name == threshold.name and bound in _bounds(each) for each in stated):
                raise InputError(f"[claims.{claim.id}]: the claim has no {bound} for {threshold.name} to move")


def _bounds(threshold: Threshold) -> dict[str, float]:
    return {bound: limit for bound in _BOUNDS if (limit := getattr(threshold, bound)) is not None}


def _moved(stated: Sequence[Threshold], own: Sequence[Threshold]) -> list[Threshold]:
    """Move each bound that the claim has to the user's limit. A rule may point the same value the other way."""
    limits = {(each.name, bound): limit for each in own for bound, limit in _bounds(each).items()}
    return [
        each.but(**{bound: limits.get((each.name, bound), limit) for bound, limit in _bounds(each).items()})
        for each in stated
    ]
