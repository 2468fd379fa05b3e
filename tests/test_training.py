from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file
from tqdm import tqdm

from claimbench.models import devices
from claimbench.models.inference.gaps import loss as gap_loss
from claimbench.models.training import loop, trainable
from claimbench.studies.tags.data import tags_file
from claimbench.studies.tags.data.sentences import WORDS, TagItem
from claimbench.studies.tags.tuning import ANSWERS, Tuning, answer, gap

ITEMS = tags_file.standin().items[::25]
GAPS = [gap(item) for item in ITEMS]
NO_TAGS = ["ja", "ne", "nicht"]


def add_no_tags(model):
    return trainable.add_tokens(model.origin.network(), ANSWERS[4:7])


def examples_of(model):
    ids = model.word_ids(WORDS)
    return [(tokens, ids[answer(item) % 4]) for tokens, item in zip(model.tokenize_gaps(GAPS), ITEMS, strict=True)]


def tuning(folder, cache, **changes):
    settings = {"epochs": 2, "batch_size": 8, "learning_rate": 0.02} | changes
    return Tuning(tiny.in_run(folder, cache), ITEMS, ITEMS[:8], NO_TAGS, **settings)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet", "deberta", "modernbert"])
def test_the_head_at_the_mask_alone_equals_the_whole_model(tiny_model, family):
    add_no_tags(model := tiny.model(tiny_model(family)))
    cached = model.cache_activations(GAPS[:5])
    for tokens, found in zip(cached.tokens, cached.logprobs, strict=True):
        expected = model.network(input_ids=torch.tensor([tokens.fed])).logits[0, tokens.gap].log_softmax(0)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert [0 <= id_ < len(found) for (id_,) in model.word_ids(ANSWERS[:7])] == [True] * 7


def test_adding_tokens_never_shrinks_a_padded_matrix(tmp_path):
    loaded = tiny.model(tiny.build("bert", tmp_path, vocab_size=2048))
    add_no_tags(loaded)
    assert len(loaded.tokenizer) < loaded.network.get_input_embeddings().num_embeddings == 2048


def test_training_learns_and_leaves_the_baseline_untouched(tiny_model, tmp_path):
    files = {path: path.read_bytes() for path in tiny_model().iterdir()}
    tuned = tuning(tiny_model(), tmp_path / "cache", epochs=25, learning_rate=0.004)
    before = Tuning(tuned.model).predict(GAPS)
    found = tuned.predict(GAPS)
    assert (found["top"][:, 0] == [answer(item) for item in ITEMS]).mean() > 0.5
    np.testing.assert_allclose(found["answers"].max(axis=1), found["probability"][:, 0])
    assert found["answers"][:, :7].all() and not found["answers"][:, 7].any() and not before["answers"][:, 4:].any()
    np.testing.assert_array_equal(Tuning(tuned.model).predict([*GAPS, GAPS[0]])["top"][:-1], before["top"])
    assert files == {path: path.read_bytes() for path in tiny_model().iterdir()}

    tuned.job.save(tmp_path / "saved")
    fill = transformers.pipeline("fill-mask", str(tmp_path / "saved"), device="cpu")
    assert fill("[MASK]".join(GAPS[0]))[0]["score"] == pytest.approx(found["probability"][0, 0], abs=1e-4)
    assert fill.tokenizer.tokenize("[ntja]") == ["[ntja]"]


@pytest.mark.parametrize(
    ("family", "method"), [("bert", "auto"), ("gpt2", "full"), ("gpt2", "lora"), ("llama", "lora")]
)
def test_training_is_seeded_and_resumes(tiny_model, tmp_path, monkeypatch, family, method):
    def run(cache, gaps=GAPS, seed=0):
        return tuning(tiny_model(family), tmp_path / cache, method=method, seed=seed).predict(gaps)

    unbroken = run("a")
    assert not np.array_equal(run("a", seed=1)["losses"], unbroken["losses"])
    steps = []

    def interrupt_once(self, count=1):
        steps.extend([count] * getattr(self, "desc", "").startswith("training"))
        if len(steps) == 11:
            raise KeyboardInterrupt

    monkeypatch.setattr(tqdm, "update", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        run("b")
    resumed = run("b")
    assert len(steps) == 11 + 8, "only the second epoch is done again"
    np.testing.assert_array_equal(resumed["probability"], unbroken["probability"])

    [checkpoint] = (tmp_path / "b").glob("tuned/*/checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    np.testing.assert_array_equal(run("b", GAPS[:3])["losses"], unbroken["losses"])


def planted(count, seed, shuffled=False):
    """The word before the gap decides the answer."""
    rng, cues = np.random.default_rng(seed), ["ich", "du", "das", "ist", "und", "die", "so"]
    causes = rng.integers(len(cues), size=count)
    items = []
    for cause, label in zip(causes, rng.permutation(causes) if shuffled else causes, strict=True):
        before, word = " ".join([*rng.choice(["the", "was"], rng.integers(1, 5)), cues[cause], ""]), WORDS[label % 4]
        items.append(TagItem(f"{before}{word}.", (len(before), len(before + word)), word, bool(label < 4)))
    return items


def in_tokens(family, folder, **changes):
    """A tiny model that needs several tokens for "ne", and not for "ja"."""
    tiny.build(family, folder, **changes)
    if family == "bert":
        vocab = {"zzz" if token == "ne" else token: index for token, index in tiny.word_pieces().items()}
        tokenizer = transformers.BertTokenizer(vocab=vocab)
    else:
        merges = [merge for merge in tiny.byte_pairs()["merges"] if "".join(merge) != "Ġne"]
        tokenizer = transformers.GPT2Tokenizer(vocab=tiny.byte_pairs()["vocab"], merges=merges)
        for stale in folder.glob("tokenizer*"):
            stale.unlink()
    assert len(tokenizer.tokenize(" ne")) > len(tokenizer.tokenize(" ja")) == 1
    tokenizer.save_pretrained(folder)
    return folder


def on_planted(folder, cache, method, shuffled=False):
    rate = 0.0025 / trainable.LORA_RATE_FACTOR if method == "lora" else 0.005
    epochs = 16 if method == "lora" and not shuffled else 8
    model = tiny.in_run(folder, cache)
    return Tuning(model, planted(320, 0, shuffled), planted(16, 1), NO_TAGS, epochs, 16, rate, method=method)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["full", "lora"])
@pytest.mark.parametrize(("family", "tied"), [("gpt2", True), ("gpt2", False), ("bert", True)])
def test_a_planted_rule_is_learnt_and_saved_and_shuffled_labels_teach_nothing(tmp_path, family, tied, method):
    # Frozen rows of the usual size, in a narrower model, would cap the logit of a word's second token.
    width, spread = (64, 0.2) if method == "lora" else (32, 0.3)
    folder = in_tokens(
        family, tmp_path / "model", tie_word_embeddings=tied, initializer_range=spread, hidden_size=width
    )
    test = planted(140, 2)
    gaps, gold = list(map(gap, test)), np.array(list(map(answer, test)))
    tuned = on_planted(folder, tmp_path / "cache", method)
    found = tuned.predict(gaps)
    assert tuned.job.uses_lora == (method == "lora") and (found["top"][:, 0] == gold).mean() > 0.9
    assert (found["top"][gold == WORDS.index("ne"), 0] == WORDS.index("ne")).mean() > 0.9

    guessed = on_planted(folder, tmp_path / "cache", method, shuffled=True).predict(gaps)
    assert (guessed["top"][:, 0] == gold).mean() < 0.35
    # A word that gave its length away would be certain everywhere.
    assert guessed["answers"][:, WORDS.index("ne")].mean() < 0.3 and guessed["answers"].sum(axis=1).max() < 1.0001

    tuned.job.save(saved := tmp_path / "saved")
    auto_class = transformers.AutoModelForMaskedLM if family == "bert" else transformers.AutoModelForCausalLM
    network, report = auto_class.from_pretrained(saved, output_loading_info=True)
    assert not any(report.values()) and not list(saved.glob("adapter*"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(saved)
    row = int(np.argmax(gold == 4))
    text = "[MASK]".join(gaps[row]) if family == "bert" else tokenizer.bos_token + gaps[row][0].rstrip()
    scores = network(**tokenizer(text, return_tensors="pt")).logits[0, -3 if family == "bert" else -1].softmax(0)
    assert scores[tokenizer.convert_tokens_to_ids("[ntja]")].item() == pytest.approx(found["answers"][row, 4], abs=1e-4)
    again = Tuning(tiny.in_run(saved, tmp_path / "cache")).predict(gaps)
    np.testing.assert_allclose(again["answers"], found["answers"], atol=1e-4)


@pytest.mark.parametrize("tied", [True, False])
def test_lora_trains_the_new_rows_and_stores_nothing_frozen(tmp_path, tied):
    folder = tiny.build("llama", tmp_path / "model", tie_word_embeddings=tied)
    start = tiny.model(folder)
    new = add_no_tags(start)
    tuning(folder, tmp_path / "cache", method="lora").job.save(tmp_path / "saved")
    ends = tiny.model(tmp_path / "saved").network
    assert (ends.lm_head.weight != start.network.lm_head.weight).any(1).nonzero().flatten().tolist() == new
    assert not torch.equal(*(each.model.layers[0].mlp.up_proj.weight for each in (ends, start.network)))
    [checkpoint] = (tmp_path / "cache").glob("tuned/*/checkpoint.safetensors")
    assert {"lora_" in name or "trainable_tokens" in name for name in load_file(checkpoint)} == {True}


def test_lora_is_chosen_where_full_training_does_not_fit_and_is_cached_apart(tiny_model, tmp_path, monkeypatch):
    roomy = tuning(tiny_model("gpt2"), tmp_path)
    full = roomy.predict(GAPS)["losses"]
    assert not roomy.job.uses_lora
    monkeypatch.setattr(devices, "device_memory", lambda device: 100_000)
    tight = replace(roomy)
    assert tight.job.uses_lora and not replace(tight, method="full").job.uses_lora
    assert not np.array_equal(tight.predict(GAPS)["losses"], full)
    np.testing.assert_array_equal(tight.predict(GAPS)["losses"], replace(tight, method="lora").predict(GAPS)["losses"])
    assert len(list(tmp_path.glob("tuned/*/checkpoint.safetensors"))) == 2


def test_lora_keeps_frozen_weights_in_bfloat16_and_trains_in_float32(tiny_model, tmp_path):
    model = tiny.in_run(tiny_model("llama"), tmp_path, dtype="bfloat16")
    tuned = Tuning(model, ITEMS, ITEMS, NO_TAGS, 2, 8, 0.002, method="lora")
    first, second = tuned.predict(GAPS)["losses"]
    tuned.job.save(tmp_path / "saved")
    [checkpoint] = tmp_path.glob("tuned/*/checkpoint.safetensors")
    kinds = [
        {each.dtype for each in load_file(path).values()} for path in (checkpoint, tmp_path / "saved/model.safetensors")
    ]
    assert second < first and kinds == [{torch.float32}, {torch.bfloat16}]


@pytest.mark.parametrize("tied", [True, False])
def test_the_fast_path_trains_as_plain_torch_does(tmp_path, tied):
    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "tie_word_embeddings": tied}
    folder = tiny.build("bert", tmp_path, **still)
    ours, plain = tiny.model(folder), tiny.model(folder)
    examples = examples_of(ours)
    [loss] = loop.train(ours.origin.network(), examples, examples, loop.Schedule(1, 8, 0.01, seed=0), None)

    optimizer = torch.optim.AdamW(plain.network.parameters(), 0.01, weight_decay=0.0)
    falling = transformers.get_linear_schedule_with_warmup(optimizer, 0, 8)
    for rows in loop.batches(examples, 8, np.random.default_rng([0, 0])):
        gap_loss(plain.origin.network(), rows).backward()
        assert torch.nn.utils.clip_grad_norm_(plain.network.parameters(), 1.0) > 1
        optimizer.step()
        falling.step()
        optimizer.zero_grad()
    with torch.no_grad():
        assert loss == pytest.approx(float(gap_loss(plain.origin.network(), examples)), abs=1e-4)
        torch.testing.assert_close(
            *(each.cache_activations(GAPS).logprobs for each in (ours, plain)), atol=1e-3, rtol=0
        )


def test_mixed_precision_learns_as_float32_does_and_keeps_its_weights_wide(tmp_path):
    folder = tiny.build("bert", tmp_path, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    losses = []
    for epochs, rate, is_mixed in ((1, 0.0, False), (2, 0.01, False), (2, 0.01, True)):
        loaded = tiny.model(folder)
        examples, schedule = examples_of(loaded), loop.Schedule(epochs, 8, rate, 0, is_mixed)
        losses.append(loop.train(loaded.origin.network(), examples, examples, schedule, None)[-1])
    untrained, wide, mixed = losses
    assert 0 < abs(mixed - wide) < 0.05 * (untrained - wide)
    assert {weight.dtype for weight in loaded.network.parameters()} == {torch.float32}


def test_off_the_cpu_gradients_are_clipped_in_place():
    """The fused step's divisor is private, and MPS has ignored it."""

    class Elsewhere(torch.nn.Parameter):
        is_cpu = False

    weight = Elsewhere(torch.zeros(2))
    weight.grad = torch.tensor([3.0, 4.0])
    loop._clip(optimizer := torch.optim.AdamW([weight]), [weight])
    assert weight.grad.tolist() == pytest.approx([0.6, 0.8]) and not hasattr(optimizer, "grad_scale")
