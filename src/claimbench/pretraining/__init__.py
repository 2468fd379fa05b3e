"""Train a translation model, or the same encoder as a masked model, from aligned text files.

The network is transformers' EncoderDecoderModel of two roberta-prelayernorm stacks, whose position embeddings start as
sinusoids. The language flag is the decoder's first token, so the encoder never sees the target language. A masked model
has 15% of its tokens chosen, as in BERT. AdamW's rate rises for a tenth of the steps, and then falls linearly.

Models on one source are comparable: they split it into the same byte pairs, hold out the same sentences (up to 500, and
at most a tenth), and read as much of it in each step. So with two targets, each gets half of the examples.

A line that is empty or has over 256 tokens is left out and counted. The text is streamed, and its tokens are mapped
from a file: four million sentences of 25 words, with two targets, need 2.2 GB at size `small`.
"""
