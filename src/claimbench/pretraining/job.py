"""What is to be trained, on which files, and what the training reached: training.json, and the same in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from claimbench.schema import Stored

TRANSLATION, MASKED = OBJECTIVES = ("translation", "masked")
MAX_TOKENS = 256  # in a sentence, with its start and end
LEAST_LEAD = 15  # over the rival, in chrF or in percent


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


class Recipe(Stored):
    """All that decides the model. Each field is named after its option."""

    objective: str
    size: str
    steps: int
    seed: int
    language: str
    source: str  # the digest of its sentences
    target: list[tuple[str, str]]  # each language with its digest


class Score(Stored):
    value: float
    rival: float  # of copying the source, or of always guessing the commonest token


class Outcome(Stored):
    sentences: int  # of the source, in training
    held_out: int
    epochs: float
    precision: str
    scores: dict[str, Score]  # by target language, or under MASKED
    held_out_loss: dict[int, float]  # by step


class Training(Stored):
    format: int = 1
    recipe: Recipe
    outcome: Outcome | None = None  # None until the model is whole


def score_sentences(outcome: Outcome) -> list[str]:
    lines = [
        f"It finds {score.value:.1f}% of masked tokens, and guessing the commonest finds {score.rival:.1f}%."
        if name == MASKED
        else f"Into {name} it has a chrF of {score.value:.1f}, and copying the source has {score.rival:.1f}."
        for name, score in outcome.scores.items()
    ]
    if any(score.value - score.rival < LEAST_LEAD for score in outcome.scores.values()):
        lines.append(f"It has learnt too little to stand for its objective, with a lead of under {LEAST_LEAD} points.")
    return lines


def note(recipe: Recipe, outcome: Outcome) -> str:
    """Say what anyone who reads the model's results should know of it."""
    shape = SIZES[recipe.size]
    return (
        f"Trained from scratch at size {recipe.size} ({shape.encoder_layers} encoder layers of width {shape.width}), "
        f"for {recipe.steps:,} steps on {outcome.sentences:,} sentences, and scored on {outcome.held_out:,} others. "
        + " ".join(score_sentences(outcome))
    )


def model_card(recipe: Recipe, outcome: Outcome) -> str:
    task = "translation" if recipe.target else "fill-mask"
    flags = ", ".join(f"`{flag(language)}`" for language, _ in recipe.target)
    usage = f"\nPass the id of a language's flag ({flags}) to `generate` as `decoder_start_token_id`.\n"
    return (
        f'---\nlanguage: "{recipe.language}"\npipeline_tag: {task}\nlibrary_name: transformers\n---\n\n'
        f"This model was made by `claimbench train`. {note(recipe, outcome)}\n{usage if flags else ''}"
    )
