"""Choose how a model's head scores words."""

import torch

from claimbench.errors import NotApplicable
from claimbench.models.finding.architecture import is_masked
from claimbench.models.inference.causal_scoring import CausalPredictor
from claimbench.models.inference.loaded_model import LoadedModel
from claimbench.models.inference.masked_scoring import MaskedPredictor
from claimbench.models.inference.prediction import Predictor, anchor


def require_head(loaded: LoadedModel) -> LoadedModel:
    """Give the model back if it can predict words, and else raise NotApplicable."""
    if loaded.no_head:
        raise type(loaded.no_head)(str(loaded.no_head))  # a new one, since a traceback would keep the network alive
    if not is_masked(loaded.network.config):
        known = vars(loaded).get("behaviour")  # under a patch, a trial pass would reach the user's edit
        if (not known or known.looks_ahead) and _looks_ahead(loaded):
            raise NotApplicable(
                f"{loaded.name} has no masked-LM head, and is not causal either: it sees the words that follow"
            )
    elif loaded.tokenizer.mask_token is None:
        raise NotApplicable(f"{loaded.name} has no mask token")
    return loaded


def predictor(loaded: LoadedModel) -> Predictor:
    return MaskedPredictor(loaded) if is_masked(loaded.network.config) else CausalPredictor(loaded)


@torch.no_grad()
def _looks_ahead(loaded: LoadedModel) -> bool:
    """Whether a logit depends on the next token. XLNet loads as a causal model, and would read the word it predicts."""
    token = anchor(loaded.tokenizer)[-1]
    ids = torch.tensor([[token, token], [token, token - 1 if token else 1]], device=loaded.device)
    one, other = loaded.network(input_ids=ids, use_cache=False).logits[:, 0]
    # Rounding may differ between the rows of a batch.
    return bool((one - other).abs().max() > max(1e-4, 4 * torch.finfo(loaded.network.dtype).eps) * one.abs().max())
