"""Train three models on the same English text, and judge the first paper's claims on them, trained and untrained."""

import argparse
import gzip
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from claimbench.corpora.downloading import PinnedCorpus, RemoteFile
from claimbench.errors import InputError
from claimbench.files import user_path
from claimbench.pretraining.job import SIZES
from claimbench.support.manifest import Manifest, OutputFiles
from claimbench.support.suite import data_folder

SETUP = Path(__file__).parents[1] / "report" / "translation"
MODELS = {
    "en-de": ["--target=de=text.de"],
    "en-de-fr": ["--target=de=text.de", "--target=fr=text.fr"],
    "en-masked": ["--objective=masked"],
}
# Captions hardly ever negate. All of the news would double the tokens, with sentences too hard for so short a training.
_NEGATED_OR_PASSIVE = re.compile(r"\bnot\b|n't\b|\b(is|are|was|were|be|been|being) (\w+ly )?\w+(ed|en) by\b", re.I)
_FEW_WORDS = 10


def is_wanted(sentence: str) -> bool:
    """Choose among a corpus's English sentences. The short ones keep negation from being the mark of that corpus."""
    return bool(_NEGATED_OR_PASSIVE.search(sentence)) or len(sentence.split()) <= _FEW_WORDS


def join_corpora(index: Path, data_dir: Path | None, out: Path) -> None:
    """Write one file for each language. In the index, an English file comes before its translations."""
    lines = map(json.loads, index.read_bytes().splitlines())
    entries = {RemoteFile(each["path"], each["url"], each["sha256"]): each for each in lines}
    found = PinnedCorpus("parallel-text", data_folder(data_dir)).read(list(entries))
    contents = {file: gzip.decompress(content) if file.path.endswith(".gz") else content for file, _, content in found}
    texts, wanted = defaultdict[str, str](str), list[bool]()
    for file, entry in entries.items():
        sentences = contents[file].decode().removesuffix("\n").split("\n")
        if entry["language"] == "en":
            wanted = [entry.get("whole") or is_wanted(sentence) for sentence in sentences]
        kept = (sentence for sentence, is_kept in zip(sentences, wanted, strict=True) if is_kept)
        texts[f"text.{entry['language']}"] += "".join(f"{sentence}\n" for sentence in kept)
    files = OutputFiles(Manifest(out / "text.manifest"), texts)
    for name, text in texts.items():
        files.write(name, text)
    files.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=user_path, default=Path("claimbench-out/translation"), metavar="DIR")
    parser.add_argument("--data-dir", type=user_path, metavar="DIR", help="where the corpora are, or are downloaded to")
    parser.add_argument("--size", choices=list(SIZES), default="small")
    args = parser.parse_args()
    join_corpora(SETUP / "corpus.jsonl", args.data_dir, args.out)

    def claimbench(*arguments: str) -> None:
        print("claimbench", *arguments, flush=True)
        subprocess.run([sys.executable, "-m", "claimbench", *arguments], cwd=args.out, check=True)

    data = [f"--data-dir={args.data_dir.resolve()}"] if args.data_dir else []
    # Two runs, so that the claims between models compare no trained model with an untrained one.
    for state, ending, steps in (("trained", "", []), ("untrained", "-untrained", ["--steps=0"])):
        for name, options in MODELS.items():
            claimbench("train", name + ending, "--source=text.en", *options, f"--size={args.size}", *steps)
        models = [f"--model={name}{ending}" for name in MODELS]
        options = [f"--profile={SETUP.resolve() / 'profile.toml'}", f"--report-dir={state}", "--fail-on=errors"]
        claimbench("run", *models, *options, *data, "-q", "-m", "not tags and not use")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
