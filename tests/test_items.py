"""Which sentences go wrong: in the terminal, failures.csv, the page, the gate and Python."""

import base64
import csv
import gzip
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from agreeing import BAD, GOOD
from records import case, record, value
from safetensors.torch import load_file
from test_models import edit_weights
from transformers import AutoTokenizer

import claimbench
from claimbench.cli import main
from claimbench.errors import InputError
from claimbench.measures import Items
from claimbench.results.failures import flips
from claimbench.results.record import save
from claimbench.results.run import ClaimInfo

SAMPLE = Path(__file__).parent / "samples" / "results-with-items.json"
PLANTED = [5, 40, 77]
SWAPPED = [(bad, good) if at in PLANTED else (good, bad) for at, (good, bad) in enumerate(zip(GOOD, BAD, strict=True))]


def pairs_file(folder, pairs, nouns="lemma"):
    with (folder / "mine.csv").open("w", newline="", encoding="utf-8") as stream:
        rows = [(*pair, good.split()[1].removesuffix("s")) for pair, good in zip(pairs, GOOD, strict=True)]
        csv.writer(stream).writerows([("good", "bad", nouns), *rows])
    return f"--pairs={folder / 'mine.csv'}"


def failures_in(folder):
    return list(csv.DictReader((folder / "failures.csv").read_text(encoding="utf-8").splitlines()))


def page_text(folder):
    """All that the page holds, with its packed parts opened."""
    page = (folder / "index.html").read_text(encoding="utf-8")
    packed = re.findall(r'id="\w+-data">([^<]*)', page)
    assert len(packed) == 2
    return page + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)


def test_planted_rows_come_first_everywhere(bench, agreeing_model, tmp_path):
    options = pairs_file(tmp_path, SWAPPED, "group"), f"--model={agreeing_model()}", "--claim=prefers"
    run = bench(*options, report=True)
    lines, out = {at + 2 for at in PLANTED}, tmp_path / "out"
    rows = failures_in(out)
    assert {int(row["item"]) for row in rows} == lines and len(rows) == 3
    assert all(BAD[int(row["item"]) - 2] in row["text"] and row["score"] == "0.0" for row in rows)
    assert [float(row["margin"]) for row in rows] == sorted(float(row["margin"]) for row in rows)
    section = (out / "index.html").read_text().partition('<section id="items">')[2].partition("</section>")[0]
    assert re.findall(r"line (\d+)", section) == [row["item"] for row in rows]
    assert [(each.item, each.text) for each in run.record.failures()] == [(int(r["item"]), r["text"]) for r in rows]
    assert BAD[PLANTED[0]] not in (out / "results.json").read_text()

    # With -v the terminal shows them too.
    many = [pair[::-1] if at % 2 else pair for at, pair in enumerate(zip(GOOD, BAD, strict=True))]
    run = bench(pairs_file(tmp_path, many), *options[1:], "-v", report=True)
    failure = run.text.partition("short test summary")[0]  # where CI is set, pytest repeats the message there
    shown = re.findall(r"0\.00  line (\d+): (.*)", failure.partition("Its worst items")[2])
    assert shown == [(row["item"], row["text"]) for row in failures_in(out)[:3]]
    assert all(int(line) % 2 for line, _ in shown) and len(failures_in(out)) == len(GOOD) // 2


def test_the_gate_names_the_damaged_group(bench, agreeing_model, tmp_path):
    damaged = shutil.copytree(agreeing_model(), tmp_path / "damaged")
    one, other = AutoTokenizer.from_pretrained(damaged).convert_tokens_to_ids(["wolf", "wolfs"])
    embeddings = load_file(damaged / "model.safetensors")["transformer.wte.weight"].clone()
    embeddings[[one, other]] = embeddings[[other, one]]
    edit_weights(damaged, lambda weights: weights | {"transformer.wte.weight": embeddings})
    options = pairs_file(tmp_path, SWAPPED), "--claim=prefers"
    old = bench(*options, f"--model={agreeing_model()}", out="old").record
    gated = [*options, f"--baseline={tmp_path / 'old'}"]
    assert bench(*gated, f"--model={agreeing_model()}", out="same").code == 0

    run = bench(*gated, f"--model={damaged}", report=True)
    assert run.code == 1 and "7 items went wrong and 1 right; they gather in wolf (7 of 7)" in run.text
    assert "1.00 -> 0.00  line " in run.text and "they gather in wolf" in page_text(tmp_path / "out")
    rows = failures_in(tmp_path / "out")
    assert [(row["group"] == "wolf", row["before"], row["flipped"]) for row in rows] == (
        [(True, "1.0", "yes")] * 7 + [(False, "0.0", "")] * 2
    )
    found = run.record.failures(claimbench.compare(old, run.record))
    assert [each.item for each in found] == [int(row["item"]) for row in rows]

    save(replace(old, cases=tuple(replace(each, items=None) for each in old.cases)), tmp_path / "older.json")
    run = bench(*options, f"--model={damaged}", f"--baseline={tmp_path / 'older.json'}", out="older")
    assert "no flips can be shown" in run.text and "17 cases were compared" in run.text


def scored(scores):
    ids = tuple(map(str, range(len(scores))))
    items = Items("accuracy", ids, tuple(map(float, scores)), tuple(f"group {int(at) // 10}" for at in ids))
    return replace(case(value(sum(scores) / len(scores), 0.1, paired=False)), items=items)


def test_noise_excuses_scattered_flips_but_not_the_loss_of_a_group():
    before = [at % 34 != 9 for at in range(200)]
    was, scattered = scored(before), scored([at % 17 > 0 for at in range(200)])
    gathered = scored([right and at // 10 != 3 for at, right in enumerate(before)])
    found = [flips(was, now, ClaimInfo(), 0.01).gatherings for now in (scattered, gathered)]
    assert found == [(), (("group 3", 10, 10),)]
    assert [len(claimbench.compare(record(was), record(now)).regressions) for now in (scattered, gathered)] == [0, 1]
    assert not claimbench.compare(record(was), record(gathered), tolerance=0.06).regressions


def test_no_text_leaves_every_sentence_out(bench, agreeing_model, tmp_path, capfd):
    def has_text(folder):
        texts = [path.read_text(errors="ignore") for path in folder.rglob("*") if path.is_file()]
        return any(sentence in text for text in [*texts, page_text(folder)] for sentence in GOOD)

    options = pairs_file(tmp_path, list(zip(BAD, GOOD, strict=True))), f"--model={agreeing_model()}", "-v"
    assert "the " in bench(*options, report=True).text and has_text(tmp_path / "out")
    assert main(["report", str(tmp_path / "out"), f"--report-dir={tmp_path / 'again'}"]) == 0
    assert failures_in(tmp_path / "again") == failures_in(tmp_path / "out")
    capfd.readouterr()
    assert main(["report", str(tmp_path / "out"), f"--report-dir={tmp_path / 'again'}", "--no-text", "-v"]) == 0
    printed = capfd.readouterr().out + bench(*options, "--no-text", report=True).text
    assert not any(sentence in printed for sentence in GOOD) and "0.00  line " in printed
    assert not has_text(tmp_path / "again") and not has_text(tmp_path / "out")
    assert len(failures_in(tmp_path / "out")) >= len(GOOD)


def test_a_sentence_stays_text(evaluate, tiny_model, tmp_path):
    sentences = ["=1+1", "<img src=x onerror=alert(1)>", "a | *b* [c](d)", "\x1b[31mred"]

    def mine(model):
        return dict.fromkeys(sentences, 0.0)

    evaluate(tiny_model(), claims=claimbench.claim(at_least=0.5)(mine), report_dir=tmp_path / "out")
    assert {row["text"] for row in failures_in(tmp_path / "out")} == {"'=1+1", *sentences[1:3], " [31mred"}
    assert "<img src=x" not in (tmp_path / "out" / "index.html").read_text()
    assert r"a \| \*b\* \[c\](d)" in (tmp_path / "out" / "report.md").read_text()


def test_a_stored_record_with_items_opens_whole(tmp_path):
    stored = claimbench.load(SAMPLE)
    assert sorted(each.item for each in stored.failures()) == [at + 2 for at in PLANTED]
    [items] = (each.items for each in stored.cases if not each.key.variant)
    assert (len(items.ids), sum(items.scores), len(set(items.groups))) == (128, 125, 16)
    save(stored, tmp_path / "again.json")
    assert claimbench.load(tmp_path / "again.json") == stored


def test_damaged_scores_are_refused(tmp_path):
    save(record(scored([1, 0, 1])), path := tmp_path / "results.json")
    content = json.loads(path.read_text())
    content["cases"][0]["scores"]["packed"] = base64.b64encode(b"no zlib").decode()
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="items are damaged"):
        claimbench.load(path)
