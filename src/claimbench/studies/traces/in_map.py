"""The paper's section 4.1: which words' variants lie apart in a two-dimensional map."""

APART, PASSIVE_NOUNS, NEGATED_NOUNS = CLAIMS = "apart-in-map", "passive-nouns-blur", "negated-nouns-blur"


def claim_for(objective: str, alternation: str | None, role: str | None) -> str:
    """Name what the paper says of this word's map. Nouns lie apart only in a translation encoder's passives."""
    if role == "verb" or (objective, alternation) == ("translation", "passive"):
        return APART
    return PASSIVE_NOUNS if alternation == "passive" else NEGATED_NOUNS
