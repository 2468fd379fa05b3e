"""Choose heads on every other prompt, and test them on the rest."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

import claimbench
from claimbench import Model, NotApplicable, Scores, Site
from claimbench.core.dataset import Dataset
from claimbench.studies.circuits.data import Prompt, few, load  # noqa: F401 - the study's data

_RANDOM_SETS = 9
Shared = Callable[..., Any]
Values = dict[str, Any]
_FEWEST_PROMPTS, _WORDS = 32, 16
_LEAST_ACCURACY, _LEAST_GAIN = 0.7, 1.0  # for there to be a behaviour to explain; the gain is in nats for each word


def every_head(model: Model) -> list[Site]:
    return [Site(layer, "head", head) for layer in range(1, model.depth + 1) for head in range(model.heads)]


def best_and_random(scores: np.ndarray, count: int, seed: int) -> list[list[int]]:
    """Give the indexes of the best heads, and then of random sets of as many others."""
    ranked, count = np.argsort(-scores.ravel(), kind="stable"), few(count, scores.size)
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


def _readable(model: Model, prompts: Sequence[Prompt]) -> list[Prompt]:
    names = sorted({name for each in prompts for name in each[2:]})
    single = {name for name, ids in zip(names, model.word_ids(names), strict=True) if ids and len(ids) == 1}
    if len(kept := [each for each in prompts if single.issuperset(each[2:])]) < _FEWEST_PROMPTS:
        raise NotApplicable(f"only {len(kept)} prompts have names of one token, and {_FEWEST_PROMPTS} are needed")
    return kept


def _log_odds(model: Model, prompts: Sequence[Prompt]) -> np.ndarray:
    """Give the log-odds of the recipient against the giver, (2, prompts): after each text and its counterfactual."""
    texts = [f"{text} {name}" for each in prompts for text in each[:2] for name in each[2:]]
    return np.subtract(*model.loglikelihood(texts).reshape(-1, 2, 2).T)


def _patched(model: Model, data: Dataset, heads: int, seed: int) -> Values:
    sites, prompts = every_head(model), _readable(model, data.items)
    own, other = _log_odds(model, prompts)
    if (accuracy := (own > 0).mean()) < _LEAST_ACCURACY or (own - other).mean() <= 0:
        raise NotApplicable(
            f"the model does not do the task: it prefers the indirect object in {accuracy:.2f} of the prompts"
        )

    def effects(half: slice, patched: Sequence[Any]) -> np.ndarray:
        texts, counterfactuals, *names = zip(*prompts[half], strict=True)
        moved = claimbench.activation_patching(model, texts, counterfactuals, list(zip(*names, strict=True)), patched)
        return shares(-moved, (own - other)[half])

    by_head = effects(slice(0, None, 2), sites).mean(0).reshape(model.depth, -1)
    sets = [[sites[at] for at in each] for each in best_and_random(by_head, heads, seed)]
    texts = [each.text for each in prompts[1::2]]
    return {"by_head": by_head.tolist(), "by_set": effects(slice(1, None, 2), sets).tolist(), "texts": texts}


@claimbench.claim(at_least=_LEAST_ACCURACY, value="accuracy")
def indirect_object(model: Model, data: Dataset) -> Values:
    """The model prefers the indirect object to the subject that was just named."""
    odds, _ = _log_odds(model, prompts := _readable(model, data.items))
    dropped = {"a name is not one token": len(data.items) - len(prompts)}
    right = Scores(odds > 0, [each.text for each in prompts])
    return {"accuracy": right, "logit_difference": Scores(odds), "dropped": dropped}


@claimbench.claim(at_least=0.5, value="share")
def few_heads(model: Model, data: Dataset, heads: int, seed: int, shared: Shared) -> Values:
    """A few heads carry most of the preference for the indirect object."""
    found = shared("patched", lambda: _patched(model, data, heads, seed))
    return {"share": of_chosen(found["by_set"], found["texts"]), "effect": np.array(found["by_head"])}


@claimbench.claim(at_least=0.1, value="lead", qualifies=few_heads)
def few_beyond_random(model: Model, data: Dataset, heads: int, seed: int, shared: Shared) -> Values:
    """The chosen heads carry more of the preference than as many random heads do."""
    found = shared("patched", lambda: _patched(model, data, heads, seed))
    return over_random(found["by_set"], found["texts"], "best_random")


def _repeats(model: Model, data: Dataset) -> Values:
    """Say each list twice. Give each head's attention from the second copy to the word after the first one's."""
    every_head(model)
    lists = [
        [word for word, ids in zip(own, model.word_ids(own), strict=True) if ids and len(ids) == 1]
        for own in data.items
    ]
    if min(map(len, lists)) < _WORDS:
        raise NotApplicable(f"a list needs {_WORDS} words of one token")
    texts, second = [f"Words: {' '.join(own[:_WORDS] * 2)}" for own in lists], np.arange(-_WORDS, 0)
    by_layer = [
        [weights[:, second, second - _WORDS + 1].mean(1) for weights in model.attention(texts, layer)]
        for layer in range(1, model.depth + 1)
    ]
    return {"texts": texts, "attention": np.swapaxes(by_layer, 0, 1).tolist()}


def _attending(model: Model, data: Dataset, seed: int, shared: Shared) -> tuple[np.ndarray, np.ndarray, list[str]]:
    found = shared("repeats", lambda: _repeats(model, data))
    by_head, tested = np.mean(found["attention"][::2], 0), np.array(found["attention"][1::2])
    return (
        by_head,
        tested.reshape(len(tested), -1)[:, np.ravel(best_and_random(by_head, 1, seed))],
        found["texts"][1::2],
    )


@claimbench.claim(at_least=0.5, value="attention")
def induction_head(model: Model, data: Dataset, seed: int, shared: Shared) -> Values:
    """Some head attends to the token after an earlier copy of the current one."""
    by_head, by_set, texts = _attending(model, data, seed, shared)
    return {"attention": of_chosen(by_set.tolist(), texts), "attention to that token": by_head}


@claimbench.claim(at_least=0.1, value="lead", qualifies=induction_head)
def head_beyond_random(model: Model, data: Dataset, seed: int, shared: Shared) -> Values:
    """The best induction head attends to that token more than random heads do."""
    _, by_set, texts = _attending(model, data, seed, shared)
    return over_random(by_set.tolist(), texts, "mean_random")  # that another head does so too is no doubt


def _removed(model: Model, by_head: np.ndarray, texts: Sequence[str], heads: int, seed: int) -> list[list[float]]:
    """Give the share of the gain on the second copy that is lost when each set of heads outputs zeros."""

    def gains(without: Sequence[Site]) -> np.ndarray:
        with ExitStack() as patches:
            for site in without:
                patches.enter_context(model.patch(site, lambda states: 0 * states))
            last = [each.logprobs[-2 * _WORDS :] for each in model.token_logprobs(texts)]
        first, second = np.reshape(last, (-1, 2, _WORDS))[:, :, 1:].mean(2).T  # nothing foretells a copy's first word
        return second - first

    whole, sites = gains([]), every_head(model)
    if whole.mean() < _LEAST_GAIN:
        raise NotApplicable(f"the model does not copy: a word gains {whole.mean():z.2f} nats in the second copy")
    lost = [whole - gains([sites[at] for at in each]) for each in best_and_random(by_head, heads, seed)]
    return shares(np.transpose(lost), whole).tolist()


@claimbench.claim(at_least=0.1, value="share")
def induction_copies(model: Model, data: Dataset, heads: int, seed: int, shared: Shared) -> Scores:
    """Removing the best induction heads harms copying."""
    by_head, _, texts = _attending(model, data, seed, shared)
    return of_chosen(shared("removed", lambda: _removed(model, by_head, texts, heads, seed)), texts)


@claimbench.claim(at_least=0.1, value="lead", qualifies=induction_copies)
def copies_beyond_random(model: Model, data: Dataset, heads: int, seed: int, shared: Shared) -> Values:
    """Removing the best induction heads harms copying more than removing as many random heads does."""
    by_head, _, texts = _attending(model, data, seed, shared)
    return over_random(shared("removed", lambda: _removed(model, by_head, texts, heads, seed)), texts, "best_random")
