import numpy as np
import pytest
import tiny
import torch
import transformers

from claimbench.cache import Cache
from claimbench.encoders import training
from claimbench.encoders.loading import load_masked_lm
from claimbench.encoders.model import Model, Runtime
from claimbench.encoders.source import describe
from claimbench.errors import NotApplicable
from claimbench.studies.tags import masked_lm
from claimbench.studies.tags.data import tags_file
from claimbench.studies.tags.tuning import Tuning, answer, gap

ITEMS = tags_file.standin().items[::25]
GAPS = [gap(item) for item in ITEMS]
NO_TAGS = ["ja", "ne", "nicht"]


def tuning(folder, cache, **changes):
    settings = {"epochs": 2, "batch_size": 8, "learning_rate": 0.02} | changes
    return Tuning(Model(describe(str(folder)), Runtime(Cache(cache))), ITEMS, ITEMS[:8], NO_TAGS, **settings)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet", "deberta", "modernbert"])
def test_the_head_at_the_mask_alone_equals_the_whole_model(tiny_model, family):
    loaded = load_masked_lm(family, tiny_model(family))
    masked_lm.add_no_tags(loaded, NO_TAGS)
    items = masked_lm.mask(loaded, GAPS[:5])
    for item, found in zip(items, masked_lm.logits(loaded, items), strict=True):
        expected = loaded.network(input_ids=torch.tensor([item.ids])).logits[0, item.position]
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    assert all(0 <= id_ < len(found) for id_ in masked_lm.answer_ids(loaded)[:7])


def test_adding_tokens_never_shrinks_a_padded_matrix(tmp_path):
    loaded = load_masked_lm("padded", tiny.build("bert", tmp_path, vocab_size=2048))
    masked_lm.add_no_tags(loaded, NO_TAGS)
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

    tuned.save(tmp_path / "saved")
    fill = transformers.pipeline("fill-mask", str(tmp_path / "saved"), device="cpu")
    assert fill("[MASK]".join(GAPS[0]))[0]["score"] == pytest.approx(found["probability"][0, 0], abs=1e-4)
    assert fill.tokenizer.tokenize("[ntja]") == ["[ntja]"]


def test_training_is_seeded_and_resumes(tiny_model, tmp_path, monkeypatch):
    unbroken = tuning(tiny_model(), tmp_path / "a").predict(GAPS)
    assert not np.array_equal(tuning(tiny_model(), tmp_path / "a", seed=1).predict(GAPS)["losses"], unbroken["losses"])
    steps = []

    def interrupt_once(self, count):
        steps.append(count)
        if len(steps) == 11:
            raise KeyboardInterrupt

    monkeypatch.setattr(training.Progress, "advance", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        tuning(tiny_model(), tmp_path / "b").predict(GAPS)
    resumed = tuning(tiny_model(), tmp_path / "b").predict(GAPS)
    assert len(steps) == 11 + 8, "only the second epoch is done again"
    np.testing.assert_array_equal(resumed["probability"], unbroken["probability"])

    [checkpoint] = (tmp_path / "b").glob("tuned/*/checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    np.testing.assert_array_equal(tuning(tiny_model(), tmp_path / "b").predict(GAPS[:3])["losses"], unbroken["losses"])


@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_a_model_with_no_head_is_not_applicable(tiny_model, family):
    with pytest.raises(NotApplicable, match="no masked-LM head"):
        load_masked_lm(family, tiny_model(family))


def test_a_checkpoint_without_its_head_is_not_applicable(tiny_model, tmp_path):
    transformers.AutoModel.from_pretrained(tiny_model()).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_model()).save_pretrained(tmp_path)
    with pytest.raises(NotApplicable, match="its checkpoint lacks cls"):
        load_masked_lm("bare", tmp_path)


def test_a_tag_word_of_several_pieces_is_refused_by_name(tiny_model, tmp_path):
    folder = tiny.build("bert", tmp_path / "model")
    vocab = {"zzz" if piece == "ne" else piece: index for piece, index in tiny.word_pieces().items()}
    transformers.BertTokenizer(vocab=vocab).save_pretrained(folder)
    with pytest.raises(NotApplicable, match=r"tag word 'ne' \(it has n \+ ##e\)"):
        tuning(folder, tmp_path / "cache").predict(GAPS)


@pytest.mark.parametrize("tied", [True, False])
def test_the_fast_path_trains_as_plain_torch_does(tmp_path, tied):
    still = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "tie_word_embeddings": tied}
    folder = tiny.build("bert", tmp_path, **still)
    ours, plain = load_masked_lm("ours", folder), load_masked_lm("plain", folder)
    ids = masked_lm.answer_ids(ours)
    examples = training.Examples(masked_lm.mask(ours, GAPS), [ids[answer(item) % 4] for item in ITEMS])
    [loss] = training.train(ours, examples, examples, training.Schedule(1, 8, 0.01, seed=0))

    optimizer = torch.optim.AdamW(plain.network.parameters(), 0.01, weight_decay=0.0)
    falling = transformers.get_linear_schedule_with_warmup(optimizer, 0, 8)
    for rows in examples.batches(8, np.random.default_rng([0, 0])):
        examples.loss(plain, rows).backward()
        assert torch.nn.utils.clip_grad_norm_(plain.network.parameters(), 1.0) > 1
        optimizer.step()
        falling.step()
        optimizer.zero_grad()
    with torch.no_grad():
        assert loss == pytest.approx(float(examples.loss(plain, range(len(ITEMS)))), abs=1e-4)
        torch.testing.assert_close(
            *(masked_lm.logits(each, examples.items) for each in (ours, plain)), atol=1e-3, rtol=0
        )
