"""Clausen (2023), section 7."""


def test_fine_tuned(tags, cell, claim):
    """The fine-tuned model predicts the final word better than the untouched one."""
    found = tags.fine_tuned(cell)
    tags.save_tuned(cell)
    case = claim.judge(found)
    assert case.holds, case.reason


def test_tag_class_certain(tags, cell, claim):
    """After fine-tuning, tag or no-tag is predicted almost with certainty."""
    case = claim.judge(tags.class_certain(cell))
    assert case.holds, case.reason


def test_data_size(tags, cell, claim):
    """Training on fewer corpora predicts the word worse."""
    case = claim.judge(tags.data_size(cell))
    assert case.holds, case.reason


def test_substitutes(tags, cell, claim):
    """oder and ne are each other's rarest substitute."""
    case = claim.judge(tags.substitutes(cell))
    assert case.holds, case.reason


def test_follows_frequency(tags, cell, claim):
    """A tag is predicted better when it is more frequent in training."""
    case = claim.judge(tags.follows_frequency(cell))
    assert case.holds, case.reason


def test_misses_imperatives(tags, cell, claim):
    """The fine-tuned model misses that an imperative takes ja."""
    case = claim.judge(tags.misses_imperatives(cell))
    assert case.holds, case.reason


def test_baseline_order(tags, cell, claim):
    """The untouched model predicts ja and oder better than ne and nicht, and the tags poorly."""
    case = claim.judge(tags.baseline_order(cell))
    assert case.holds, case.reason


def test_oder_recall(tags, cell, claim):
    """Fine-tuning lowers the recall of oder."""
    case = claim.judge(tags.oder_recall(cell))
    assert case.holds, case.reason


def test_next_best(tags, cell, claim):
    """For ja and nicht, the top three hold the tag itself most often, and then the other of the two."""
    case = claim.judge(tags.next_best(cell))
    assert case.holds, case.reason
