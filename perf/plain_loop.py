"""The rows that set each method of `Model` beside the loop that a user would write with transformers.

The loop sorts by length, takes batches of 32, and computes in the model's own precision.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import claimbench
from claimbench.models.devices import computes_bfloat16
from perf.scoring import GPT2, sentences
from perf.timing import in_turns

BERT, SMOL = "google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct"
PROSE = (Path(__file__).parents[1] / "fixtures" / "plain-en.txt").read_text(encoding="utf-8").splitlines()
Texts = Sequence[Any]


class Loop:
    def __init__(self, name: str, auto_class: Any, dtype: torch.dtype = torch.float32) -> None:
        self.network = auto_class.from_pretrained(name, dtype=dtype)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def _run(self, ids: list[list[int]], read: Callable[..., Any], **options: Any) -> list[Any]:
        """`read` gets a batch's output, ids and mask, and gives a result for each row."""
        order, found = sorted(range(len(ids)), key=lambda index: len(ids[index])), dict[int, Any]()
        for batch in (order[at : at + 32] for at in range(0, len(order), 32)):
            fed = torch.nn.utils.rnn.pad_sequence([torch.tensor(ids[index]) for index in batch], batch_first=True)
            mask = torch.arange(fed.shape[1]) < torch.tensor([len(ids[index]) for index in batch])[:, None]
            with torch.no_grad():
                output = self.network(fed, attention_mask=mask.long(), **options)
                found |= zip(batch, read(output, fed, mask), strict=True)
        return [found[index] for index in range(len(ids))]

    def _causal_ids(self, texts: Texts) -> list[list[int]]:
        start = self.tokenizer.convert_tokens_to_ids("<|endoftext|>")
        return [[start, *ids] for ids in self.tokenizer(list(texts))["input_ids"]]

    def loglikelihood(self, texts: Texts) -> list[float]:
        def read(output: Any, fed: torch.Tensor, mask: torch.Tensor) -> list[float]:
            logprobs = output.logits[:, :-1].log_softmax(2).gather(2, fed[:, 1:, None])[..., 0]
            return (logprobs.float() * mask[:, 1:]).sum(1).tolist()

        return self._run(self._causal_ids(texts), read, use_cache=False)

    def likeliest(self, gaps: Texts) -> list[list[str]]:
        def read(output: Any, _: torch.Tensor, mask: torch.Tensor) -> list[list[str]]:
            best = output.logits[torch.arange(len(mask)), mask.sum(1) - 1].topk(5).indices
            return [[self.tokenizer.decode([token]).strip() for token in row] for row in best.tolist()]

        return self._run(self._causal_ids([before for before, _ in gaps]), read, use_cache=False)

    def hidden_states(self, texts: Texts) -> list[np.ndarray]:
        def read(output: Any, _: torch.Tensor, mask: torch.Tensor) -> np.ndarray:
            words = (mask & mask.roll(-1, 1)).float()  # all but [CLS] and [SEP]
            words[:, [0, -1]] = 0
            sums = torch.stack([torch.einsum("rt,rtw->rw", words, state) for state in output.hidden_states], 1)
            return (sums / words.sum(1)[:, None, None]).numpy()

        return self._run(self.tokenizer(list(texts))["input_ids"], read, output_hidden_states=True)

    def activations(self, texts: Texts, layer: int) -> list[np.ndarray]:
        return [each[layer] for each in self.hidden_states(texts)]

    def token_logprobs(self, texts: Texts) -> list[np.ndarray]:
        def read(output: Any, fed: torch.Tensor, mask: torch.Tensor) -> list[np.ndarray]:
            logprobs = output.logits[:, :-1].log_softmax(2).gather(2, fed[:, 1:, None])[..., 0]
            return [own[is_real].numpy() for own, is_real in zip(logprobs, mask[:, 1:], strict=True)]

        return self._run(self._causal_ids(texts), read, use_cache=False)

    def attention(self, texts: Texts, layer: int) -> list[np.ndarray]:
        def read(output: Any, _: torch.Tensor, mask: torch.Tensor) -> list[np.ndarray]:
            rows = zip(output.attentions[layer - 1], mask.sum(1), strict=True)
            return [weights[:, :length, :length].numpy() for weights, length in rows]

        self.network.set_attn_implementation("eager")
        return self._run(self.tokenizer(list(texts))["input_ids"], read, output_attentions=True)


def _apart(one: Any, other: Any) -> str:
    if isinstance(one[0], list):
        return f"{sum(a != b for a, b in zip(one, other, strict=True))} differ"
    return f"{max(np.abs(getattr(a, 'logprobs', a) - b).max() for a, b in zip(one, other, strict=True)):.0e} apart"


def _beside(name: str, loop: Loop, method: str, inputs: Mapping[str, Texts], *arguments: Any) -> Iterator[str]:
    named = claimbench.Model(name, device="cpu", dtype=loop.network.dtype)
    owners = {"by name": named, "loaded": claimbench.Model(loop.network, loop.tokenizer), "loop": loop}
    for label, texts in inputs.items():
        found, times = in_turns(
            {way: partial(getattr(each, method), texts, *arguments) for way, each in owners.items()}
        )
        ratios = (
            f"{way} {times['loop'] / times[way]:.2f} times, {_apart(found[way], found['loop'])}"
            for way in ("by name", "loaded")
        )
        yield f"{method}, {name.rpartition('/')[2]}, {label}: the loop takes {times['loop']:.3f} s; {'; '.join(ratios)}"


def scores(_: Path) -> Iterator[str]:
    blimp, passages = sentences(6), [" ".join(PROSE[at : at + 15]) for at in range(0, 150, 15)]
    inputs = {"one text": PROSE[:1], "8 texts": PROSE[:8], f"{len(blimp)} of BLiMP": blimp, "10 passages": passages}
    return _beside(GPT2, Loop(GPT2, transformers.AutoModelForCausalLM), "loglikelihood", inputs)


def bfloat16(_: Path) -> Iterator[str]:
    if not computes_bfloat16("cpu"):
        yield "skipped, since this processor emulates bfloat16"
        return
    blimp, loop = sentences(6), Loop(SMOL, transformers.AutoModelForCausalLM, torch.bfloat16)
    inputs = {"one text": PROSE[:1], f"{len(blimp)} of BLiMP": blimp, "100 sentences": PROSE[:100]}
    yield from _beside(SMOL, loop, "loglikelihood", inputs)
    exact = claimbench.Model(SMOL, device="cpu", dtype="float32").loglikelihood(blimp)
    for way, scorer in {"ours": claimbench.Model(loop.network, loop.tokenizer), "the loop's": loop}.items():
        errors = np.abs(scorer.loglikelihood(blimp) - exact)  # type: ignore[attr-defined]
        yield f"{way} are {errors.mean():.3f} nats from float32's on average, and {errors.max():.2f} at most"


def states(_: Path) -> Iterator[str]:
    loop, inputs = Loop(BERT, transformers.AutoModel), {"one text": PROSE[:1], "400 texts": sentences(3)[:400]}
    yield from _beside(BERT, loop, "hidden_states", inputs)
    embed = partial(claimbench.embed, BERT, PROSE[:1], device="cpu")
    times = in_turns({"embed": embed, "loop": partial(loop.hidden_states, PROSE[:1])})[1]
    yield f"embed, by name, one text: {times['loop'] / times['embed']:.2f} times"


def methods(_: Path) -> Iterator[str]:
    inputs, loop = {"one text": PROSE[:1], "50 texts": PROSE[:50]}, Loop(BERT, transformers.AutoModel)
    yield from _beside(BERT, loop, "activations", inputs, 6)
    yield from _beside(BERT, loop, "attention", inputs, 12)
    loop = Loop(GPT2, transformers.AutoModelForCausalLM)
    yield from _beside(GPT2, loop, "token_logprobs", inputs)
    gaps = {label: [(text.rpartition(" ")[0], "") for text in texts] for label, texts in inputs.items()}
    yield from _beside(GPT2, loop, "likeliest", gaps)
