"""Choose heads, and measure what they do on prompts that had no part in the choice."""

from collections.abc import Sequence

import numpy as np

from claimbench import Model, Scores, Site

_RANDOM_SETS = 9


def every_head(model: Model) -> list[Site]:
    return [Site(layer, "head", head) for layer in range(1, model.depth + 1) for head in range(model.heads)]


def best_and_random(scores: np.ndarray, count: int, seed: int) -> list[list[int]]:
    """Give the indexes of the best heads, and then of random sets of as many others. A few is at most a quarter."""
    ranked, count = np.argsort(-scores.ravel(), kind="stable"), max(1, min(count, scores.size // 4))
    draw = np.random.default_rng(seed)
    return [ranked[:count].tolist(), *(draw.choice(ranked[count:], count, False).tolist() for _ in range(_RANDOM_SETS))]


def shares(parts: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Give scores (prompts, sets) with the mean and the sampling error of each set's share of the whole.

    One prompt's own whole may be near 0, so these are the terms of the ratio's linear approximation.
    """
    ratios = parts.mean(0) / whole.mean()
    return ratios + (parts - ratios * whole[:, None]) / whole.mean()


def over_random(by_set: Sequence[Sequence[float]], texts: Sequence[str], rival: str) -> dict[str, Scores]:
    """Give the lead of the chosen heads, which are the first column, over "best_random" or "mean_random"."""
    chosen, *others = np.transpose(by_set)
    rivals = {"best_random": max(others, key=np.mean), "mean_random": np.mean(others, 0)}
    beside = {name: Scores(scores, is_share=False) for name, scores in rivals.items()}
    return {"lead": Scores(chosen - rivals[rival], texts, is_share=False), **beside}


def of_chosen(by_set: Sequence[Sequence[float]], texts: Sequence[str]) -> Scores:
    return Scores(np.transpose(by_set)[0], texts, is_share=False)
