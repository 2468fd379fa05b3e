"""The claim text-loss, against plain transformers."""

import json
import math
import shutil

import numpy as np
import pytest
import tiny
import torch
from agreeing import GOOD
from transformers import AutoModelForCausalLM

import claimbench
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError
from claimbench.measures import Verdict
from claimbench.studies.loss import data

LINES = ["the manager left early.", "the nurse called the pilot, and the pilot never left.", "so"]
LONG = " ".join(GOOD)


def plain_logprobs(network, fed, positions, targets):
    with torch.no_grad():
        return network(torch.tensor([fed])).logits[0].log_softmax(1)[list(positions), list(targets)].numpy()


def loss_of(record):
    [case] = (each for each in record.cases if each.key.claim == "text-loss")
    return case


def test_bits_per_byte_and_perplexity_equal_a_plain_loop(evaluate, tiny_model, file):
    network, tokenizer = tiny.loaded(tiny_model("gpt2"), AutoModelForCausalLM)
    lines, nats, count = [*LINES, "Grüße, 世界"], 0, 0
    for ids in tokenizer(lines, add_special_tokens=False).input_ids:
        nats -= plain_logprobs(network, [tokenizer.bos_token_id, *ids], range(len(ids)), ids).sum()
        count += len(ids)
    record = evaluate(tiny_model("gpt2"), text=file(*lines, name="held.txt"), claims="text-loss")
    case, size = loss_of(record), len("".join(lines).encode())
    assert (case.verdict, record.status, record.findings[0].outcome) == (Verdict.MEASURED, 0, "measured")
    assert case.values["bits_per_byte"].value == pytest.approx(nats / math.log(2) / size, abs=1e-4)
    assert case.values["perplexity"].value == pytest.approx(math.exp(nats / count), rel=1e-3)
    assert sorted(case.items.rows) == [1, 2, 3, 4] and sum(case.items.weights) == size


def test_a_masked_model_takes_a_few_passes(tiny_model, forward_passes):
    network, tokenizer = tiny.loaded(tiny_model())
    ids, expected = tokenizer(LINES[1]).input_ids, {}
    for first in range(1, 4):
        hidden = range(first, len(ids) - 1, 3)
        fed = [tokenizer.mask_token_id if at in hidden else id_ for at, id_ in enumerate(ids)]
        expected |= zip(hidden, plain_logprobs(network, fed, hidden, [ids[at] for at in hidden]), strict=True)
    model = claimbench.Model(tiny_model())
    model.loglikelihood(["so"]), forward_passes.clear()
    [scored] = model.token_logprobs(LINES[1:2], passes=3)
    assert scored.logprobs == pytest.approx([expected[at] for at in sorted(expected)], abs=1e-4)
    assert len(forward_passes) == 3


@pytest.mark.parametrize("window", [3, 8, 33])
def test_windows_score_each_token_once_with_half_a_window_before_it(tiny_model, window):
    network, tokenizer = tiny.loaded(tiny_model("gpt2"), AutoModelForCausalLM)
    text, size = " ".join(GOOD[:12]), window - 1
    ids, expected = tokenizer(text, add_special_tokens=False).input_ids, []
    while len(expected) < len(ids):
        stop = min(len(ids), max(size, len(expected) + size // 2))
        own = ids[max(0, stop - size) : stop]
        expected += [*plain_logprobs(network, [tokenizer.bos_token_id, *own], range(len(own)), own)][
            len(expected) - stop :
        ]
    model = claimbench.Model(tiny_model("gpt2"))
    [scored] = model.token_logprobs([text], window=window)
    assert scored.logprobs == pytest.approx(expected, abs=1e-4) and len(scored.tokens) == len(scored.spans) == len(ids)
    span = text.index(GOOD[5]), text.index(GOOD[7]) - 1
    assert len(model.token_logprobs([text], [span], window=window)[0].logprobs) == len(
        model.tokenize([text], [span], window=9)[0].scored
    )
    assert len(model.token_logprobs([text], window=window, end_token=True)[0].logprobs) == len(ids) + 1


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_a_window_changes_nothing_for_a_text_that_fits(tiny_model, family):
    model = claimbench.Model(tiny_model(family))
    assert model.loglikelihood(LINES, window=10**6) == pytest.approx(model.loglikelihood(LINES), abs=1e-5)
    with pytest.raises(InputError, match="length limit"):
        model.loglikelihood([LONG * 3])
    for wrong in ({"window": 0}, {"passes": 1.5}, {"window": 2}):
        with pytest.raises(InputError, match=r"positive whole number|no room"):
            model.loglikelihood(LINES, **wrong)


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_one_long_passage_is_scored_whole_and_has_an_interval(evaluate, tiny_model, file, family):
    case = loss_of(
        evaluate(tiny_model(family), text=file(text := " ".join([LONG] * 3), name="book.txt"), claims="text-loss")
    )
    total = -claimbench.Model(tiny_model(family)).loglikelihood([text], window=1024, passes=6)[0]
    loss = case.values["bits_per_byte"]
    assert loss.value == pytest.approx(total / math.log(2) / len(text), abs=1e-4) and loss.low < loss.value < loss.high
    assert len(case.items.ids) > 5 and set(case.items.rows) == {1} and "dropped" not in case.details


@pytest.mark.parametrize("text", ["ab " * 999 + "c", "字" * 2500, "x" * 1000 + " y", "a" + " " * 2500 + "b"])
def test_the_pieces_of_a_passage_are_all_of_it(text):
    pieces = data.pieces_of(text)
    assert "".join(piece.text for piece in pieces) == text and len({piece.id for piece in pieces}) == len(pieces) > 1


def test_training_lowers_the_loss(evaluate, agreeing_model, file):
    text = file(*GOOD, name="held.txt")
    trained, untrained = (evaluate(agreeing_model(kind), text=text, claims="text-loss") for kind in ("right", "none"))
    assert loss_of(trained).values["bits_per_byte"].high < loss_of(untrained).values["bits_per_byte"].low / 2
    assert [each.verdict for each in claimbench.compare_models(trained, untrained)] == ["better"]
    assert claimbench.compare(untrained, trained).passes and not claimbench.compare(trained, untrained).passes


def test_a_file_as_it_is_saved_gives_the_same_passages(tmp_path):
    (clean := tmp_path / "a.txt").write_text("\n".join(["Grüße", *LINES]), encoding="utf-8")
    saved = "\ufeff" + "\r\n\r\n".join([*reversed(LINES), " Gru\u0308ße\t", LINES[0]]) + "\r"
    (other := tmp_path / "b.txt").write_bytes(saved.encode())
    first, second = (data.read_passages(str(path), Reading()) for path in (clean, other))
    assert first.digest == second.digest and second.dropped == {"duplicate": 1}
    assert sorted(second.lines.values()) == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b" \n\n", "has no text"),
        ("a.jsonl", b'{"text": "so"}', "is a table"),
        ("a.txt", b"\xe4", "--encoding"),
    ],
)
def test_a_file_that_is_no_plain_text_is_refused(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        data.read_passages(str(path), Reading())


def test_each_model_gets_the_text_of_its_language_and_one_without_a_head_none(evaluate, tiny_model, tmp_path):
    def cases(model, **options):
        return [(each.key.dataset, each.verdict) for each in evaluate(model, claims="text-loss", **options).cases]

    assert cases(tiny_model("gpt2"), language="de") == [("plain-de", Verdict.MEASURED)]
    assert cases(tiny_model("gpt2"), language="fr") == [("plain-en", Verdict.NOT_APPLICABLE)]
    assert cases(tiny_model("marian"), language="en") == [("plain-en", Verdict.NOT_APPLICABLE)]
    assert all(len(data.built_in(name).items) >= 150 for name in data.LANGUAGES)


def test_your_text_replaces_only_ours_and_stays_out_of_the_report(evaluate, tiny_model, file, tmp_path):
    options = {"text": file(*GOOD, name="held.txt"), "claims": ["text-loss", "prefers"], "report_dir": tmp_path / "out"}
    record = evaluate(tiny_model("gpt2"), **options)
    assert {case.key[:3:2] for case in record.cases} == {("text-loss", "held"), ("prefers", "grammar-96")}
    written = [path.read_text(errors="ignore") for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(sentence in text for sentence in GOOD for text in written)


def test_losses_are_compared_only_if_both_tokenizers_keep_the_text(evaluate, tiny_model, file, tmp_path):
    folded = shutil.copytree(tiny_model("gpt2"), tmp_path / "folded")
    stored = json.loads((folded / "tokenizer.json").read_text()) | {"normalizer": {"type": "Lowercase"}}
    (folded / "tokenizer.json").write_text(json.dumps(stored))
    settings = json.loads((folded / "tokenizer_config.json").read_text())
    (folded / "tokenizer_config.json").write_text(json.dumps(settings | {"tokenizer_class": "PreTrainedTokenizerFast"}))
    options = {"text": file(*(line.title() for line in GOOD), name="held.txt"), "claims": "text-loss"}
    whole, other, lossy, masked = (
        evaluate(model, **options) for model in (tiny_model("gpt2"), tiny_model("gpt2", 1), folded, tiny_model())
    )
    assert [each.claim for each in claimbench.compare_models(whole, other)] == ["text-loss"]
    for first, second in ((whole, lossy), (whole, masked), (lossy, lossy)):
        with pytest.raises(InputError, match="one objective, and tokenizers that both keep the whole text"):
            claimbench.compare_models(first, second)
    with pytest.raises(claimbench.GateError, match="tokenizer that keeps other parts"):
        claimbench.compare(whole, lossy)
    assert claimbench.compare(lossy, lossy).passes


def test_a_ruined_output_head_fails_and_the_result_says_how(evaluate, agreeing_model, file):
    network, tokenizer = tiny.loaded(agreeing_model(), AutoModelForCausalLM)
    options = {"text": file(*GOOD, name="held.txt"), "claims": "text-loss", "name": "m"}
    (old := evaluate(network, tokenizer, **options)).save("base.json")
    assert (
        "The gate passes. Perplexity is unchanged"
        in evaluate(network, tokenizer, baseline="base.json", **options).output
    )
    network.lm_head.weight = torch.nn.Parameter(network.lm_head.weight.data / 2)
    with pytest.warns(claimbench.RegressionWarning):
        new = evaluate(network, tokenizer, baseline="base.json", **options)
    before, after = (loss_of(each).values["perplexity"].value for each in (old, new))
    [change] = new.comparison.perplexities
    assert new.status == 1 and change.rise.low < change.rise.value == pytest.approx(after / before - 1, abs=2e-3)
    first, second, third, *sentences = new.output[new.output.index("The gate") :].splitlines()[:6]
    assert first.startswith(f"The gate fails. Perplexity went from {before:.1f} to {after:.1f}, by +")
    assert second.startswith("  text-loss (held): bits_per_byte 0.") and "changed most" in third
    moves = np.subtract(loss_of(new).items.scores, loss_of(old).items.scores)
    assert GOOD[loss_of(new).items.rows[moves.argmax()] - 1] in sentences[0]


def test_every_profile_has_the_claim():
    from claimbench.core import profiles, registry

    for name in profiles.NAMES:
        own = profiles.load(name, registry.load(), {}).studies["loss"]
        assert own.models and own.datasets and not own.skip
