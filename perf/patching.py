"""The row that patches each of gpt2's heads in turn."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import claimbench
from claimbench.studies.circuits import claims, data
from perf.scoring import GPT2
from perf.timing import in_turns

_PROMPTS = 4  # of one length, which the rivals take as one batch
_HEAD = 64  # its width


def patching(_: Path) -> Iterator[str]:
    from nnsight import NNsight

    model, network = claimbench.Model(GPT2, device="cpu"), transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    prompts = [each for each in data.load("indirect-objects").items if each.text.startswith("When")][:_PROMPTS]
    texts, counterfactuals, *names = zip(*prompts, strict=True)
    own, other = (torch.tensor([each.fed for each in model.tokenize(side)]) for side in (texts, counterfactuals))
    answers, sites = torch.tensor([model.word_ids(side) for side in names])[..., 0].T, claims.every_head(model)
    places = [(site.layer - 1, slice(_HEAD * (site.head or 0), _HEAD * ((site.head or 0) + 1))) for site in sites]
    projections, donated = [block.attn.c_proj for block in network.transformer.h], list[torch.Tensor]()

    @torch.no_grad()
    def log_odds(logits: torch.Tensor) -> np.ndarray:
        return np.subtract(*logits[:, -1].gather(1, answers).T.numpy())

    with ExitStack() as hooks, torch.no_grad():
        for each in projections:
            hooks.enter_context(each.register_forward_pre_hook(lambda _, given: donated.append(given[0])))
        network(other)
        hooks.close()
        unpatched = log_odds(network(own).logits)

    def by_hook(layer: int, columns: slice) -> Any:
        def replace(_: Any, given: tuple[torch.Tensor]) -> None:
            given[0][..., columns] = donated[layer][..., columns]

        with projections[layer].register_forward_pre_hook(replace):
            return network(own, logits_to_keep=1, use_cache=False).logits

    traced = NNsight(transformers.AutoModelForCausalLM.from_pretrained(GPT2))

    def by_nnsight(layer: int, columns: slice) -> Any:
        with traced.trace(own, logits_to_keep=1, use_cache=False):
            traced.transformer.h[layer].attn.c_proj.input[..., columns] = donated[layer][..., columns]
            logits = traced.lm_head.output.save()
        return logits

    @torch.no_grad()
    def each_site(one_pass: Any) -> np.ndarray:
        return np.transpose([log_odds(one_pass(*place)) - unpatched for place in places])

    rivals = {"a full pass for each": partial(each_site, by_hook), "nnsight": partial(each_site, by_nnsight)}
    ours = partial(claimbench.activation_patching, model, texts, counterfactuals, list(zip(*names, strict=True)), sites)
    found, times = in_turns({"ours": ours, **rivals})
    for name in rivals:
        ratio, apart = times[name] / times["ours"], np.abs(found[name] - found["ours"]).max()
        yield (
            f"{len(sites)} heads on {len(texts)} prompts: {times['ours']:.1f} s; {name} {times[name]:.1f} s "
            f"({ratio:.1f} times); {apart:.0e} apart at most"
        )
