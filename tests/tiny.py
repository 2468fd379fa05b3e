"""Tiny models of every family, built from configs with the real tokenizer classes. Nothing is downloaded."""

import copy
import functools
import io
import json
import shutil
import string

import sentencepiece
import torch
import transformers as tf
from safetensors.torch import load_file, save_file
from tokenizers import ByteLevelBPETokenizer
from tokenizers.implementations import BertWordPieceTokenizer

import claimbench
from claimbench.models.devices import Runtime
from claimbench.models.finding.source import describe
from claimbench.models.on_disk import OnDisk
from claimbench.studies.tags.data import tags_file
from claimbench.studies.traces.data import builtin
from claimbench.support.cache import Cache

WIDTH = 16
ENCODER = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
ENCODER |= {"initializer_range": 0.2}  # at the default, context hardly reaches a word
QUANTIZABLE = {"hidden_size": 64, "intermediate_size": 64}  # the 4-bit kernel for AVX-512 needs whole blocks
# Three encoder layers and one decoder layer, so that taking the wrong stack shows.
SEQ2SEQ = {"d_model": WIDTH, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
SEQ2SEQ |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": 96}


@functools.cache
def text():
    english = [pair.b for name in ("templ-pas", "templ-neg") for pair in builtin.load(name, size=100).items]
    german = [item.text for item in tags_file.standin().items[::5]]
    return [*english, *german, string.ascii_letters + string.digits + ".,?!'-: é"] + ["so ja ne nicht oder"] * 200


@functools.cache
def word_pieces():
    trained = BertWordPieceTokenizer(lowercase=True)
    trained.train_from_iterator(text(), vocab_size=900, min_frequency=1, show_progress=False)
    # The trainer breaks ties at random, so only the alphabet and frequent whole words are kept, in a fixed order.
    alphabet = sorted(piece for piece in trained.get_vocab() if len(piece.removeprefix("##")) == 1)
    words = " ".join(text()).lower().split()
    whole = sorted({word for word in set(words) if word.isascii() and word.isalpha() and words.count(word) > 2})
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *alphabet, *whole, "##ed", "##ing"])
    return {piece: index for index, piece in enumerate(pieces)}


@functools.cache
def byte_pairs():
    trained = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"]
    trained.train_from_iterator(text(), vocab_size=600, special_tokens=specials, show_progress=False)
    model = json.loads(trained.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(merge) for merge in model["merges"]]}


@functools.cache
def sentence_pieces():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text()), model_writer=model, vocab_size=400, character_coverage=1.0, minloglevel=2,
        num_threads=1,
    )  # fmt: skip
    return model.getvalue()


def unigrams(*specials, without=None):
    model = sentencepiece.SentencePieceProcessor(model_proto=sentence_pieces())
    pieces = [(model.id_to_piece(index), model.get_score(index)) for index in range(3, 400)]
    return [(token, 0.0) for token in specials] + [piece for piece in pieces if piece[0] != without]


def sentence_piece_files(folder):
    pieces = [piece for piece, _ in unigrams("<s>", "<pad>", "</s>", "<unk>", ">>deu<<")]
    (folder / "pieces.spm").write_bytes(sentence_pieces())
    (folder / "vocab.json").write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    return str(folder / "pieces.spm"), str(folder / "vocab.json")


def _parts(family, folder):
    positions = {"max_position_embeddings": 96}
    match family:
        case "bert":
            return tf.BertTokenizer(vocab=word_pieces()), tf.BertForMaskedLM, ENCODER | positions
        case "distilbert":
            shape = {"dim": WIDTH, "n_layers": 2, "n_heads": 2, "hidden_dim": 32}
            return tf.DistilBertTokenizer(vocab=word_pieces()), tf.DistilBertForMaskedLM, shape | positions
        case "roberta":
            return tf.RobertaTokenizer(**byte_pairs()), tf.RobertaForMaskedLM, ENCODER | positions
        case "xlm-roberta":
            vocab = unigrams("<s>", "<pad>", "</s>", "<unk>", "<mask>")
            return tf.XLMRobertaTokenizer(vocab=vocab), tf.XLMRobertaForMaskedLM, ENCODER | positions
        case "mpnet":
            pieces = ["<s>", "<pad>", "</s>", "<mask>", *word_pieces()]
            vocab = {piece: index for index, piece in enumerate(pieces)}
            return tf.MPNetTokenizer(vocab=vocab), tf.MPNetForMaskedLM, ENCODER | positions
        case "deberta":
            vocab = unigrams("[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]")
            shape = ENCODER | positions | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}
            return tf.DebertaV2Tokenizer(vocab=vocab), tf.DebertaV2ForMaskedLM, shape
        case "modernbert":  # its checkpoints name the generic class
            roles = {"cls_token": "<s>", "sep_token": "</s>", "pad_token": "<pad>", "mask_token": "<mask>"}
            backend = tf.RobertaTokenizer(**byte_pairs()).backend_tokenizer
            tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=backend, **roles)
            return tokenizer, tf.ModernBertForMaskedLM, ENCODER | positions | {"cls_token_id": 0, "sep_token_id": 2}
        case "gpt2":
            shape = {"n_embd": WIDTH, "n_layer": 2, "n_head": 2, "n_positions": 96}
            return tf.GPT2Tokenizer(**byte_pairs(), padding_side="left"), tf.GPT2LMHeadModel, shape
        case "llama":
            pieces = [piece for piece, _ in unigrams("<unk>", "<s>", "</s>")] + [f"<0x{n:02X}>" for n in range(256)]
            vocab = {piece: index for index, piece in enumerate(pieces)}
            cuts = [(piece[:at], piece[at:]) for piece in pieces for at in range(1, len(piece))]
            merges = [(left, right) for left, right in cuts if left in vocab and right in vocab]
            tokenizer = tf.LlamaTokenizer(vocab=vocab, merges=merges, padding_side="left", add_bos_token=True)
            return tokenizer, tf.LlamaForCausalLM, ENCODER | positions
        case "t5":
            shape = {"d_model": WIDTH, "d_kv": 8, "d_ff": 32, "num_layers": 3, "num_decoder_layers": 1, "num_heads": 2}
            vocab = unigrams("<pad>", "</s>", "<unk>", without="▁o")  # so that "oboist" starts with a bare mark
            tokenizer = tf.T5Tokenizer(vocab=vocab, extra_ids=0, model_max_length=96)
            return tokenizer, tf.T5ForConditionalGeneration, shape
        case "bart":
            return tf.BartTokenizer(**byte_pairs()), tf.BartForConditionalGeneration, SEQ2SEQ
        case "marian":
            pieces, vocab = sentence_piece_files(folder)
            return tf.MarianTokenizer(pieces, pieces, vocab), tf.MarianMTModel, SEQ2SEQ | {"decoder_start_token_id": 1}
        case "m2m100":
            pieces, vocab = sentence_piece_files(folder)
            return tf.M2M100Tokenizer(vocab, pieces, src_lang="en"), tf.M2M100ForConditionalGeneration, SEQ2SEQ


FAMILIES = "bert distilbert roberta xlm-roberta mpnet deberta modernbert gpt2 llama t5 bart marian m2m100".split()  # noqa: SIM905


DECODER = ENCODER | {"num_key_value_heads": 2, "head_dim": 8}
EXPERTS = DECODER | {"num_local_experts": 2, "num_experts_per_tok": 1}
VISION = ENCODER | {"num_hidden_layers": 1, "image_size": 28, "patch_size": 14}
OPT = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2, "ffn_dim": 32}
MAMBA = {"hidden_size": WIDTH, "num_hidden_layers": 2, "state_size": 4, "initializer_range": 0.5}
LINEAR_ATTENTION = {"linear_key_head_dim": 4, "linear_value_head_dim": 4, "linear_num_key_heads": 2}
LINEAR_ATTENTION |= {"linear_num_value_heads": 2, "layer_types": ["linear_attention", "full_attention"]}
# Families by their model type, all with one tokenizer. A tuple holds the shapes of a config's nested parts.
MASKED = {
    "albert": ENCODER | {"embedding_size": 8},
    "big_bird": ENCODER,
    "convbert": ENCODER | {"embedding_size": WIDTH},
    "electra": ENCODER | {"embedding_size": 8},
    "fnet": ENCODER,
    "longformer": ENCODER | {"attention_window": 8},
    "mobilebert": ENCODER | {"embedding_size": 8, "intra_bottleneck_size": 8},
    "xlm": {"emb_dim": WIDTH, "n_layers": 2, "n_heads": 2, "pad_index": 1},
    "xlnet": {"d_model": WIDTH, "n_layer": 2, "n_head": 2, "d_inner": 32, "initializer_range": 0.2},
    "t5gemma": ({"encoder": DECODER, "decoder": DECODER | {"num_hidden_layers": 1}}, {}),
    "encoder-decoder": (
        {
            "encoder": ENCODER | {"model_type": "bert"},
            "decoder": ENCODER | {"model_type": "bert", "num_hidden_layers": 1, "is_decoder": True},
        },
        {},
    ),
}
CAUSAL = {
    **dict.fromkeys(["gemma2", "gemma3_text", "mistral", "olmo2", "phi3", "qwen2", "qwen3"], DECODER),
    "bloom": {"hidden_size": WIDTH, "n_layer": 2, "n_head": 2, "initializer_range": 0.2},
    "falcon": ENCODER,
    "gpt_neox": ENCODER,
    "mamba": MAMBA,
    "mixtral": EXPERTS,
    "opt": OPT,
    "opt/narrow": OPT | {"word_embed_proj_dim": 8, "do_layer_norm_before": False},
    "rwkv": {"hidden_size": WIDTH, "num_hidden_layers": 2},
    "gemma3": ({"text_config": DECODER}, {"vision_config": VISION, "mm_tokens_per_image": 4}),
    "llama4": (
        {"text_config": EXPERTS | {"intermediate_size_mlp": 32}},
        {"vision_config": VISION | {"projector_input_dim": 16, "projector_output_dim": 16, "vision_output_dim": 16}},
    ),
    "mistral3": ({"text_config": DECODER}, {"vision_config": VISION}),
    "qwen3_5": (
        {"text_config": DECODER | LINEAR_ATTENTION},
        {"vision_config": {"depth": 1, "hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 16}},
    ),
}
REFUSED = {
    "canine": ENCODER | {"num_hash_buckets": 64},
    "clip": ({"text_config": ENCODER}, {"vision_config": VISION}),
    "funnel": {"d_model": WIDTH, "block_sizes": [1, 1], "n_head": 2, "d_head": 8, "architectures": ["FunnelModel"]},
    "whisper": SEQ2SEQ,
}
BY_TYPE = MASKED | CAUSAL | REFUSED


def from_config(family, folder, seed=0, auto=None, **changes):
    """A family of BY_TYPE, with no head unless the class `auto` adds one."""
    tokenizer = tf.GPT2Tokenizer(**byte_pairs(), pad_token="<pad>")
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    shape = BY_TYPE[family]
    if isinstance(shape, tuple):
        shape = {part: ids | own for part, own in shape[0].items()} | copy.deepcopy(shape[1])
    else:
        shape = ids | shape
    config = tf.AutoConfig.for_model(family.partition("/")[0], **shape | changes)
    torch.manual_seed(seed)
    auto = auto or (tf.AutoModelForSeq2SeqLM if family == "encoder-decoder" else tf.AutoModel)
    auto.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def build(family, folder, seed=0, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    if family in BY_TYPE:
        return from_config(family, folder, seed, **changes)
    tokenizer, network, shape = _parts(family, folder)
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos")}
    size = {"vocab_size": len(tokenizer) + (120 if family == "m2m100" else 0)}  # its language flags lie past the end
    torch.manual_seed(seed)
    network(network.config_class(**size | ids | shape | changes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def in_bfloat16(source, folder):
    """A copy in which only the weights' file and the config's word for it change."""
    shutil.copytree(source, folder)
    weights = load_file(folder / "model.safetensors")
    halved = {name: each.bfloat16() if each.is_floating_point() else each for name, each in weights.items()}
    save_file(halved, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"dtype": "bfloat16"}))
    return folder


def model(folder, **settings):
    return claimbench.Model(folder, device="cpu", **settings)


def in_run(folder, cache, **runtime):
    """The model as a run holds it."""
    return claimbench.Model(OnDisk(describe(str(folder)), Runtime(Cache(cache), **runtime)))


def loaded(folder, auto=tf.AutoModelForMaskedLM):
    """The network and the tokenizer, as a user would load them."""
    return auto.from_pretrained(folder), tf.AutoTokenizer.from_pretrained(folder)
