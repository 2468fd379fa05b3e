def test_nearest_is_itself(identity, cell, claim):
    """An active verb's nearest passive neighbour is the same verb."""
    claim.judge(identity.nearest_is_itself(cell))
