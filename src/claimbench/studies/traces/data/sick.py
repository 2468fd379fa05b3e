"""SICK's voice and negation pairs (Marelli et al., 2014): the corpus, found or downloaded, joined to our index.

The index holds no text, and fixes the targets so that no result shifts with a parser's version.
tools/build_sick_index.py writes it: a header line, then one JSON line for each sentence pair.
"""

import json
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from claimbench.corpora.downloading import RemoteFile, download
from claimbench.errors import InputError, Unavailable
from claimbench.files import digest
from claimbench.studies.traces.data.pairs import Pair, PairSet
from claimbench.support.suite import FIXTURES, data_folder

URL = "https://zenodo.org/record/2787612/files/SICK.zip?download=1"
SHA256 = "da272af924399fc2de4889ed55383e38822c10d16c4a949a89d597d09a0b7912"
SEMEVAL_FILES = ("SICK_train.txt", "SICK_trial.txt", "SICK_test_annotated.txt")
_COLUMNS = ("pair_ID", "sentence_A", "sentence_B")
ORIGIN = "SICK (Marelli et al., 2014; CC BY-NC-SA 3.0), with pairs and target words found by rule from spaCy's parses."


def present(data_dir: Path | None) -> Path | None:
    """SICK.txt or SICK.zip in the folder, or the folder if it has SemEval's three parts."""
    folder = data_folder(data_dir)
    whole = next((folder / name for name in ("SICK.txt", "SICK.zip") if (folder / name).is_file()), None)
    return whole or (folder if all((folder / name).is_file() for name in SEMEVAL_FILES) else None)


def locate(data_dir: Path | None) -> Path:
    """Give the path of the corpus, and download it unless it is present."""
    folder = data_folder(data_dir)
    if folder.is_file():
        raise InputError(f"--data-dir names the folder that holds SICK.txt or SICK.zip, but {folder} is a file")
    if found := present(data_dir):
        return found
    lacking = [name for name in SEMEVAL_FILES if not (folder / name).is_file()]
    try:
        return _download(folder)
    except Unavailable as error:
        if len(lacking) == len(SEMEVAL_FILES):
            raise
        raise Unavailable(f"Of SemEval's three files, {folder} lacks {' and '.join(lacking)}. {error}") from error


def _download(folder: Path) -> Path:
    try:
        download([RemoteFile("SICK.zip", URL, SHA256)], folder, "SICK")
    except Unavailable as error:
        raise Unavailable(
            f"SICK could not be downloaded. Get it from {URL} and put SICK.zip or SICK.txt in {folder}, "
            f"or name its folder with --data-dir=DIR. The cause: {error}"
        ) from error
    return folder / "SICK.zip"


def read(path: Path) -> dict[str, tuple[str, str]]:
    """Read each pair's two sentences by its id, with runs of white space made single."""
    if path.is_dir():
        return {id_: pair for name in SEMEVAL_FILES for id_, pair in read(path / name).items()}
    try:
        text = (_unzipped(path) if path.suffix == ".zip" else path.read_bytes()).decode("utf-8-sig")
        rows = [line.split("\t") for line in text.splitlines() if line.strip()]  # SICK has no quoting
    except (OSError, UnicodeDecodeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read as SICK, a UTF-8 text file or a zip of it: {error}") from error
    header = [name.strip() for name in rows[0]] if rows else []
    if missing := [name for name in _COLUMNS if name not in header]:
        raise InputError(
            f"{path} is not SICK as published: its first line, split at tabs, has no column {', '.join(missing)}"
        )
    columns = [header.index(name) for name in _COLUMNS]
    cells = ([" ".join(row[column].split()) for column in columns] for row in rows[1:] if len(row) > max(columns))
    return {pair_id: (first, second) for pair_id, first, second in cells if pair_id}


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if PurePosixPath(member).name == "SICK.txt":
                return archive.read(member)
    raise InputError(f"{path} holds no SICK.txt")


def index_path(name: str) -> Path:
    return FIXTURES / f"{name}.jsonl"


def fingerprint(a: str, b: str) -> str:
    return digest([a, b])[:12]


def load(name: str, alternation: str, size: int | None, data_dir: Path | None) -> PairSet:
    path = locate(data_dir)
    corpus = read(path)
    header, *entries = map(json.loads, index_path(name).read_text(encoding="utf-8").splitlines())
    items = []
    for entry in entries[:size]:
        sentences = corpus.get(entry["id"])
        if sentences is None:
            raise _not_the_indexed_corpus(path, f"it has no pair {entry['id']}")
        a, b = sentences if entry["a"] == "A" else sentences[::-1]
        if fingerprint(a, b) != entry["hash"]:
            raise _not_the_indexed_corpus(path, f"the sentences of pair {entry['id']} differ")
        items += [
            Pair(a, b, role, tuple(span_a), tuple(span_b), f"#{lemma_group}")
            for role, span_a, span_b, lemma_group in entry["targets"]
        ]
    return PairSet(name, tuple(items), ORIGIN, dropped=header["dropped"], alternation=alternation)


def _not_the_indexed_corpus(path: Path, difference: str) -> InputError:
    return InputError(
        f"{path} is not the SICK that claimbench indexed: {difference}. Use the whole, unedited corpus: {URL}"
    )
