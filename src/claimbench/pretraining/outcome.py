"""What a training was given and what it reached: the content of training.json, and the same in words."""

from claimbench.pretraining.job import MASKED, SIZES, flag
from claimbench.schema import Stored

LEAST_LEAD = 15  # over the rival, in chrF or in percent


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
    usage = f"\nPass the id of a language's flag ({flags}) to `generate` as `decoder_start_token_id`.\n" * bool(flags)
    return (
        f'---\nlanguage: "{recipe.language}"\npipeline_tag: {task}\nlibrary_name: transformers\n---\n\n'
        f"This model was made by `claimbench train`. {note(recipe, outcome)}\n{usage}"
    )
