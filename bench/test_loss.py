"""The loss on plain text, built in or the user's. It has no threshold, and the gate follows it."""


def test_text_loss(loss, cell, claim):
    """The bits that the model needs for each byte of the text."""
    claim.judge(loss.text_loss(cell))
