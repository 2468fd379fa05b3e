"""Clausen (2023), section 7."""


def test_fine_tuned(tags, cell, claim):
    """The fine-tuned model predicts the final word better than the untouched one."""
    found = tags.fine_tuned(cell)
    tags.save_tuned(cell)
    claim.judge(found)


def test_tag_class_certain(tags, cell, claim):
    """After fine-tuning, tag or no-tag is predicted almost with certainty."""
    claim.judge(tags.class_certain(cell))


def test_data_size(tags, cell, claim):
    """Training on fewer corpora predicts the word worse."""
    claim.judge(tags.data_size(cell))


def test_substitutes(tags, cell, claim):
    """oder and ne are each other's rarest substitute."""
    claim.judge(tags.substitutes(cell))


def test_follows_frequency(tags, cell, claim):
    """A tag that is more frequent in training is predicted better."""
    claim.judge(tags.follows_frequency(cell))


def test_misses_imperatives(tags, cell, claim):
    """The fine-tuned model misses that an imperative takes ja."""
    claim.judge(tags.misses_imperatives(cell))
