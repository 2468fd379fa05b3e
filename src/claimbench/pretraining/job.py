"""What is to be trained, and on which files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

TRANSLATION, MASKED = OBJECTIVES = ("translation", "masked")
MAX_TOKENS = 256  # in a sentence, with its start and end


def flag(language: str) -> str:
    """Name the token that opens the decoder's input."""
    return f"<2{language}>"


@dataclass(frozen=True)
class Size:
    encoder_layers: int
    decoder_layers: int
    width: int
    heads: int
    inner_width: int
    vocabulary: int  # at most, for the source, and again for all targets together
    batch_tokens: int  # of the source, with padding
    steps: int
    learning_rate: float
    dropout: float = 0.0  # a few epochs need neither
    label_smoothing: float = 0.0


SIZES = {
    # Celikkanat et al. (2020, section 3.1) give the shape. The other settings are ours.
    "paper": Size(6, 6, 512, 16, 4096, 16_000, 4096, 60_000, 5e-4, 0.1, 0.1),
    # The encoder keeps the paper's depth, so that its layers match those of the paper's tables.
    "small": Size(6, 2, 256, 4, 1024, 4_000, 768, 5_000, 1e-3),
    "tiny": Size(2, 1, 64, 4, 128, 1_000, 256, 400, 3e-3),
}


@dataclass(frozen=True)
class Job:
    source: Path
    targets: Mapping[str, Path]  # by language; none for a masked model
    size: str
    steps: int
    seed: int = 0
    language: str = "en"
    encoding: str = "utf-8"

    @property
    def objective(self) -> str:
        return TRANSLATION if self.targets else MASKED

    @property
    def shape(self) -> Size:
        return SIZES[self.size]
