"""The networks. transformers offers this encoder both with a decoder and with a masked head.

It normalizes before each block. With BERT's order, a short training learns to ignore the encoder.
"""

from typing import Any

import torch
import transformers
from transformers.models.distilbert.modeling_distilbert import create_sinusoidal_embeddings

from claimbench.models.finding.architecture import TARGETS
from claimbench.pretraining.job import MAX_TOKENS, Job
from claimbench.pretraining.vocabulary import END, PAD, START, Vocabulary


def build(job: Job, vocabulary: Vocabulary) -> Any:
    """Build the job's network, with random weights from its seed."""
    shape = job.shape

    def config(layers: int, tokens: int) -> Any:
        return transformers.RobertaPreLayerNormConfig(
            vocab_size=tokens,
            num_hidden_layers=layers,
            hidden_size=shape.width,
            num_attention_heads=shape.heads,
            intermediate_size=shape.inner_width,
            hidden_dropout_prob=shape.dropout,
            attention_probs_dropout_prob=0.0,
            initializer_range=0.02 * (768 / shape.width) ** 0.5,  # the default is for a width of 768
            max_position_embeddings=MAX_TOKENS + PAD + 1,  # its positions start past the padding index
            type_vocab_size=1,
            pad_token_id=PAD,
            bos_token_id=START,
            eos_token_id=END,
        )

    transformers.set_seed(job.seed)
    encoder = config(shape.encoder_layers, vocabulary.source.get_vocab_size())
    if not job.targets:
        return _with_sinusoids(transformers.AutoModelForMaskedLM.from_config(encoder))
    setattr(encoder, TARGETS, list(job.targets))
    decoder = config(shape.decoder_layers, vocabulary.target_size)
    tokens = {"pad_token_id": PAD, "eos_token_id": END, "decoder_start_token_id": next(iter(vocabulary.flags.values()))}
    network = transformers.EncoderDecoderModel(
        transformers.EncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder, **tokens)
    )
    network.generation_config = transformers.GenerationConfig(max_length=MAX_TOKENS, **tokens)
    return _with_sinusoids(network)


@torch.no_grad()
def _with_sinusoids(network: Any) -> Any:
    """Start the positions' embeddings from the original Transformer's table, from which order is learnt sooner."""
    for name, table in network.named_parameters():
        if "position_embeddings" in name:
            spread = table.std()
            create_sinusoidal_embeddings(*table.shape, out=table.data)
            table *= spread / table.std()
    return network
