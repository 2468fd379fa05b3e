"""Measure the `luck` of cases/tags.toml, and how often the intervals of one training cover the mean over seeds."""

import argparse
import math
from collections import defaultdict
from statistics import fmean, stdev

import claimbench
from claimbench.core import profiles, registry
from claimbench.measures import Value


def measure(seeds: int, skipped: list[str]) -> dict[tuple[str, str, str | None], list[Value]]:
    """Run the smoke profile's claims that train, and give each value under every seed, by claim, name and variant."""
    catalog, found = registry.load(), defaultdict(list)
    skipped = [*skipped, *profiles.load("smoke", catalog, {}).studies["tags"].skip]
    claims = [id_ for id_, claim in catalog.studies["tags"].claims.items() if claim.trained and id_ not in skipped]
    [model] = catalog.studies["tags"].profiles["smoke"]["models"]
    for seed in range(seeds):
        for case in claimbench.evaluate(model, profile="smoke", claims=claims, seed=seed).cases:
            for name, value in case.values.items():
                found[case.key.claim, name, case.key.variant].append(value)
    return {place: values for place, values in found.items() if len(values) > 2}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=11)
    parser.add_argument(
        "--skip", action="append", default=[], metavar="CLAIM", help="beyond-punctuation doubles the time"
    )
    args = parser.parse_args()
    luck, covers = defaultdict[tuple[str, str], float](float), defaultdict[tuple[str, str], list[bool]](list)
    for (claim, name, _), values in measure(args.seeds, args.skip).items():
        centres = [value.value for value in values]
        luck[claim, name] = max(luck[claim, name], 3 * math.sqrt(2) * stdev(centres))
        covers[claim, name] += [value.low <= fmean(centres) <= value.high for value in values]
    for (claim, name), own in covers.items():
        print(f"{claim:28}{name:28}luck {luck[claim, name]:.2f}, covered in {sum(own)} of {len(own)}")
    print(f"In all: {sum(map(sum, covers.values()))} of {sum(map(len, covers.values()))}")
