def test_nearest_is_itself(identity, cell, claim):
    """A noun's nearest neighbour in another sentence is the same noun."""
    claim.judge(identity.nearest_is_itself(cell))
