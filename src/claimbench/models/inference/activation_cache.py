"""Predict the same gaps again and again under patches, without computing the layers below them anew."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from claimbench.models.inference.forward import Within, forward, in_order
from claimbench.models.inference.gaps import first_token_rows
from claimbench.models.inference.hooks import Hook, count_hooks
from claimbench.models.inference.network import Network
from claimbench.models.inference.prefix_tree import Tree
from claimbench.models.text.tokens import Tokens


class ActivationCache:
    """One pass over some gaps, as `Model.cache_activations` gives it. Its tensors are on the CPU.

    Args:
        tokens: Each gap's `Tokens`.
        logprobs: The log-probability of every token as the first in each gap, (gaps, vocabulary).
        states: By layer, its output, (gaps, tokens, width), with zeros after a shorter text. A layer that cannot be
            patched is missing.
    """

    def __init__(self, running: Callable[[], AbstractContextManager[Network]], tokens: Sequence[Tokens]) -> None:
        self._running, self.tokens = running, tokens
        with running() as network:
            hooks = {layer: hook for layer, hook in enumerate(network.layers.edit) if hook}
            self._is_unedited = not count_hooks(network.module)  # else a stored state would be edited twice
            self.logprobs, states = self._run(network, [*hooks.values()])
        self.states = dict(zip(hooks, states, strict=True))

    def rerun(self) -> Tensor:
        """Give `logprobs` under the patches that are open now. The weights must be as they were in the first pass."""
        with self._running() as network:
            layer = min((site.layer - (site.part != "output") for site, _ in network.patches), default=0)
            has_only_patches = self._is_unedited and count_hooks(network.module) == len(network.patches)

            def resuming(lines: Sequence[Tree], length: int) -> AbstractContextManager[None]:
                rows = [row for line in lines for row in line.paths]
                return network.resuming(layer, self.states[layer][rows, :length].to(network.device))

            return self._run(
                network, [], resuming if layer and has_only_patches and network.can_resume(layer) else None
            )[0]

    def _run(
        self, network: Network, hooks: Sequence[Hook], within: Within | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        # Every run has the same batches, so that an edit that changes nothing has no effect in half precision either.
        outputs = forward(network, first_token_rows(self.tokens), hooks, apart=True, within=within)
        *states, logprobs = zip(*in_order(outputs), strict=True)
        return torch.cat(logprobs), [pad_sequence(list(each), batch_first=True) for each in states]
