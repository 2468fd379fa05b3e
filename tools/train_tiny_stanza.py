"""Train a tiny but real Stanza pipeline on generated trees: python tools/train_tiny_stanza.py FOLDER

It knows a few dozen words and serves only to test the parsing code, through --stanza-dir=FOLDER.
"""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

NOUNS = ("baker", "van", "otter", "pilot", "nurse", "dog", "clerk", "judge")
VERBS = {"chase": "chased", "follow": "followed", "start": "started", "help": "helped", "push": "pushed"}
PACKAGE = "tiny"
PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse")


class Word(NamedTuple):
    form: str
    lemma: str
    upos: str
    deprel: str
    head: str  # the name of another word, or "" for the root
    name: str = ""
    joined: bool = False  # written as one token with the word before


def noun_phrase(rng: random.Random, name: str, deprel: str) -> list[Word]:
    noun, owner = rng.choices(NOUNS, k=2)
    head = Word(noun, noun, "NOUN", deprel, "verb", name)
    if rng.random() < 0.7:
        return [Word("the", "the", "DET", "det", name), head]
    return [
        Word("the", "the", "DET", "det", f"{name} owner"),
        Word(owner, owner, "NOUN", "nmod:poss", name, f"{name} owner"),
        Word("'s", "'s", "PART", "case", f"{name} owner", joined=True),
        head,
    ]


def sentence(rng: random.Random) -> list[Word]:
    lemma, past = rng.choice(list(VERBS.items()))
    verb = Word(past, lemma, "VERB", "root", "", "verb")
    if rng.random() < 0.3:
        words = [*noun_phrase(rng, "patient", "nsubj:pass"), Word("was", "be", "AUX", "aux:pass", "verb"), verb]
        words += [Word("by", "by", "ADP", "case", "agent"), *noun_phrase(rng, "agent", "obl:agent")]
    else:
        can, did = Word("can", "can", "AUX", "aux", "verb"), Word("did", "do", "AUX", "aux", "verb")
        negator = Word("not", "not", "PART", "advmod", "verb")
        cannot, didnt = [can, negator._replace(joined=True)], [did, negator._replace(form="n't", joined=True)]
        helpers = rng.choice([[], [], [can], [did, negator], cannot, didnt])
        words = [*noun_phrase(rng, "agent", "nsubj"), *helpers, verb._replace(form=lemma) if helpers else verb]
        words += noun_phrase(rng, "patient", "obj") if rng.random() < 0.7 else []
    return [words[0]._replace(form="The"), *words[1:], Word(".", ".", "PUNCT", "punct", "verb")]


def tokens(words: list[Word]) -> Iterator[tuple[int, list[Word]]]:
    starts = [i for i, word in enumerate(words) if not word.joined]
    return ((start + 1, words[start:end]) for start, end in zip(starts, [*starts[1:], len(words)], strict=True))


def text(words: list[Word]) -> str:
    return "".join(word.form if word.joined or word.form == "." else f" {word.form}" for word in words).strip()


def conllu(words: list[Word]) -> str:
    ids = {word.name: i for i, word in enumerate(words, 1) if word.name} | {"": 0}
    lines = [f"# text = {text(words)}"]
    for first, parts in tokens(words):
        if len(parts) > 1:
            lines.append(f"{first}-{first + 1}\t{parts[0].form}{parts[1].form}" + "\t_" * 8)
        for i, word in enumerate(parts, first):
            lines.append(
                f"{i}\t{word.form}\t{word.lemma}\t{word.upos}\t{word.upos}\t_\t{ids[word.head]}\t{word.deprel}\t_\t_"
            )
    return "\n".join(lines) + "\n\n"


def train(models: Path, scratch: Path) -> None:
    from stanza.models import lemmatizer, mwt_expander, parser, tagger, tokenizer
    from stanza.utils.datasets import contract_mwt, prepare_tokenizer_data

    rng = random.Random(0)
    for part, count in (("train", 600), ("dev", 30)):
        sentences = [sentence(rng) for _ in range(count)]
        stem = scratch / part
        Path(f"{stem}.conllu").write_text("".join(map(conllu, sentences)), encoding="utf-8")
        Path(f"{stem}.txt").write_text("\n\n".join(map(text, sentences)) + "\n\n", encoding="utf-8")
        prepare_tokenizer_data.main([f"{stem}.txt", f"{stem}.conllu", "-o", f"{stem}.labels", "-m", f"{stem}.json"])
    train, dev = scratch / "train", scratch / "dev"
    contract_mwt.contract_mwt(f"{dev}.conllu", f"{dev}.contracted")

    def options(processor: str, settings: str, **paths: object) -> list[str]:
        (folder := models / "en" / processor).mkdir(parents=True, exist_ok=True)
        common = f"--shorthand=en_{PACKAGE} --save_name={PACKAGE}.pt --device=cpu {settings}".split()
        return [*common, f"--save_dir={folder}", *(f"--{name}={path}" for name, path in paths.items())]

    treebank = {"train_file": f"{train}.conllu", "eval_file": f"{dev}.conllu"}
    network = "--lang=en --no_pretrain --no_char --no_second_optim --optim=adam --lr=0.01 --num_layers=1 "
    network += "--hidden_dim=32 --deep_biaff_hidden_dim=32 --word_emb_dim=16 --tag_emb_dim=8 --dropout=0 "
    network += "--word_dropout=0 --augment_nopunct=0 "
    tokenizer.main(
        options(
            "tokenize",
            "--lang=en --steps=150 --eval_steps=150 --batch_size=16 --hidden_dim=24 --emb_dim=16 --lr0=0.01 "
            "--dropout=0 --unit_dropout=0 --feat_unit_dropout=0",
            txt_file=f"{train}.txt",
            label_file=f"{train}.labels",
            mwt_json_file=f"{train}.json",
            dev_txt_file=f"{dev}.txt",
            dev_label_file=f"{dev}.labels",
            dev_conll_gold=f"{dev}.conllu",
            conll_file=scratch / "tokenized.conllu",
        )
    )
    expanded = {"eval_file": f"{dev}.contracted", "gold_file": f"{dev}.conllu", "output_file": scratch / "mwt.conllu"}
    mwt_expander.main(options("mwt", "--lang=en --dict_only", **treebank | expanded))
    tagger.main(options("pos", network + "--max_steps=60 --eval_interval=60 --batch_size=32", **treebank))
    lemmatizer.main(options("lemma", "--dict_only", output_file=scratch / "lemmas.conllu", **treebank))
    parser.main(
        options(
            "depparse", network + "--max_steps=200 --eval_interval=200 --batch_size=200 --no_checkpoint", **treebank
        )
    )
    resources: dict[str, object] = {name: {PACKAGE: {}} for name in PROCESSORS} | {
        "lang_name": "English",
        "packages": {"default": dict.fromkeys(PROCESSORS, PACKAGE)},
    }
    (models / "resources.json").write_text(json.dumps({"en": resources}), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        train(Path(sys.argv[1]).resolve(), Path(folder))
