"""No check that cannot fail, and none that cannot hold."""

import pytest
from planted_claims import CATALOG, HOLDS, MUST_NOT_HOLD, verdict


# A claim without a threshold has no verdict. test_loss.py plants its effect.
@pytest.mark.parametrize("claim", [name for name, claim in CATALOG.claims.items() if claim.checks])
def test_a_claim_holds_where_it_is_planted_and_nowhere_else(claim):
    assert HOLDS.get(claim) and MUST_NOT_HOLD.get(claim), "give it inputs of both kinds in planted_claims.py"
    assert {verdict(claim, measure()) for measure in HOLDS[claim]} == {"holds"}
    others = [verdict(claim, measure()) for measure in MUST_NOT_HOLD[claim]]
    assert "holds" not in others
    assert "fails" in others, "it can only ever be inconclusive"
