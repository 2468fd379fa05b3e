"""The paper's section 4.1: whether the variants lie apart in a two-dimensional map."""

from typing import TYPE_CHECKING

import numpy as np

from claimbench.core.claim import Measurement

if TYPE_CHECKING:
    from claimbench.studies.traces.probing import Probing

APART, PASSIVE_NOUNS, NEGATED_NOUNS = CLAIMS = "apart-in-map", "passive-nouns-blur", "negated-nouns-blur"
_MAPPED_PAIRS = 200  # the time of metric scaling grows with their square


def claim_for(objective: str, alternation: str | None, role: str | None) -> str:
    """Name what the paper says of this word's map. Nouns lie apart only in a translation encoder's passives."""
    if role == "verb" or (objective, alternation) == ("translation", "passive"):
        return APART
    return PASSIVE_NOUNS if alternation == "passive" else NEGATED_NOUNS


def apart(probing: "Probing") -> Measurement:
    """Probe the points of a map that was made without the labels."""
    from claimbench.analysis import estimate, maps, splits
    from claimbench.analysis.paired import PairedVectors

    protocol, words = probing.protocol, probing.words[:_MAPPED_PAIRS]
    points = maps.metric_mds(probing.data.pairs[:_MAPPED_PAIRS].flatten(0, 1).cpu().numpy())
    train = splits.by_group(words, protocol.splits, probing.seed)
    # Two dimensions need no strong penalty.
    mapped = PairedVectors(points.reshape(-1, 2, 2).astype(np.float32), words, protocol.code_c, protocol.scale)
    return Measurement({"accuracy": estimate.proportion(mapped.probe(train), ~train, words, probing.seed).interval()})


def less_apart(nouns: Measurement, verbs: Measurement) -> Measurement:
    own, other = nouns.values["accuracy"], verbs.values["accuracy"]
    return Measurement({"difference": other.minus(own), "accuracy": own, "verb_accuracy": other})
