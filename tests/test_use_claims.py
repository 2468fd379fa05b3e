"""The study `use`: on a network that is wired by hand, on tiny ones of real families, and through the command."""

import functools

import pytest
import tiny
import torch
import toy
import transformers as tf
from planted_claims import verdict

from claimbench.models import on_disk
from claimbench.reporting.report import write_report
from claimbench.studies.use import data
from claimbench.studies.use.experiment import RIVALS, Experiment
from claimbench.studies.use.trials import divided


def test_a_used_and_an_unused_direction_are_both_read_and_get_opposite_verdicts():
    used, unused = (toy.experiment().used(role, 1) for role in ("verb", "object"))
    assert used.values["probe_accuracy"].value == unused.values["probe_accuracy"].value == 1
    assert (used.values["effect"].value, unused.values["effect"].value) == pytest.approx((1, 0), abs=0.01)
    assert (verdict("used", used), verdict("used", unused)) == ("holds", "fails")


def test_the_ceiling_shows_a_trace_that_no_shared_direction_carries():
    found = toy.experiment(by_lemma=True).used("verb", 1).values
    assert (found["effect"].value, found["ceiling"].value) == pytest.approx((0, 1), abs=0.01)


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("so-neither", "ef075f77eeef"),
        ("too-either", "9205b8591878"),
        ("who-acted", "f578a80200e4"),
        ("voice", "18f1a8e447ad"),
        ("number", "079c10397d41"),
    ],
)
def test_a_data_set_has_distinct_pairs_that_differ_in_the_cue_alone_and_never_changes(name, digest):
    pairs = data.load(name)
    assert len(set(pairs.items)) >= 300
    for first, second in (pair.variants for pair in pairs.items):
        words = list(zip(first.clause.split(), second.clause.split(), strict=True))
        cue = pairs.words_of_role.get("cue") or pairs.words_of_role["subject"]
        assert tuple(at for at, (one, other) in enumerate(words) if one != other) == cue
        assert first.word != second.word
        assert first.gap[0].removeprefix(first.clause) == second.gap[0].removeprefix(second.clause)
    assert pairs.digest[:12] == digest


@pytest.fixture(scope="module")
def speaker(tmp_path_factory):
    """The folder of a tiny model that has a token for each word of so-neither, and has learnt its continuations."""
    variants = [variant for pair in data.load("so-neither").items for variant in pair.variants]
    texts = [variant.word.join(variant.gap) for variant in variants]
    words = sorted({word.strip(",.") for text in texts for word in text.lower().split()})
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", ".", "a", *words]
    tokenizer = tf.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})

    @functools.cache
    def folder(steps=60):
        torch.manual_seed(0)
        config = tf.BertConfig(vocab_size=len(tokens), **tiny.ENCODER | {"num_hidden_layers": 3})
        network = tf.BertForMaskedLM(config).eval()
        optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
        inputs = tokenizer(["[MASK]".join(variant.gap) for variant in variants], return_tensors="pt")["input_ids"]
        labels = tokenizer(texts, return_tensors="pt")["input_ids"].where(inputs == tokenizer.mask_token_id, -100)
        for _ in range(steps):
            rows = torch.randperm(len(inputs))[:64]
            optimizer.zero_grad()
            network(input_ids=inputs[rows], labels=labels[rows]).loss.backward()
            optimizer.step()
        saved = tmp_path_factory.mktemp("speaker")
        network.save_pretrained(saved)
        tokenizer.save_pretrained(saved)
        return saved

    return folder


def test_editing_nothing_has_no_effect_and_replacing_every_position_has_all_of_it(speaker):
    model, pairs = tiny.model(speaker()), data.load("so-neither")
    fitted, edited, _ = divided(model, pairs.items, 24, 24, seed=0)
    assert not {trial.lemma for trial in fitted} & {trial.lemma for trial in edited}
    experiment = Experiment(model, fitted, edited, pairs.words_of_role)
    own, other = (
        model.cache_activations([trial.gaps[(row + side) % 2] for row, trial in enumerate(edited)]) for side in (0, 1)
    )

    def share(layer, source):
        with model.patch(layer, lambda _, batch: source.states[layer][batch.indexes]):
            return experiment.share(own.rerun()).value

    for layer in range(model.depth + 1):
        shares = [share(layer, source) for source in (own, other)]
        assert shares == pytest.approx([0, 1], abs=1e-4)
    assert experiment.used("cue", 0).values["effect"].value == pytest.approx(1, abs=1e-3)
    # The head reads the predicting position of the last layer, and nothing else there.
    last = {role: experiment.used(role, 3).values["ceiling"].value for role in ("prediction", "verb")}
    assert last == pytest.approx({"prediction": 1, "verb": 0}, abs=1e-4)
    assert experiment.used("prediction", 1, 2, 3).values["ceiling"].value == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    "family", ["bert", "distilbert", "roberta", "deberta", "modernbert", "gpt2", "llama", "gpt_neox", "gemma2", "mamba"]
)
def test_resuming_from_a_stored_layer_gives_what_a_whole_pass_does(tmp_path, tiny_model, family):
    by_type = family in tiny.BY_TYPE
    folder = tiny.from_config(family, tmp_path, auto=tf.AutoModelForCausalLM) if by_type else tiny_model(family)
    model, shift = tiny.model(folder), torch.linspace(-1, 1, tiny.WIDTH)
    cached = model.cache_activations([("the officer did not see the ", "."), ("some old editors saw ", " there.")])
    first_block, passes = model.origin.network().layers.blocks[0], []
    with model.patch(1, lambda state: state + shift):
        whole, inner = torch.stack([at_gap(model, each) for each in cached.tokens]), next(first_block.children())
        inner.forward = lambda *given, forward=inner.forward, **named: passes.append(1) or forward(*given, **named)
        cached.rerun()  # it may try first whether a pass can resume
        passes.clear()
        resumed = cached.rerun()
    assert not torch.allclose(whole, cached.logprobs, atol=1e-3)
    assert torch.allclose(resumed, whole, atol=1e-4) and not passes


@torch.no_grad()
def at_gap(model, tokens):
    return model.network(torch.tensor([tokens.fed])).logits[0, tokens.gap].log_softmax(0)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_an_edit_of_several_layers_gives_what_plain_hooks_do(tiny_model, family):
    model, shifts = tiny.model(tiny_model(family)), torch.randn(2, 2, 1, tiny.WIDTH)
    cached = model.cache_activations([("the officer did not see the ", "."), ("some editors saw ", ".")])
    first = model.network.bert.encoder.layer[0] if family == "bert" else model.network.transformer.h[0]

    def alone(row):
        with (
            first.register_forward_pre_hook(lambda _, given: (given[0] + shifts[0, row], *given[1:])),
            first.register_forward_hook(lambda _, __, state: state + shifts[1, row]),
        ):
            return at_gap(model, cached.tokens[row])

    with (
        model.patch(0, lambda state, batch: state + shifts[0, batch.indexes]),
        model.patch(1, lambda state, batch: state + shifts[1, batch.indexes]),
    ):
        found = cached.rerun()
    assert torch.allclose(found, torch.stack([alone(0), alone(1)]), atol=1e-4)


def test_the_rivals_are_many_and_are_spared_where_there_is_no_effect():
    experiment = toy.experiment()
    rivals = torch.stack([experiment._rival(number, 1, 1) for number in range(RIVALS)])
    assert len(rivals.unique(dim=0)) == 19 and (rivals @ experiment._direction(1, 1)[0]).abs().max() < 0.1
    spared = experiment.specific("object", 1, least_effect=0.1)
    assert list(spared.values) == ["effect"] and verdict("specific", spared) == "not applicable"


def verdicts(record):
    found = {}
    for case in record.cases:
        found.setdefault(case.key.claim, set()).add(case.verdict)
    return found


@pytest.mark.slow
def test_the_marker_selects_the_study_and_a_trace_that_is_not_used_fails_no_run(bench, speaker, tmp_path):
    run = bench(f"--model={speaker()}", "--language=en", "-m", "use", "--layers=1,2", report=True)
    found = verdicts(run.record)
    assert (run.code, set(found), found["behaves"]) == (0, {"behaves", "used", "harmless", "specific"}, {"holds"})
    assert "fails" in found["used"] and "warning" not in run.text.lower()
    assert {finding.standing for finding in run.record.findings} == {"extension"}
    table = (tmp_path / "out/tables/read-and-used.md").read_text()
    assert "all layers" in table and "Elazar" in table
    assert (tmp_path / "out/figures/effects.png").exists()
    assert (write_report(run.record, tmp_path / "all", all_figures=True).parent / "figures/read-and-used.png").exists()


def test_nothing_else_is_judged_in_a_model_that_does_not_behave(bench, speaker):
    run = bench(f"--model={speaker(steps=0)}", "--language=en", "--claim=behaves", "--claim=used")
    assert (run.code, verdicts(run.record)) == (0, {"behaves": {"fails"}, "used": {"not applicable"}})
    assert "the cue changes the odds of the two words by a factor of 1.0" in run.record.cases[-1].reason


@pytest.mark.parametrize(
    ("family", "reason"),
    [("marian", "no task for a translation model"), ("bart", "no head that predicts words"), ("gpt2", "lemmas can be")],
)
def test_a_model_that_cannot_take_part_is_not_applicable_and_says_why(bench, tiny_model, family, reason):
    run = bench(f"--model={tiny_model(family)}", "--language=en", "-m", "use")
    assert {(case.verdict, reason in case.reason) for case in run.record.cases} == {("not applicable", True)}


@pytest.mark.usefixtures("own_cache")
def test_a_head_that_ran_out_of_memory_is_tried_again(bench, speaker, monkeypatch):
    def short_of_memory(*_, **__):
        raise torch.OutOfMemoryError

    options = [f"--model={speaker(steps=0)}", "--language=en", "--claim=behaves"]
    on_disk.unload()
    with monkeypatch.context() as crowded:
        crowded.setattr(tf.AutoModelForMaskedLM, "from_pretrained", short_of_memory)
        [stopped] = bench(*options).record.cases
    assert stopped.verdict == "not applicable" and "does not fit" in stopped.reason
    on_disk.unload()  # as at the end of a process
    assert verdicts(bench(*options).record) == {"behaves": {"fails"}}


@pytest.mark.slow
@pytest.mark.usefixtures("own_cache")
def test_offloaded_weights_are_edited_like_any_others(bench, speaker, tmp_path, monkeypatch):
    options = [f"--model={speaker()}", "--language=en", "--claim=used", "--layers=1"]
    plain = bench(*options, out="plain").record.cases
    monkeypatch.setenv("CLAIMBENCH_CACHE", str(tmp_path / "another"))
    placed = ['--model-arg=device_map={"": "disk"}', f"--model-arg=offload_folder={tmp_path / 'disk'}"]
    effects = [
        [case.values["effect"].value for case in cases if case.values]
        for cases in (plain, bench(*options, *placed).record.cases)
    ]
    assert effects[0] and effects[1] == pytest.approx(effects[0], abs=1e-3)


def test_the_edits_go_on_where_the_cue_moves_the_odds_but_not_the_preferred_word(bench, speaker, tmp_path):
    network, tokenizer = tf.BertForMaskedLM.from_pretrained(speaker()), tf.AutoTokenizer.from_pretrained(speaker())
    network.cls.predictions.bias.data[tokenizer.convert_tokens_to_ids("so")] += 30
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "biased")
    found = verdicts(bench(f"--model={tmp_path / 'biased'}", "--language=en", "--claim=behaves", "--claim=used").record)
    assert found["behaves"] == {"fails"} and "not applicable" not in found["used"]
