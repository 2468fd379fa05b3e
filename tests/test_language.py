"""Which models meet which data, and what a run says that it assumed."""

import itertools
import shutil

import pytest
from test_models import edit_weights

from claimbench.measures import JUDGED
from claimbench.models.finding import source

NOUNS = ["Bäcker", "Lehrer", "Fahrer", "Gärtner", "Maler", "Richter", "Förster", "Jäger"]
BOTH = "--claim=separable", "--claim=tag-forms", "--fail-on=errors"


def with_card(tiny_model, folder, code):
    shutil.copytree(tiny_model(), folder)
    (folder / "README.md").write_text(f"---\nlanguage: {code}\n---\n")
    return f"--model={folder}"


def judged(run):
    return {case.key.claim for case in run.record.cases if case.verdict in JUDGED}


@pytest.fixture
def german_pairs(tmp_path):
    rows = [f"Der {x} ruft den {y}.,Der {y} wird vom {x} gerufen.,{x}" for x, y in itertools.permutations(NOUNS, 2)]
    (tmp_path / "paare.csv").write_text("\n".join(["a,b,word_a", *rows]), encoding="utf-8")
    return f"--pairs={tmp_path / 'paare.csv'}", "--claim=separable"


def test_pairs_have_their_own_language(bench, tiny_model, tmp_path, german_pairs):
    german, english = (with_card(tiny_model, tmp_path / code, code) for code in ("de", "en"))
    unstated, stated = bench(german, *german_pairs), bench(german, *german_pairs, "--data-language=de")
    assert judged(unstated) == judged(stated) == {"separable"}
    assert "paare: The data was assumed" in unstated.text and "assumed" not in stated.text
    assert "paare is in de and the model in en" in bench(english, *german_pairs, "--data-language=de").text


def test_a_renamed_model_is_gated_on_pairs_in_its_own_language(bench, tiny_model, tmp_path, german_pairs):
    kept = f"--model={tiny_model(seed=1)}"
    bench(kept, with_card(tiny_model, tmp_path / "old", "de"), *german_pairs, out="base")
    new = with_card(tiny_model, tmp_path / "new", "de")
    edit_weights(tmp_path / "new", lambda weights: {name: each * 0 for name, each in weights.items()})
    assert bench(kept, new, *german_pairs, f"--baseline={tmp_path / 'base'}").code == 1


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_a_run_says_first_what_was_assumed_or_forced(bench, tiny_model, tmp_path, monkeypatch):
    model = f"--model={tiny_model()}"
    unknown, forced = bench(model, *BOTH, out="unknown"), bench(model, *BOTH, "--language=de")
    assert (judged(unknown), judged(forced)) == ({"separable", "tag-forms"}, {"tag-forms"})
    assert unknown.text.index("No single language is known") < unknown.text.index("Passivization and negation")
    assert "The language is de, because --language says so" in forced.text

    monkeypatch.setattr(source, "language_of_vocabulary", lambda tokens: ["en"])
    shutil.rmtree(tmp_path / "cache" / "models")
    assumed = bench(model, *BOTH)
    assert judged(assumed) == {"separable"} and "so en was assumed from the vocabulary" in assumed.text
    gated = bench(model, *BOTH, f"--baseline={tmp_path / 'unknown'}")
    assert gated.code == 0 and judged(gated) == judged(unknown), "a stored baseline keeps all of its cases"


@pytest.mark.slow
def test_a_checkpoint_without_a_tokenizer_takes_a_named_one(bench, tiny_model, tmp_path):
    shutil.copytree(tiny_model(), tmp_path / "bare", ignore=shutil.ignore_patterns("token*", "vocab*", "special*"))
    bare, claims = f"--model={tmp_path / 'bare'}", ("--claim=separable", "--claim=tag-class-certain")
    refused = bench(bare, *claims)
    assert refused.code == 4 and "--tokenizer=" in refused.text
    named, whole = bench(bare, *claims, f"--tokenizer={tiny_model()}"), bench(f"--model={tiny_model()}", *claims)
    assert [case.values for case in named.record.cases] == [case.values for case in whole.record.cases]
