"""Dependency trees for raw sentences, from Stanza or from the cache."""

import contextlib
import importlib.metadata
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from claimbench import files
from claimbench.corpora.reading import Reading
from claimbench.corpora.trees import Tree, Word, word_spans
from claimbench.errors import InputError, Unavailable
from claimbench.support import suite

BATCH = 500  # sentences; an interrupted run keeps the batches that it finished
_FORMAT = 1
_PROCESSORS = ("tokenize", "pos", "lemma", "depparse")  # Stanza adds mwt for the languages that have it


class _Unloadable(InputError):
    pass


def parse(texts: Iterable[str], reading: Reading) -> dict[str, Tree]:
    """Parse each text into one tree, however many full stops it has."""
    try:
        version = importlib.metadata.version("stanza")
    except importlib.metadata.PackageNotFoundError:
        raise InputError(
            "Finding roles in raw sentences needs Stanza: pip install stanza. "
            "Or name the targets yourself, in the columns a,b,word_a"
        ) from None
    texts = list(texts)
    if reading.stanza_dir:
        return _parse(texts, reading.stanza_dir, reading.language, version)
    try:
        return _parse(texts, _published_models(reading.language), reading.language, version)
    except _Unloadable:  # an interrupted download leaves the models without the word vectors that they need
        return _parse(texts, _published_models(reading.language, mend=True), reading.language, version)


def _parse(texts: list[str], models: Path, language: str, version: str) -> dict[str, Tree]:
    parser = files.digest([_FORMAT, version, language, _content(models, language)])
    folder = suite.cache_folder() / "parses" / parser[:16]
    entries = {text: folder / f"{files.digest([parser, text])}.json" for text in texts}
    trees = {text: tree for text, entry in entries.items() if (tree := _load(entry, text))}
    if missing := [text for text in entries if text not in trees]:
        pipeline = _pipeline(models, language)
        for start in range(0, len(missing), BATCH):
            batch = missing[start : start + BATCH]
            for text, document in zip(batch, pipeline.bulk_process(batch), strict=True):
                trees[text] = Tree(text, tuple(_words(text, document)))
                _store(entries[text], trees[text])
    return trees


def _lacking(models: Path, language: str) -> list[str]:
    lacking = [f"{language}/{name}/*.pt" for name in _PROCESSORS if not any((models / language / name).glob("*.pt"))]
    return lacking if (models / "resources.json").is_file() else ["resources.json", *lacking]


def _published_models(language: str, mend: bool = False) -> Path:
    """Stanza's own folder, into which its default models are downloaded on first use. It skips what is whole."""
    import filelock
    import stanza

    models = Path(stanza.resources.common.DEFAULT_MODEL_DIR)
    if mend or _lacking(models, language):
        try:
            models.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(models / "claimbench.lock"):
                if mend or _lacking(models, language):
                    stanza.download(language, model_dir=str(models), processors=",".join(_PROCESSORS))
        except Exception as error:  # Stanza passes on the errors of several HTTP clients
            raise Unavailable(
                f"Stanza's models for {language!r} could not be downloaded ({error}). "
                "Point --stanza-dir=DIR at a local copy"
            ) from error
    return models


def _content(models: Path, language: str) -> list[str]:
    if lacking := _lacking(models, language):
        raise InputError(f"{models} is not a folder of Stanza models: it lacks {', '.join(lacking)}")
    try:
        paths = [models / "resources.json", *sorted((models / language).glob("*/*.pt"))]
        return [f"{path.relative_to(models).as_posix()} {files.file_digest(path)}" for path in paths]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


def _pipeline(models: Path, language: str) -> Any:
    import stanza

    try:
        # On the CPU, so that a parse does not depend on the device and leaves the GPU to the models under test.
        return stanza.Pipeline(
            language,
            dir=str(models),
            processors=",".join(_PROCESSORS),
            tokenize_no_ssplit=True,
            download_method=None,
            use_gpu=False,
            logging_level="ERROR",
        )
    except Exception as error:  # a damaged or missing model fails in whichever way torch or Stanza meets it
        raise _Unloadable(f"Stanza cannot load its {language!r} models from {models}: {error}") from error


def _words(text: str, document: Any) -> Iterator[Word]:
    before = 0
    for sentence in document.sentences:
        for token in sentence.tokens:
            spans = word_spans(text, (token.start_char, token.end_char), [word.text for word in token.words])
            for word, span in zip(token.words, spans, strict=True):
                head = word.head and before + word.head
                lemma = (word.lemma or word.text).lower()
                yield Word(before + word.id, lemma, word.upos, head, word.deprel, word.feats or "", span)
        before += len(sentence.words)


def _load(entry: Path, text: str) -> Tree | None:
    try:
        stored = json.loads(entry.read_bytes())
        if stored["digest"] != files.digest([text, stored["words"]]):
            return None
        words = (word | {"span": word["span"] and tuple(word["span"])} for word in stored["words"])
        return Tree(text, tuple(Word(**word) for word in words))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _store(entry: Path, tree: Tree) -> None:
    words = [vars(word) for word in tree.words]
    with contextlib.suppress(OSError):  # a full or read-only cache costs only time
        files.write_text(entry, json.dumps({"words": words, "digest": files.digest([tree.text, words])}))
