"""Checkpoints as people save them: with parts left out, or at odds with each other."""

import json
import shutil
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
import tiny
import transformers as tf
from test_models import TARGETS, edit_config

import claimbench
from claimbench.errors import InputError
from claimbench.models.devices import Runtime
from claimbench.models.finding.source import COMMON_WORDS, describe
from claimbench.models.on_disk import OnDisk
from claimbench.runner.provenance import model_facts
from claimbench.support.cache import Cache

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ENGLISH, GERMAN = COMMON_WORDS["en"].split(), COMMON_WORDS["de"].split()


def embed(folder, **options):
    return claimbench.embed(folder, TARGETS.texts, TARGETS.spans, device="cpu", **options)


@pytest.fixture
def bare(tiny_model, tmp_path):
    """A copy without its tokenizer."""
    tokenizer_files = shutil.ignore_patterns("*token*", "vocab*", "*.spm")
    return lambda family="bert": shutil.copytree(tiny_model(family), tmp_path / family, ignore=tokenizer_files)


def with_words(folder, words):
    (folder / "vocab.txt").write_text("\n".join([*SPECIALS, *words]), encoding="utf-8")
    return folder


@pytest.mark.parametrize("family", ["bert", "llama", "modernbert", "deberta", "gpt2", "t5", "marian"])
def test_a_model_without_a_tokenizer_says_so_or_takes_another(bare, tiny_model, family):
    folder = bare(family)
    with pytest.raises(InputError, match=r"no tokenizer files .* --tokenizer="):
        embed(folder)
    shutil.copy(tiny_model(family) / "tokenizer_config.json", folder)
    with pytest.raises(InputError, match="no tokenizer files"):
        embed(folder)
    np.testing.assert_array_equal(embed(folder, tokenizer=tiny_model(family)), embed(tiny_model(family)))


def test_a_named_tokenizer_is_in_the_cache_key(tiny_model, tmp_path):
    def identity(words):
        source = describe(str(tiny_model()), tokenizer=str(with_words(tmp_path, words)))
        return OnDisk(source, Runtime(Cache(tmp_path / "cache"))).identity

    assert identity(["a", "b"]) == identity(["a", "b"]) != identity(["b", "a"])


def test_a_tokenizer_that_cannot_be_the_models_is_refused(tiny_model, tmp_path):
    with pytest.raises(InputError, match="and the tokenizer has 2,005"):
        embed(tiny_model(), tokenizer=with_words(tmp_path, [f"w{n}" for n in range(2000)]))
    with pytest.raises(InputError, match=r"tokenizer '\./gone' is neither a folder"):
        embed(tiny_model(), tokenizer="./gone")


@pytest.mark.parametrize(
    ("words", "stated", "read_as"),
    [
        (["Bär", "bar"], None, "Bär"),
        (["Bär", "bar"], {"model_max_length": 96}, "Bär"),
        (["Bär", "bar"], {"do_lower_case": True}, "bar"),
        (["[UNUSED]", "bar"], None, "bar"),
    ],
)
def test_a_cased_vocabulary_is_lowercased_only_if_its_config_says_so(bare, words, stated, read_as):
    folder = with_words(bare(), words)
    if stated:
        (folder / "tokenizer_config.json").write_text(json.dumps(stated))
    assert tiny.model(folder).tokenizer.tokenize("Bär") == [read_as]


def test_tokens_past_the_embedding_matrix(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model("gpt2"), tmp_path / "gpt2")
    tokenizer = tf.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"pad_token": "[PAD]"})
    tokenizer.add_tokens(["wombat"])
    tokenizer.save_pretrained(folder)
    np.testing.assert_allclose(embed(folder), embed(tiny_model("gpt2")), atol=1e-5)
    with pytest.raises(InputError, match="token for which the model has no embedding"):
        claimbench.embed(folder, ["the wombat left"], [(0, 3)])


@pytest.mark.parametrize(
    ("family", "left_out"),
    [("bert", ["model_type"]), ("bert", ["model_type", "architectures"]), ("gpt2", ["model_type"])],
)
def test_a_config_without_its_type(tiny_model, tmp_path, family, left_out):
    folder = shutil.copytree(tiny_model(family), tmp_path / "old")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if k not in left_out}))
    np.testing.assert_array_equal(embed(folder), embed(tiny_model(family)))


def test_a_config_that_tells_nothing(bare):
    edit_config(folder := bare("gpt2"), model_type=None, architectures=None)
    with pytest.raises(InputError, match='add a "model_type"'):
        describe(str(folder))


@pytest.mark.parametrize(
    ("family", "changes", "objective"),
    [("bert", {"is_decoder": True}, "causal"), ("gemma3_text", {"use_bidirectional_attention": True}, "masked")],
)
def test_a_setting_can_turn_the_objective(bare, family, changes, objective):
    edit_config(folder := bare(family), **changes)
    assert describe(str(folder)).objective == objective


def test_a_model_that_was_seen_before_is_described_without_torch(tiny_model):
    expected = describe(str(tiny_model("gemma3")))
    code = (
        "import sys; from claimbench.models.finding.source import describe; "
        "print(describe(sys.argv[1]), {'torch', 'transformers'} & set(sys.modules))"
    )
    said = subprocess.run([sys.executable, "-c", code, expected.name], capture_output=True, text=True, check=True)
    assert said.stdout.strip() == f"{expected} set()"


@pytest.mark.parametrize(
    ("words", "language"),
    [
        (ENGLISH + GERMAN[:3], ["en"]),
        (GERMAN + ENGLISH[:3], ["de"]),
        (ENGLISH + GERMAN, None),
        (ENGLISH + GERMAN[:10], None),
        (ENGLISH[:10], None),
        (["parce", "toujours"], None),
    ],
)
def test_the_vocabulary_tells_the_language_where_it_is_clear(bare, words, language):
    source = describe(str(with_words(bare(), words)))
    assert (source.language, source.language_from) == (language, language and "tokenizer")
    assert source.lacks("de") == (language == ["en"])
    assert not source.lacks("zh")


def test_what_is_stated_goes_before_the_vocabulary(bare, tmp_path):
    name = str(folder := with_words(bare(), ENGLISH))

    def recorded(listed=None):
        facts = model_facts(claimbench.Model(OnDisk(describe(name, listed), Runtime(Cache(tmp_path)))))
        return facts["language"], facts["language_from"]

    assert recorded({name: {"prefix": "x"}}) == (["en"], "tokenizer")
    (folder / "README.md").write_text("---\nlanguage: multilingual\n---\n")
    assert recorded() == (None, "unknown")
    (folder / "README.md").write_text("---\nlanguage: fr\n---\n")
    assert recorded() == (["fr"], "card")
    assert recorded({name: {"language": ["de"]}}) == (["de"], "listed")


def test_an_adapter_on_the_hub_is_pinned_with_its_base_and_tokenizer(tiny_model, tmp_path, monkeypatch):
    commits = {"we/adapter": "a" * 40, "we/base": "b" * 40, "we/words": "c" * 40}
    folders = {name: tmp_path / commit for name, commit in commits.items()}
    shutil.copytree(tiny_model(), folders["we/base"])
    tf.BertTokenizer(vocab=tiny.word_pieces()).save_pretrained(folders["we/words"])
    folders["we/adapter"].mkdir()
    (folders["we/adapter"] / "adapter_config.json").write_text('{"base_model_name_or_path": "we/base"}')

    def one_file(name, file, revision):
        if not (folders[name] / file).exists():
            raise huggingface_hub.errors.EntryNotFoundError(file)
        return folders[name] / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", one_file)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, revision, **_: tmp_path / revision)
    source = describe("we/adapter", tokenizer="we/words")
    assert (source.commit, source.base, source.layers) == ("a" * 40, f"we/base@{'b' * 40}", 2)
    checkpoint = source.checkpoint()
    assert [checkpoint.adapter, checkpoint.base, checkpoint.tokenizer] == list(folders.values())
