"""The weights that a training adds to a model: rows for new tokens, and low-rank adapters."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from claimbench.errors import NotApplicable
from claimbench.models.finding.architecture import is_masked
from claimbench.models.inference.network import Network
from claimbench.models.quiet import quietly

RANK, ALPHA = 16, 32
# Hugging Face's guide to peft in TRL advises about ten times the rate of full training.
LORA_RATE_FACTOR = 10


def add_tokens(loaded: Network, tokens: Sequence[str], seed: int = 0) -> list[int]:
    """Add the tokens, and give their ids. A token that the model already has keeps its rows."""
    tokenizer, network = loaded.tokenizer, loaded.module
    known = len(tokenizer)
    tokenizer.add_tokens(list(tokens), special_tokens=True)
    ids = list(tokenizer.convert_tokens_to_ids(list(tokens)))
    trained = min(known, network.get_input_embeddings().num_embeddings)
    # Many matrices are padded past the vocabulary; resizing to the tokenizer would shrink those.
    if len(tokenizer) > network.get_input_embeddings().num_embeddings:
        torch.manual_seed(seed)
        with quietly():
            network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    if not is_masked(network.config):
        _draw_like_the_rest(loaded, [token for token in ids if token >= known], trained, seed)
    return ids


@torch.no_grad()
def _draw_like_the_rest(loaded: Network, ids: list[int], trained: int, seed: int) -> None:
    """Draw the rows from a normal distribution with the mean and covariance of the trained ones, in table and head.

    The usual start near zero does not suit a decoder, whose logits may all lie far from zero: the new tokens would
    take all of the probability, or none. Nor do a matrix's spare rows, which were trained never to be predicted.
    The mean alone would make the new tokens all alike.
    """
    noise = torch.randn(len(ids), trained, generator=torch.Generator().manual_seed(seed))
    mix = (noise - noise.mean(1, keepdim=True)) / trained**0.5 + 1 / trained
    table, head = loaded.module.get_input_embeddings(), loaded.module.get_output_embeddings()
    for rows in {table.weight, head.weight, getattr(head, "bias", None)}:  # tied weights are one
        if rows is not None:
            rows[ids] = (mix.to(rows.device) @ rows[:trained].float()).to(rows.dtype)


@contextmanager
def adapters(loaded: Network, tokens: Sequence[int], seed: int) -> Iterator[None]:
    """Freeze all but adapters on the linear layers and the rows of `tokens`, inside the block.

    At the end they are merged into the weights, so that what is measured and saved is a plain model.
    """
    import peft

    network = loaded.module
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
