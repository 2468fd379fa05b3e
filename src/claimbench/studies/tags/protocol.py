"""The settings that shape the study's numbers. cases/tags.toml has their values, and the reasons for them."""

from claimbench.encoders.model import Pooling
from claimbench.schema import Count, Positive, Typed


class TagsProtocol(Typed):
    pooling: Pooling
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
