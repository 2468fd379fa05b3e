"""The settings that shape the study's numbers. cases/tags.toml has their values, and the reasons for them."""

from typing import Literal

from claimbench.core.causal import VectorProtocol
from claimbench.schema import Count, Positive

TuningMethod = Literal["auto", "full", "lora"]


class TagsProtocol(VectorProtocol):
    starts: Count
    repeats: Count
    splits: Count
    c: Positive
    scale: Positive
    epochs: Count
    batch_size: Count
    learning_rate: Positive
    most_training: Count
    trainings: Count = 1
    tuning: TuningMethod = "full"
