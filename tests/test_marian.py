"""The profile for opus-mt models, on small models with their layout and under their names."""

import json
import shutil
import tomllib

import pytest
import tiny
import torch
import transformers as tf

import claimbench
from claimbench.studies.traces.data import builtin
from claimbench.support import suite

PROFILE = suite.ROOT / "examples" / "marian.toml"
BERT, BILINGUAL, MULTILINGUAL = tomllib.loads(PROFILE.read_text())["traces"]["models"]


def as_published(folder, seed):
    """Six layers, padding as the last token, and a pickled checkpoint without the table of positions."""
    folder.mkdir(parents=True)
    for side in ("source", "target"):
        (folder / f"{side}.spm").write_bytes(tiny.sentence_pieces())
    pieces = [*(piece for piece, _ in tiny.unigrams("</s>", "<unk>", ">>deu<<")), "<pad>"]
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"source_lang": "en", "target_lang": "de"}))
    last = len(pieces) - 1
    settings = {"encoder_layers": 6, "activation_function": "swish", "scale_embedding": True}
    ids = {"vocab_size": len(pieces), "pad_token_id": last, "decoder_start_token_id": last, "eos_token_id": 0}
    torch.manual_seed(seed)
    network = tf.MarianMTModel(tf.MarianConfig(**tiny.SEQ2SEQ | settings | ids)).eval()
    with torch.no_grad():  # every word takes in a loud "not", so that there is a trace to transfer
        network.get_input_embeddings().weight[pieces.index("▁not")] *= 100
        for layer in network.get_encoder().layers:
            for projection in (layer.self_attn.v_proj, layer.self_attn.out_proj):
                projection.weight.copy_(torch.eye(tiny.WIDTH))
    network.config.save_pretrained(folder)
    weights = {name: each for name, each in network.state_dict().items() if "embed_positions" not in name}
    torch.save(weights, folder / "pytorch_model.bin")
    return network


@pytest.fixture
def networks(tmp_path, monkeypatch, tiny_model, evaluate):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model(), tmp_path / BERT)
    return [as_published(tmp_path / name, seed) for seed, name in enumerate((BILINGUAL, MULTILINGUAL))]


@pytest.mark.filterwarnings("ignore:Recommended")
def test_the_multilingual_encoder_reads_its_flag_and_gives_the_words_own_vector(networks):
    tokenizer, pair = tf.AutoTokenizer.from_pretrained(MULTILINGUAL), builtin.load("templ-pas", size=1).items[0]
    assert isinstance(tokenizer, tf.MarianTokenizer)
    inputs = tokenizer(f">>deu<< {pair.b}", return_tensors="pt")
    assert tokenizer.convert_ids_to_tokens(inputs["input_ids"][0])[0] == ">>deu<<"
    start, end = (len(tokenizer.tokenize(f">>deu<< {pair.b[:at].strip()}")) for at in pair.span_b)
    with torch.no_grad():
        expected = networks[1].get_encoder()(**inputs).last_hidden_state[0, start:end].mean(0)
    found = claimbench.Model(MULTILINGUAL).hidden_states([pair.b], [pair.span_b])
    assert found[0, 6] == pytest.approx(expected.numpy(), abs=1e-5)


def test_the_profile_judges_the_three_claims_between_models(networks, bench, tmp_path):
    (tmp_path / "less.toml").write_text(PROFILE.read_text() + "pairs = 80\nsplits = 4\n")
    claims = {
        "transfer-objective": {(BILINGUAL, BERT), (MULTILINGUAL, BERT)},
        "transfer-multilingual": {(MULTILINGUAL, BILINGUAL)},
        "transfer-multilingual-negation": {(MULTILINGUAL, BILINGUAL)},
    }
    # The captions take the place of SICK, which would be downloaded.
    options = ["--profile=less.toml", "--dataset=captions-pas", "--dataset=captions-neg", "--fail-on=errors"]
    run = bench(*options, "-m", "not tags and not use", *(f"--claim={claim}" for claim in claims))
    assert run.code == 0, run.text
    judged = [case.key for case in run.record.cases if case.checks and "difference" in case.values]
    assert {claim: {(key.model, key.variant) for key in judged if key.claim == claim} for claim in claims} == claims
    assert {key.layer for key in judged} == {1, 3, 6}
