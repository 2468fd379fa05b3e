"""Train low-rank adapters in place of the whole network, through peft."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import peft
import torch

from claimbench.errors import NotApplicable
from claimbench.models.inference.loaded_model import LoadedModel

RANK, ALPHA = 16, 32
# Hugging Face's guide to peft in TRL advises about ten times the rate of full training.
LEARNING_RATE_FACTOR = 10


@contextmanager
def adapters(loaded: LoadedModel, tokens: Sequence[int], seed: int) -> Iterator[None]:
    """Freeze all but adapters on the linear layers and the rows of `tokens`, inside the block.

    At the end they are merged into the weights, so that what is measured and saved is a plain model.
    """
    network = loaded.network
    table, head = network.get_input_embeddings(), network.get_output_embeddings()
    # peft follows a tie by itself. An untied head has rows of its own, and it is they that predict a token.
    holders = [table] if head.weight is table.weight else [table, head]
    rows = {name: list(tokens) for name, module in network.named_modules() if module in holders and tokens}
    config = peft.LoraConfig(
        r=RANK, lora_alpha=ALPHA, target_modules="all-linear", trainable_token_indices=rows or None
    )
    torch.manual_seed(seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft sets it right for GPT-2's transposed layers
        try:
            adapted = peft.get_peft_model(network, config)
        except ValueError as error:
            raise NotApplicable(
                f"peft cannot put LoRA on {loaded.name}: {' '.join(str(error).split())[:300]}"
            ) from error
    yield
    adapted.merge_and_unload().eval()
