"""The rows that score BLiMP's sentences, on models that are already loaded."""

import functools
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import claimbench
from claimbench.corpora.downloading import PinnedCorpus
from claimbench.studies.blimp import data
from claimbench.support.suite import data_folder
from perf import commands
from perf.timing import in_turns, seconds

GPT2, BERT = "openai-community/gpt2", "google-bert/bert-base-cased"
CAUSAL_PAIRS, MASKED_PAIRS = 10, 1  # of each paradigm
Scorer = Callable[[Sequence[str]], Any]


def sentences(count: int) -> list[str]:
    """Set CLAIMBENCH_DATA to a folder that has BLiMP.zip, or it is downloaded."""
    named = os.environ.get("CLAIMBENCH_DATA")
    [(_, _, content)] = PinnedCorpus("blimp", data_folder(Path(named) if named else None)).read([data.FILE])
    return [text for pair in data.read(content, count).items for text in (pair.good, pair.bad)]


def _ours(name: str) -> dict[str, Scorer]:
    named = claimbench.Model(name, device="cpu")
    return {"by name": named.loglikelihood, "loaded": claimbench.Model(named.network, named.tokenizer).loglikelihood}


def _beside(
    ours: dict[str, Scorer], rivals: dict[str, Callable[[int], Scorer]], sizes: Sequence[int], texts: list[str]
) -> Iterator[str]:
    """Find each rival's best batch size on a part of the texts, and then time all scorers in turns."""
    part, scorers = texts[::3], dict(ours)
    for name, at_size in rivals.items():
        best = min(sizes, key=lambda size: seconds(functools.partial(at_size(size), part)))
        scorers[f"{name} in batches of {best}"] = at_size(best)
    found, times = in_turns({name: functools.partial(scorer, texts) for name, scorer in scorers.items()})
    for own, rival in product(ours, list(scorers)[len(ours) :]):
        ratio, apart = times[rival] / times[own], np.abs(found[own] - np.array(found[rival])).max()
        yield (
            f"{len(texts)} sentences, {own}: {times[own]:.1f} s; {rival} {times[rival]:.1f} s ({ratio:.2f} times); "
            f"{apart:.0e} apart at most"
        )


def _minicons(scorer: Any, size: int, **options: Any) -> Scorer:
    def score(texts: Sequence[str]) -> list[float]:
        batches = (list(texts[at : at + size]) for at in range(0, len(texts), size))
        return [each for own in batches for each in scorer.sequence_score(own, lambda x: x.sum().item(), **options)]

    return score


def causal(_: Path) -> Iterator[str]:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM
    from minicons.scorer import IncrementalLMScorer

    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    harness, minicons = HFLM(GPT2, device="cpu", dtype="float32"), IncrementalLMScorer(GPT2, "cpu")

    def harness_at(size: int) -> Scorer:
        def score(texts: Sequence[str]) -> list[float]:
            harness.batch_size_per_gpu = size
            requests = [Instance("loglikelihood", {}, ("", text), 0) for text in texts]
            return [found for found, _ in harness.loglikelihood(requests, disable_tqdm=True)]

        return score

    rivals: dict[str, Callable[[int], Scorer]] = {"lm-evaluation-harness": harness_at}
    rivals["minicons"] = functools.partial(_minicons, minicons, bos_token=True)
    return _beside(_ours(GPT2), rivals, (16, 32, 64, 128), sentences(CAUSAL_PAIRS))


def masked(_: Path) -> Iterator[str]:
    """The scores differ on words such as "can't", which we mask as one word and minicons as three."""
    from minicons.scorer import MaskedLMScorer

    rival = MaskedLMScorer(BERT, "cpu")
    rival.tokenizer.batch_encode_plus = rival.tokenizer.__call__  # transformers 5 has dropped the name
    at_size = functools.partial(_minicons, rival, PLL_metric="within_word_l2r")
    return _beside(_ours(BERT), {"minicons": at_size}, (2, 8, 32), sentences(MASKED_PAIRS))


def tenfold(_: Path) -> Iterator[str]:
    """Each size gets a process of its own, so that its peak is its own."""
    found = []
    for count in (5, 50):
        command = [sys.executable, commands.__file__, sys.executable, "-m", __name__, str(count)]
        took, usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n\n")
        found.append(float(took))
        yield f"{134 * count} sentences: {found[-1]:.1f} s, {commands.gigabytes(float(usage.split()[1])):.2f} GB"
    yield f"{found[1] / found[0]:.1f} times as long"


if __name__ == "__main__":
    print(seconds(functools.partial(claimbench.Model(GPT2, device="cpu").loglikelihood, sentences(int(sys.argv[1])))))
