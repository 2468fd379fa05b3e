"""The study's words."""

from claimbench.reporting.views import Brief, Views

VIEWS = Views(
    citation="",
    briefs={"text-loss": Brief("Loss on plain text", {"perplexity": "The perplexity is"})},
    terms={
        "bits_per_byte": "The loss: the bits that the model needs for each byte of a text in UTF-8. Lower is better.",
        "perplexity": "Two to the power of the bits for each token. A masked model's is of its masked tokens.",
        "plain-en": "Model-written English sentences of many kinds, from news to conversation.",
        "plain-de": "Model-written German sentences of many kinds, from news to conversation.",
    },
)
