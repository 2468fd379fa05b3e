"""Celikkanat et al. (2020). The thresholds are in cases/traces.toml."""


def test_separable(traces, cell, claim):
    """A probe tells which variant of the sentence a word came from (section 4.2, It-0)."""
    case = claim.judge(traces.separable(cell))
    assert case.holds, case.reason


def test_erased(traces, cell, claim):
    """After two INLP steps a probe is at chance (section 4.2, It-2)."""
    found = traces.erased(cell)
    traces.save_eraser(cell)
    case = claim.judge(found)
    assert case.holds, case.reason


def test_closer(traces, cell, claim):
    """Erasure brings a word's two vectors closer, more than it does the two classes (section 4.3)."""
    case = claim.judge(traces.closer(cell))
    assert case.holds, case.reason


def test_preserved(traces, cell, claim):
    """Erasure leaves the distances within a class alone (section 4.3)."""
    case = claim.judge(traces.preserved(cell))
    assert case.holds, case.reason


def test_apart_in_map(traces, cell, claim):
    """In a two-dimensional map of the last layer, the variants lie apart (section 4.1)."""
    case = claim.judge(traces.apart_in_map(cell))
    assert case.holds, case.reason


def test_passive_nouns_blur(traces, cell, claim):
    """In a language model's map, active and passive nouns lie less apart than the verbs (section 4.1)."""
    case = claim.judge(traces.nouns_blur(cell))
    assert case.holds, case.reason


def test_negated_nouns_blur(traces, cell, claim):
    """Under negation, that is so in any model's map (appendix A.1)."""
    case = claim.judge(traces.nouns_blur(cell))
    assert case.holds, case.reason
