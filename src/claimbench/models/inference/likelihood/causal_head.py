"""Run a causal model once, and its head only where a token is scored, a few positions at a time."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

from claimbench.models.inference.activation_patching import answering
from claimbench.models.inference.float32_head import head_in_float32
from claimbench.models.inference.likelihood import batching
from claimbench.models.inference.loaded_model import LoadedModel


class Prediction(NamedTuple):
    """A token, and the place in a batch from which it is predicted."""

    row: int
    position: int
    token: int


def predict(loaded: LoadedModel, inputs: Mapping[str, torch.Tensor], wanted: Sequence[Prediction]) -> torch.Tensor:
    """Give the log-probability of each wanted token.

    The logits come from the network's own forward pass, which may cap or scale them. So for each further part of the
    positions it is called again, with its layers' output handed back to it.
    """
    network, shape, (rows, positions, tokens) = loaded.network, inputs["input_ids"].shape, np.array(wanted).T
    places, place_of = np.unique(rows * shape[1] + positions, return_inverse=True)
    states: list[torch.Tensor] = []  # that the head reads, (places, width)
    outputs: dict[torch.nn.Module, Any] = {}
    found, step = torch.empty(len(wanted), device="cpu", dtype=torch.float32), batching.positions_a_head(loaded)
    head, parts = network.get_output_embeddings(), network.modules()
    bodies = [each for each in parts if isinstance(each, transformers.PreTrainedModel) and head not in each.modules()]

    for start in range(0, len(places), step):

        def only_this_part(_head: Any, given: Any, start: int = start) -> torch.Tensor:
            if not states:
                states.append(given[0].flatten(0, 1)[places.tolist()])
            return states[0][None, start : start + step]

        with ExitStack() as stack:
            stack.enter_context(loaded.fast_products())
            for body in bodies:
                if body in outputs:
                    stack.enter_context(answering([body], outputs[body]))
                stack.enter_context(body.register_forward_hook(lambda own, _, output: outputs.update({own: output})))
            stack.enter_context(head.register_forward_pre_hook(only_this_part))
            stack.enter_context(head_in_float32(loaded))
            logits = network(**inputs, use_cache=False).logits
        # A network that multiplies by the head's weights itself has passed the hook by.
        logits = logits[0] if states else logits.flatten(0, 1)[places[start : start + step].tolist()]
        own = np.flatnonzero((start <= place_of) & (place_of < start + step))
        found[own.tolist()] = batching.log_probabilities(logits.float(), place_of[own] - start, tokens[own])
    return found
