"""The networks. Both have BERT's encoder, since transformers offers it with a decoder and with a masked head."""

from typing import Any

import transformers

from claimbench.models.finding.architecture import TARGETS
from claimbench.pretraining.job import MAX_TOKENS, Job
from claimbench.pretraining.vocabulary import END, PAD, START, Vocabulary


def build(job: Job, vocabulary: Vocabulary) -> Any:
    """Build the job's network, with random weights from its seed."""
    shape = job.shape

    def config(layers: int, tokens: int, **more: Any) -> Any:
        return transformers.BertConfig(
            vocab_size=tokens,
            num_hidden_layers=layers,
            hidden_size=shape.width,
            num_attention_heads=shape.heads,
            intermediate_size=shape.inner_width,
            hidden_dropout_prob=shape.dropout,
            attention_probs_dropout_prob=0.0,
            initializer_range=0.02 * (768 / shape.width) ** 0.5,  # BERT's, which is too small for a narrower network
            max_position_embeddings=MAX_TOKENS,
            type_vocab_size=1,
            pad_token_id=PAD,
            bos_token_id=START,
            eos_token_id=END,
            **more,
        )

    transformers.set_seed(job.seed)
    if not job.targets:
        return transformers.BertForMaskedLM(config(shape.encoder_layers, vocabulary.source.get_vocab_size()))
    encoder = config(shape.encoder_layers, vocabulary.source.get_vocab_size(), **{TARGETS: list(job.targets)})
    decoder = config(shape.decoder_layers, vocabulary.target_size)
    tokens = {"pad_token_id": PAD, "eos_token_id": END, "decoder_start_token_id": next(iter(vocabulary.flags.values()))}
    network = transformers.EncoderDecoderModel(
        transformers.EncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder, **tokens)
    )
    network.generation_config = transformers.GenerationConfig(max_length=MAX_TOKENS, **tokens)
    return network
