"""The text that `claimbench train` reads, and the batches that it makes of it."""

import gzip
import hashlib
import json
import runpy
import tracemalloc

import made_up_languages
import numpy as np
import pytest
from made_up_languages import english, translated

from claimbench.cli import main
from claimbench.errors import InputError
from claimbench.pretraining.aligned_text import AlignedText
from claimbench.pretraining.batches import IGNORED, Batches, Examples
from claimbench.pretraining.job import Job
from claimbench.pretraining.vocabulary import END, MASK, START, TokenFile, Vocabulary
from claimbench.support import suite

SENTENCES = [f"Das Mädchen Nummer {number} grüßt." for number in range(40)]
CLEAN = "".join(f"{each}\n" for each in SENTENCES)


def read(folder, *languages, encoding="utf-8"):
    targets = {each: folder / f"{each}.txt" for each in languages}
    return AlignedText.read(Job(folder / "en.txt", targets, "tiny", 1, encoding=encoding))


@pytest.mark.parametrize(
    ("saved", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), "utf-8"),
        (CLEAN.rstrip().encode(), "utf-8"),
        (f"{CLEAN}\n \n".encode(), "utf-8"),
        (CLEAN.replace("\n", " \t\n").replace("ä", "a\u0308").replace("r ", "r\u00a0").encode(), "utf-8"),
        (CLEAN.replace("\n", "\r\n").encode("utf-16"), "utf-16"),
        (CLEAN.encode("cp1252"), "cp1252"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved, encoding):
    (tmp_path / "en.txt").write_bytes(CLEAN.encode())
    clean = read(tmp_path)
    (tmp_path / "en.txt").write_bytes(saved)
    (tmp_path / "xx.txt").write_bytes(CLEAN.encode(encoding))
    found = read(tmp_path, "xx", encoding=encoding)
    assert list(found.source.sentences(found.length)) == SENTENCES
    assert found.source.digest == clean.source.digest and (found.held_out == clean.held_out).all()


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (b"", [], "xx.txt is empty"),
        (b"\xef\xbb\xbf\r\n \n", [], "xx.txt is empty"),
        (None, [], "xx.txt: no such file"),
        (CLEAN.encode() + b"more\n", [], "en.txt has 40 lines and xx.txt has 41"),
        (b"\n" + CLEAN.encode(), [], "en.txt has 40 lines and xx.txt has 41"),
        (CLEAN.replace("\n", "\r").encode(), [], "In line 1 of xx.txt, a carriage return stands without a line feed"),
        (b"a\nb\n" + CLEAN.encode("cp1252"), [], "xx.txt, line 3: not utf-8 text (the byte 0xe4)"),
        (CLEAN.encode("utf-16"), [], "xx.txt, line 1: not utf-8 text"),
        (gzip.compress(CLEAN.encode()), [], "xx.txt is compressed"),
        (b"word " * 30_000, [], "xx.txt, line 1: over 100,000 characters"),
        (CLEAN.encode(), ["--encoding=cp1252"], "en.txt: the file is UTF-8"),
        (CLEAN.encode(), ["--encoding=utf-16"], "en.txt"),
        (CLEAN.encode(), ["--target=xx=xx.txt"], "names xx twice"),
        (CLEAN.encode(), ["--target=yy.txt"], "must be LANG=FILE"),
        (CLEAN.encode(), ["--steps=-1"], "--steps must be 0 or more"),
        (CLEAN.encode(), ["--seed=-1"], "--seed must be a whole number"),
        (CLEAN.encode(), ["--language=nonsense"], "no language's code"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_input_is_refused_by_name_before_any_work(tmp_path, monkeypatch, capsys, target, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "en.txt").write_bytes(CLEAN.encode())
    if target is not None:
        (tmp_path / "xx.txt").write_bytes(target)
    assert main(["train", "out", "--source=en.txt", "--target=xx=xx.txt", *options]) == 4
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_few_sentences_are_refused_however_often_they_recur(tmp_path):
    made_up_languages.write(tmp_path, SENTENCES[:5] * 100)
    with pytest.raises(InputError, match="has 5 different sentences; 20 are needed"):
        read(tmp_path)


def test_no_held_out_sentence_is_trained_on_and_the_source_alone_decides_which(tmp_path):
    made_up_languages.write(tmp_path, [*SENTENCES, "", *SENTENCES])
    text = read(tmp_path, "xx", "yy")
    held_out, training = (list(text.source.at(mask)) for mask in (text.held_out, text.training))
    assert (len(held_out), len(training)) == (4, 72) and sorted({*held_out, *training}) == sorted(SENTENCES)
    assert not {*held_out} & {*training} and (read(tmp_path).held_out == text.held_out).all()


def batches(folder, *languages):
    text = read(folder, *languages)
    vocabulary = Vocabulary.learn(text, 400)
    targets = {
        vocabulary.flags[language]: TokenFile.write(file, text.length, vocabulary.target, folder)
        for language, file in text.targets.items()
    }
    examples = Examples.of(TokenFile.write(text.source, text.length, vocabulary.source, folder), targets, text.training)
    return text, Batches(examples, tokenizer := vocabulary.for_transformers(), 100, seed=0), tokenizer


def test_an_epoch_has_each_pair_once_with_the_flag_on_the_decoder_alone(tmp_path):
    too_long = " ".join(map(str, range(300)))
    made_up_languages.write(tmp_path, [*english(100), "", too_long, "a <mask> </s> <2yy> <pad> stays text"])
    (text, epoch, tokenizer), seen = batches(tmp_path, "xx", "yy"), []
    for step in range(len(epoch)):
        batch = epoch[step]
        assert batch["input_ids"].numel() <= 100
        for ids, mask, inputs, labels in zip(*batch.values(), strict=True):
            ids, labels = ids[mask.bool()].tolist(), labels[labels != IGNORED].tolist()
            assert (ids[0], ids[-1], labels[-1]) == (START, END, END)
            assert not {*ids[1:-1]} & {*tokenizer.all_special_ids} and inputs[1 : len(labels)].tolist() == labels[:-1]
            seen.append(tuple(map(tokenizer.decode, (ids[1:-1], inputs[:1], labels[:-1]))))
    sources = [each for each in text.source.at(text.training) if each != too_long]
    assert any("stays text" in each for each in sources)
    assert sorted(seen) == sorted((each, f"<2{to}>", translated(each, to)) for each in sources for to in ("xx", "yy"))


def test_a_masked_batch_hides_words_and_no_special_token(tmp_path):
    made_up_languages.write(tmp_path, english())
    _, epoch, _ = batches(tmp_path)
    ids, labels = (np.concatenate([epoch[at][name].flatten() for at in range(60)]) for name in ("input_ids", "labels"))
    chosen = labels != IGNORED
    assert labels[chosen].min() > MASK and chosen[ids == MASK].all()
    assert chosen.sum() / (chosen | (ids > MASK)).sum() == pytest.approx(0.15, abs=0.02)


@pytest.mark.slow
def test_memory_grows_with_the_lines_and_not_with_their_text(tmp_path):
    def peak(count):
        line = " ".join(english(20))
        (tmp_path / "en.txt").write_text("".join(f"{number} {line}\n" for number in range(count)))
        tracemalloc.start()
        batches(tmp_path)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small, large = peak(4_000), peak(24_000)
    assert (large - small) / 20_000 < 250 < (tmp_path / "en.txt").stat().st_size / 24_000 / 2


def test_the_experiments_corpora_are_joined_in_order_and_checked(tmp_path):
    join = runpy.run_path(str(suite.ROOT / "tools" / "translation_experiment.py"))["join_corpora"]
    long = "and on " * 6
    files = {"a/1.en.gz": gzip.compress(f"{long}\n".encode()), "a/1.de": b"1\n"}
    files |= {"a/2.en": f"short\n{long}\n{long}not\n{long}was seen by\n".encode(), "a/2.de": b"2\n3\n4\n5\n"}
    (tmp_path / "a").mkdir()
    with (index := tmp_path / "index.jsonl").open("w") as lines:
        for path, content in files.items():
            (tmp_path / path).write_bytes(content)
            entry = {"language": path.split(".")[1], "path": path, "sha256": hashlib.sha256(content).hexdigest()}
            print(json.dumps(entry | {"url": "", "whole": path.endswith(".gz")}), file=lines)
    join(index, tmp_path, tmp_path / "out")
    assert (tmp_path / "out" / "text.en").read_text() == f"{long}\nshort\n{long}not\n{long}was seen by\n"
    assert (tmp_path / "out" / "text.de").read_text() == "1\n2\n4\n5\n"
    (tmp_path / "a/2.de").write_text("drei\n")
    with pytest.raises(InputError, match=r"2\.de is not the file that parallel-text indexes"):
        join(index, tmp_path, tmp_path / "out")
