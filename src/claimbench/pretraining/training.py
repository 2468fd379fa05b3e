"""From text files to a model folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from claimbench.errors import InputError
from claimbench.files import write_text
from claimbench.models.devices import devices
from claimbench.pretraining.aligned_text import AlignedText
from claimbench.pretraining.job import MAX_TOKENS, Job, Outcome, Recipe, Training, model_card, note
from claimbench.pretraining.model_folder import CARD, MODEL_FILES, ModelFolder
from claimbench.support.progress import say

_FAILED_WRITE = re.compile(r"os error|I/O error|file write failed|unexpected pos")


def train(job: Job, out: Path, device: str) -> tuple[Recipe, Outcome]:
    """Train the model into `out`, or finish it there. A model that is whole already is left as it is."""
    folder, text = ModelFolder(out), AlignedText.read(job)
    options = {name: getattr(job, name) for name in ("objective", "size", "steps", "seed", "language")}
    targets = [(language, file.digest) for language, file in text.targets.items()]
    recipe, device = Recipe(**options, source=text.source.digest, target=targets), devices(device)[0]
    with _naming_a_full_disk(out), folder.locked():
        if (earlier := folder.earlier(recipe)) and earlier.outcome:
            say(f"{out} has this model already, so nothing is trained.")
        outcome = (earlier and earlier.outcome) or _train(job, text, recipe, folder, device)
        folder.checkpoints.remove()
    return recipe, outcome


@contextmanager
def _naming_a_full_disk(out: Path) -> Iterator[None]:
    """torch, safetensors and tokenizers each report a failed write with another type of error."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not (isinstance(error, OSError) or _FAILED_WRITE.search(str(error))):
            raise
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot write in {out} ({cause}). Once there is room, the same command goes on") from error


def _train(job: Job, text: AlignedText, recipe: Recipe, folder: ModelFolder, device: str) -> Outcome:
    from claimbench.models.finding.architecture import TRAINING_NOTE
    from claimbench.models.quiet import quietly
    from claimbench.pretraining import fitting
    from claimbench.pretraining.batches import Batches, Examples
    from claimbench.pretraining.vocabulary import TokenFile, Vocabulary

    vocabulary = Vocabulary.learn(text, job.shape.vocabulary)
    source = TokenFile.write(text.source, text.length, vocabulary.source, folder.path)
    targets = {
        vocabulary.flags[language]: TokenFile.write(file, text.length, vocabulary.target, folder.path)
        for language, file in text.targets.items()
    }
    parts = [Examples.of(source, targets, chosen) for chosen in (text.training, text.held_out)]
    paths = {vocabulary.flags[language]: path for language, path in job.targets.items()} or {0: job.source}
    for flag, path in paths.items():
        _check_usable(path, text, *(int((part.flags == flag).sum()) for part in parts))

    with folder.writing(Training(recipe=recipe)), quietly():
        tokenizer, network = vocabulary.for_transformers(), fitting.build(job, vocabulary)
    training = Batches(parts[0], tokenizer, job.shape.batch_tokens, job.seed, job.steps)
    held_out = Batches(parts[1], tokenizer, job.shape.batch_tokens, 0)
    sentences, scored = (len(np.unique(part.lines)) for part in parts)
    precision, done = fitting.precision_on(device), folder.checkpoints.step
    say(
        f"training {network.num_parameters() / 1e6:.1f} million parameters on {sentences:,} sentences, on {device} in "
        f"{precision}, for {job.steps:,} steps ({training.epochs:.1f} epochs){f', from step {done:,}' if done else ''}."
    )
    with quietly():
        losses = fitting.fit(network, job, training, held_out, folder.checkpoints, device) if job.steps else {}
        network.eval()
        say(f"scoring {scored:,} held-out sentences.")
        scores = fitting.chrf(network, vocabulary, parts[1]) if targets else fitting.masked_accuracy(network, held_out)
        outcome = Outcome(
            sentences=sentences,
            held_out=scored,
            epochs=round(training.epochs, 2),
            precision=precision,
            scores=scores,
            held_out_loss=losses,
        )
        setattr(network.config, TRAINING_NOTE, note(recipe, outcome))
        with folder.writing(Training(recipe=recipe, outcome=outcome), *MODEL_FILES, CARD):
            network.save_pretrained(folder.path)
            tokenizer.save_pretrained(folder.path)
            write_text(folder.path / CARD, model_card(recipe, outcome))
    return outcome


def _check_usable(path: Path, text: AlignedText, training: int, held_out: int) -> None:
    cause = f"empty or have over {MAX_TOKENS} tokens" + (", here or in the source" if text.targets else "")
    if not (training and held_out):
        raise InputError(f"{path}: too many lines are {cause}")
    if left_out := int(text.training.sum()) - training:
        say(f"{path}: left out {left_out:,} of {text.length:,} lines, which are {cause}.")
