"""Raw sentences through a real Stanza pipeline, trained here on generated trees."""

import argparse
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from claimbench.cli import prepare
from claimbench.corpora import parsing
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError, Unavailable
from claimbench.studies.traces.data.pairs_file import read_pairs
from claimbench.support import suite

needs_stanza = pytest.mark.skipif(not importlib.util.find_spec("stanza"), reason="needs Stanza: pip install stanza")
VAN = "The baker's van cannot start."
TEXTS = [VAN, "The dog chased the otter.", "The nurse didn't help the judge."]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stanza")
    script = Path(__file__).parents[1] / "tools" / "train_tiny_stanza.py"
    subprocess.run([sys.executable, script, folder], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    return folder


@pytest.fixture
def batches(monkeypatch):
    """The batches that reach Stanza."""
    import stanza

    seen, process = [], stanza.Pipeline.bulk_process
    monkeypatch.setattr(stanza.Pipeline, "bulk_process", lambda self, texts: seen.append(texts) or process(self, texts))
    return seen


def targets(pairs):
    return [(pair.role, pair.span_a, pair.span_b, pair.lemma) for pair in pairs.items]


def test_without_stanza_the_message_says_what_to_do(monkeypatch):
    def version(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "version", version)
    with pytest.raises(InputError, match="pip install stanza"):
        parsing.parse(TEXTS, Reading())


@needs_stanza
def test_folder_without_models(tmp_path):
    with pytest.raises(InputError, match=r"lacks resources\.json, de/tokenize/"):
        parsing.parse(TEXTS, Reading(stanza_dir=tmp_path, language="de"))


@needs_stanza
@pytest.mark.slow
@pytest.mark.xdist_group("stanza")
@pytest.mark.usefixtures("own_cache")
class TestRealPipeline:
    def test_multi_word_pieces_map_back_to_the_text(self, models):
        words = parsing.parse([VAN], Reading(stanza_dir=models))[VAN].words
        assert [VAN[slice(*word.span)] for word in words] == ["The", "baker", "'s", "van", "can", "not", "start", "."]

    def test_negation(self, models, tmp_path):
        (tmp_path / "n.csv").write_text(f"Affirmative;Negated\nThe baker's van can start.;  {VAN}\n")
        pairs = read_pairs(str(tmp_path / "n.csv"), Reading(stanza_dir=models))
        assert pairs.alternation == "negation"
        assert targets(pairs) == [("verb", (20, 25), (23, 28), "start"), ("subject", (12, 15), (12, 15), "van")]

    def test_passive_through_prepare(self, models, tmp_path):
        source, out = tmp_path / "p.csv", tmp_path / "roles.csv"
        source.write_text(
            "active,passive\nThe otter chased the otter.,The otter was chased by the otter.\n"
            "The dog helped the judge.,The judge was pushed by the dog.\n"
        )
        pairs = read_pairs(str(source), Reading(stanza_dir=models))
        assert (pairs.alternation, pairs.dropped) == ("passive", {"the main verbs differ": 1})
        assert targets(pairs)[1:] == [("subject", (4, 9), (28, 33), "otter"), ("object", (21, 26), (4, 9), "otter")]
        prepare.add_arguments(parser := argparse.ArgumentParser())
        assert prepare.run(parser.parse_args([str(source), f"--out={out}", f"--stanza-dir={models}"])) == 0
        assert read_pairs(str(out), Reading()).digest == pairs.digest

    def test_batched_and_cached(self, models, batches, monkeypatch):
        monkeypatch.setattr(parsing, "BATCH", 2)
        first = parsing.parse(TEXTS + TEXTS, Reading(stanza_dir=models))
        assert parsing.parse(TEXTS, Reading(stanza_dir=models)) == first
        assert batches == [TEXTS[:2], TEXTS[2:]]

    @pytest.mark.parametrize("damage", [lambda s: s[:40], lambda s: "[]", lambda s: s.replace("nsubj", "obj")])
    def test_damaged_entry_is_a_miss(self, models, batches, damage):
        first = parsing.parse(TEXTS, Reading(stanza_dir=models))
        entry = next((suite.cache_folder() / "parses").rglob("*.json"))
        entry.write_text(damage(entry.read_text()))
        assert parsing.parse(TEXTS, Reading(stanza_dir=models)) == first
        assert [len(batch) for batch in batches] == [3, 1]

    def test_key_is_the_content_of_the_models(self, models, batches, tmp_path):
        copy = shutil.copytree(models, tmp_path / "copy")
        for folder in (models, copy):
            parsing.parse(TEXTS, Reading(stanza_dir=folder))
        assert len(batches) == 1
        (copy / "en" / "depparse" / "tiny.pt").write_bytes(b"overwritten")
        with pytest.raises(InputError, match="Stanza cannot load"):
            parsing.parse(TEXTS, Reading(stanza_dir=copy))

    def test_unwritable_cache(self, models):
        suite.cache_folder().write_text("a file where the folder should be")
        assert list(parsing.parse(TEXTS, Reading(stanza_dir=models))) == TEXTS

    def test_default_folder_is_filled_once(self, models, tmp_path, monkeypatch):
        import stanza

        def offline(language, **settings):
            raise ConnectionError("offline")

        monkeypatch.setattr(stanza.resources.common, "DEFAULT_MODEL_DIR", str(tmp_path / "default"))
        monkeypatch.setattr(stanza, "download", offline)
        with pytest.raises(Unavailable, match=r"offline.*--stanza-dir="):
            parsing.parse(TEXTS, Reading())
        shutil.copytree(models, tmp_path / "default", dirs_exist_ok=True)
        assert list(parsing.parse(TEXTS, Reading())) == TEXTS

    def test_an_interrupted_download_is_resumed(self, models, tmp_path, monkeypatch):
        import stanza

        folder = shutil.copytree(models, tmp_path / "default")
        next((folder / "en" / "depparse").glob("*.pt")).write_bytes(b"cut short")
        monkeypatch.setattr(stanza.resources.common, "DEFAULT_MODEL_DIR", str(folder))
        monkeypatch.setattr(stanza, "download", lambda *_, **__: shutil.copytree(models, folder, dirs_exist_ok=True))
        assert list(parsing.parse(TEXTS, Reading())) == TEXTS
