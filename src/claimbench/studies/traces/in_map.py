"""The paper's section 4.1: which words' variants lie apart in a two-dimensional map."""

from typing import TYPE_CHECKING, Any

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.errors import NotApplicable
from claimbench.measures import Key

if TYPE_CHECKING:
    from claimbench.studies.traces.probing import Probing

MAPS = 5
MAPPED_PAIRS = 200  # in one map, whose time grows with their square
APART, PASSIVE_NOUNS, NEGATED_NOUNS = CLAIMS = "apart-in-map", "passive-nouns-blur", "negated-nouns-blur"


def claim_for(objective: str, alternation: str | None, role: str | None) -> str:
    """Name what the paper says of this word's map. Nouns lie apart only in a translation encoder's passives."""
    if role == "verb" or (objective, alternation) == ("translation", "passive"):
        return APART
    return PASSIVE_NOUNS if alternation == "passive" else NEGATED_NOUNS


def apart(probing: "Probing") -> Measurement:
    """Probe the points of maps that were made without the labels.

    What a map shows depends much on its pairs. So each has others, and the spread between maps is in the interval.
    """
    from claimbench.analysis import estimate, maps, splits
    from claimbench.analysis.paired import PairedVectors
    from claimbench.studies.traces.probing import FEWEST_LEMMAS

    protocol, size, found = probing.protocol, min(MAPPED_PAIRS, len(probing.words) // MAPS), []
    for rows in (slice(at * size, (at + 1) * size) for at in range(MAPS)):
        if len(set(words := probing.words[rows])) < FEWEST_LEMMAS:
            raise NotApplicable(f"{len(probing.words)} pairs are too few for {MAPS} maps of {FEWEST_LEMMAS} lemmas")
        points = maps.metric_mds(probing.data.pairs[rows].flatten(0, 1).cpu().numpy())
        train = splits.by_group(words, protocol.splits, probing.seed)
        # Two dimensions need no strong penalty.
        mapped = PairedVectors(points.reshape(-1, 2, 2).astype(np.float32), words, protocol.code_c, protocol.scale)
        found.append(estimate.proportion(mapped.probe(train), ~train, words, probing.seed))
    by_map = ", ".join(f"{each.value:.2f}" for each in found)
    return Measurement({"accuracy": estimate.over_trainings(found).interval()}, {"note": f"The maps give {by_map}."})


def less_apart(nouns: Measurement, verbs: Measurement) -> Measurement:
    own, other = nouns.values["accuracy"], verbs.values["accuracy"]
    return Measurement({"difference": other.minus(own), "accuracy": own, "verb_accuracy": other})


def measured(study: Any, cell: Key) -> Measurement:
    """Measure one of the three claims, which share their maps."""

    def of_role(role: str | None) -> Measurement:
        own = cell._replace(claim=APART, role=role)
        return study.cached(own, lambda: apart(study.pair_vectors(own)))

    return of_role(cell.role) if cell.claim == APART else less_apart(of_role(cell.role), of_role("verb"))
