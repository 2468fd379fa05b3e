"""Tokens that a model did not have, and where their rows start."""

from collections.abc import Sequence

import torch

from claimbench.models.finding.architecture import is_masked
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.quiet import quietly


def add_tokens(loaded: LoadedModel, tokens: Sequence[str], seed: int = 0) -> list[int]:
    """Add the tokens, and give their ids. A token that the model already has keeps its rows."""
    tokenizer, network = loaded.tokenizer, loaded.network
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
def _draw_like_the_rest(loaded: LoadedModel, ids: list[int], trained: int, seed: int) -> None:
    """Draw the rows from a normal distribution with the mean and covariance of the trained ones, in table and head.

    The usual start near zero does not suit a decoder, whose logits may all lie far from zero: the new tokens would
    take all of the probability, or none. Nor do a matrix's spare rows, which were trained never to be predicted.
    The mean alone would make the new tokens all alike.
    """
    noise = torch.randn(len(ids), trained, generator=torch.Generator().manual_seed(seed))
    mix = (noise - noise.mean(1, keepdim=True)) / trained**0.5 + 1 / trained
    table, head = loaded.network.get_input_embeddings(), loaded.network.get_output_embeddings()
    for rows in {table.weight, head.weight, getattr(head, "bias", None)}:  # tied weights are one
        if rows is not None:
            rows[ids] = (mix.to(rows.device) @ rows[:trained].float()).to(rows.dtype)
